// A user's name, metadata, expiry and suspension: the form fields, and the panel on the user's page.

import { buildUserPath, callApi, parseJson } from "../api.js";
import { createElement, setChildren } from "../dom.js";
import { formatDateTime, formatLocalTime } from "../format.js";
import { renderError } from "./feedback.js";
import { renderField, renderLockingForm, runWithControlsDisabled } from "./forms.js";
import { renderButton, renderDefinitionList } from "./layout.js";

const METADATA_EXAMPLE = '{"department": "Sales"}';

/** Returns the object in the JSON `text`, {} if it is blank, or null if it is not a JSON object. */
function parseMetadata(text) {
  try {
    return /^\s*(\{|$)/.test(text) ? parseJson(text.trim() || "{}") : null;
  } catch {
    return null;
  }
}

/** Returns the `nameField`, the collapsible `advancedSection` with the expiry and metadata, and their accessors. */
export function createProfileFields() {
  const inputs = {
    name: createElement("input", { autocomplete: "off", dir: "auto" }),
    expires_at: createElement("input", { type: "datetime-local", max: "9999-01-01T00:00" }),
    metadata: createElement("textarea", { rows: 3, placeholder: METADATA_EXAMPLE, spellcheck: "false" }),
  };
  const parsers = {
    name: (text) => text.trim() || null,
    expires_at: (text) => new Date(text).toJSON(),
    metadata: parseMetadata,
  };
  const advancedSection = createElement(
    "details",
    {},
    createElement("summary", {}, "Expiry and metadata"),
    createElement(
      "div",
      { class: "stack" },
      renderField("Access ends (optional)", inputs.expires_at),
      renderField("Metadata as JSON (optional)", inputs.metadata),
    ),
  );
  inputs.metadata.addEventListener("input", ({ target }) =>
    target.setCustomValidity(parseMetadata(target.value) ? "" : `Enter a JSON object, such as ${METADATA_EXAMPLE}.`),
  );
  // Browsers cannot report an invalid control in a collapsed section.
  advancedSection.addEventListener("invalid", () => (advancedSection.open = true), { capture: true });

  /** Returns only the edited fields, so that a concurrent change of another field is not overwritten. */
  const getChanges = () =>
    Object.fromEntries(
      Object.entries(inputs)
        .filter(([, input]) => input.value !== input.defaultValue)
        .map(([name, input]) => [name, parsers[name](input.value)]),
    );

  return {
    nameField: renderField("Name (optional)", inputs.name),
    advancedSection,
    getChanges,

    /** Returns the non-empty changes as fields of a multipart form. */
    getFormFields() {
      const entries = Object.entries(getChanges()).filter(([, value]) => value !== null);
      return Object.fromEntries(
        entries.map(([name, value]) => [name, name === "metadata" ? JSON.stringify(value) : value]),
      );
    },

    /** Sets the fields to those of the API's user, as their unedited values. */
    setUser({ name, metadata, expires_at: expiresAt }) {
      const values = {
        name: name ?? "",
        expires_at: expiresAt ? formatLocalTime(new Date(expiresAt)).slice(0, 16).replace(" ", "T") : "",
        metadata: Object.keys(metadata ?? {}).length ? JSON.stringify(metadata, null, 2) : "",
      };
      for (const [field, value] of Object.entries(values)) Object.assign(inputs[field], { defaultValue: value, value });
      inputs.metadata.setCustomValidity("");
    },
  };
}

/** Returns the panel's `element` and `showUser`. `canEdit` adds its buttons, and `onChange` receives the saved user. */
export function createProfilePanel({ canEdit, onChange }) {
  let user;
  const [element, errorSlot] = [createElement("div", { class: "stack" }), createElement("div")];
  const facts = createElement("div");
  const editButton = renderButton({ onclick: showForm }, "Edit");
  const suspendButton = renderButton({
    onclick: () => runWithControlsDisabled(actions, () => saveChanges({ suspended: !user.suspended })),
  });
  const actions = createElement("div", { class: "actions even" }, editButton, suspendButton);
  const showFacts = () => setChildren(element, facts, setChildren(errorSlot), canEdit && actions);

  /** Resolves to whether `changes` were saved. */
  async function saveChanges(changes) {
    try {
      onChange(await callApi("PATCH", buildUserPath(user.user_id), { json: changes }));
      setChildren(errorSlot);
      return true;
    } catch (error) {
      setChildren(errorSlot, renderError(error));
      return false;
    }
  }

  function closeForm() {
    showFacts();
    editButton.focus();
  }

  function showForm() {
    const fields = createProfileFields();
    const buttons = [
      renderButton({ onclick: closeForm }, "Cancel"),
      createElement("button", { class: "primary" }, "Save details"),
    ];
    fields.setUser(user);
    fields.advancedSection.open = true;
    const form = renderLockingForm(
      { class: "stack" },
      async () => (await saveChanges(fields.getChanges())) && closeForm(),
      [fields.nameField, fields.advancedSection, setChildren(errorSlot)],
      createElement("div", { class: "actions even" }, buttons),
    );
    setChildren(element, form);
    fields.nameField.control.focus();
  }

  /** Shows `latest`, and leaves an open form as it is. */
  function showUser(latest) {
    user = latest;
    const metadata = Object.entries(user.metadata ?? {}).map(([name, value]) => [
      `“${name}”`,
      createElement("bdi", {}, typeof value === "string" ? value : JSON.stringify(value)),
    ]);
    const pairs = {
      Name: user.name ? createElement("bdi", {}, user.name) : "None",
      "Access ends": user.expires_at ? formatDateTime(user.expires_at) : "Never",
      ...Object.fromEntries(metadata),
    };
    setChildren(facts, renderDefinitionList(pairs));
    setChildren(suspendButton, user.suspended ? "Resume" : "Suspend");
  }

  showFacts();
  return { element, showUser };
}
