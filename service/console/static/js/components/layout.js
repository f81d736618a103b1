// Layout components shared by the views.

import { createElement } from "../dom.js";
import { buildHref } from "../routing.js";
import { renderIcon } from "./icons.js";

/** Returns a view's header, with `title`, a subtitle `text` and optional `actions`. */
export const renderHeading = (title, text, ...actions) =>
  createElement(
    "div",
    { class: "heading" },
    createElement("div", {}, createElement("h1", { tabindex: -1 }, title), createElement("p", {}, text)),
    actions.length > 0 && createElement("div", { class: "actions" }, actions),
  );

/** Returns a section with `title` and `content`. */
export const renderCard = (title, ...content) =>
  createElement("section", { class: "card" }, createElement("h2", {}, title), content);

/** Returns a non-submitting button with `attributes` and `content`. */
export const renderButton = (attributes, ...content) =>
  createElement("button", { type: "button", ...attributes }, content);

/** Returns an icon button labelled "Remove `name`" that calls `onclick`. */
export const renderRemoveButton = (name, onclick) =>
  renderButton({ class: "remove", "aria-label": `Remove ${name}`, onclick }, renderIcon("cross"));

/** Returns a badge with `text`. `severity` is "good", "bad", "warn" or empty. */
export const renderBadge = (severity, ...text) => createElement("span", { class: `badge ${severity}` }, text);

/** Returns `userId` with bidirectional isolation, and its leading and trailing spaces made visible. */
export const renderUserId = (userId) => createElement("bdi", {}, userId.replace(/(?<=^\s*)\s|\s(?=\s*$)/g, "␣"));

/** Returns a link to the detail view of `userId`. `params` are the list's filters, for the back link. */
export const renderUserLink = (userId, params) =>
  createElement("a", { href: buildHref("users", { ...params, user: userId }) }, renderUserId(userId));

/** Returns the `name` of a user as a line below their id, or false if they have none. */
export const renderName = ({ name }) => Boolean(name) && createElement("bdi", { class: "name" }, name);

/** Returns a definition list of `pairs`, an object that maps terms to values. */
export const renderDefinitionList = (pairs) =>
  createElement(
    "dl",
    { class: "facts" },
    Object.entries(pairs).map(([name, value]) =>
      createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, value)),
    ),
  );
