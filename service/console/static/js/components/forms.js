// Form fields, and forms that are disabled while their request is in flight.

import { callApi } from "../api.js";
import { createElement } from "../dom.js";
import { replaceRouteParams } from "../routing.js";

const MAX_SUGGESTIONS = 200;
const INPUT_DEBOUNCE_MILLISECONDS = 200;
const VERBATIM = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };

/** Returns `control` wrapped in its `label`. */
export const renderField = (label, ...control) =>
  createElement("label", { class: "field" }, createElement("span", {}, label), control);

/** Returns an input with `attributes` and no autocomplete, capitalization or spell check. */
export const renderTextInput = (attributes) => createElement("input", { ...VERBATIM, ...attributes });

/** Returns a select named `name`. `options` maps each value to its label. */
export function renderSelect(name, options, selectedValue) {
  const renderOption = ([value, label]) => createElement("option", { value, selected: value === selectedValue }, label);
  return createElement("select", { name }, Object.entries(options).map(renderOption));
}

/** Returns a segmented radio group named `name`. `options` maps each value to its label. */
export function renderRadioGroup(name, label, options, selectedValue) {
  const renderOption = ([value, text]) =>
    createElement(
      "label",
      {},
      createElement("input", { type: "radio", name, value, checked: value === selectedValue }),
      text,
    );
  return createElement(
    "div",
    { class: "segments", role: "radiogroup", "aria-label": label },
    Object.entries(options).map(renderOption),
  );
}

/** Returns a checkbox wrapped in its `label`, whose `control` property is the input. */
export const renderCheckbox = (label, isChecked) =>
  createElement("label", { class: "check" }, createElement("input", { type: "checkbox", checked: isChecked }), label);

/** Returns the field's `element`, `input` and `getValue`. `suggest` adds autocompletion, and needs the read scope. */
export function createUserIdField(initialValue = "", { suggest = false } = {}) {
  const rules = { required: true, pattern: ".*\\S.*", title: "A name, a number or an email address" };
  const input = renderTextInput({
    value: initialValue,
    autofocus: !initialValue,
    list: suggest && "user-ids",
    ...rules,
  });
  const options = createElement("datalist", { id: "user-ids" });
  if (suggest) {
    callApi("GET", "users", { query: { limit: MAX_SUGGESTIONS } }).then(
      ({ users }) =>
        options.append(...users.map((user) => createElement("option", { value: user.user_id }, user.name))),
      () => {}, // The field works without them.
    );
  }
  // A typed id is trimmed. `initialValue` comes from a link to a stored user, and is used verbatim.
  const getValue = () => (input.value === initialValue ? initialValue : input.value.trim());
  return { element: renderField("User id", input, options), input, getValue };
}

/** Returns a form that is disabled while `onSubmit` runs, so that it shows exactly what was sent. */
export function renderLockingForm(attributes, onSubmit, ...content) {
  const form = createElement("form", attributes, content);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runWithControlsDisabled(form, onSubmit);
  });
  return form;
}

/** Runs `action` with the controls in `container` disabled. Does nothing if `container` is already busy. */
export async function runWithControlsDisabled(container, action) {
  if (container.hasAttribute("data-busy")) return;
  const [focused, controls] = [document.activeElement, container.querySelectorAll("button, input, select, textarea")];
  const setDisabled = (locked) => {
    // Not aria-busy, which would keep screen readers from announcing the camera's prompts inside `container`.
    container.toggleAttribute("data-busy", locked);
    for (const control of controls) control.disabled = locked;
  };
  setDisabled(true);
  try {
    await action();
  } finally {
    setDisabled(false);
    if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  }
}

/**
 * Returns a form of `controls` whose values are stored in the route of `view`. Calls `onChange` with the values at
 * once, and after each debounced change.
 */
export function renderFilterForm(view, onChange, ...controls) {
  let timer;
  const form = createElement("form", { class: "filters", onsubmit: (event) => event.preventDefault() }, controls);
  const getValue = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  form.addEventListener("input", () => {
    replaceRouteParams(view, getValue());
    clearTimeout(timer);
    timer = setTimeout(() => form.isConnected && onChange(getValue()), INPUT_DEBOUNCE_MILLISECONDS);
  });
  onChange(getValue());
  return form;
}
