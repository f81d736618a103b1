// The view shown when the key lacks a required scope.

import { renderEmptyState } from "../components/feedback.js";
import { renderHeading } from "../components/layout.js";
import { createElement } from "../dom.js";
import { formatList } from "../format.js";

const SCOPE_DESCRIPTIONS = {
  admin: "do everything",
  enroll: "enroll people",
  verify: "verify people",
  identify: "run the kiosk",
  read: "see users and activity",
  unlock: "unlock users",
  export: "export users",
  delete: "delete users",
  metrics: "read metrics",
};

/** Returns a sentence that lists what the key's `scopes` permit in its `tenant`. */
export function describeKey({ name, tenant, scopes }) {
  const tenantSuffix = tenant && tenant !== "default" ? ` in “${tenant}”` : "";
  return `The key “${name}” may ${formatList(scopes.map((scope) => SCOPE_DESCRIPTIONS[scope]))}${tenantSuffix}.`;
}

/** Returns a notice that `key` has none of the `scopes` that the view requires. */
export function renderForbiddenView({ title, scopes }, key) {
  const requirement = `Sign in with one that has the scope ${formatList([...scopes, "admin"], "disjunction")}.`;
  const state = renderEmptyState("key", `This key does not open ${title}`, `${describeKey(key)} ${requirement}`);
  return [renderHeading(title), createElement("div", { class: "card" }, state)];
}
