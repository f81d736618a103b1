// Table columns for audit entries.

import { createElement } from "../dom.js";
import { formatCode, formatDateTime, formatDecimal, formatRate } from "../format.js";
import { renderBadge } from "./layout.js";

const ACTIONS = {
  create: "Enroll",
  add: "Add photos",
  replace: "Replace photos",
  set_far: "Set FAR",
  delete_photo: "Remove photo",
  update: "Edit details",
};
const SEVERITIES = { match: "good", mismatch: "bad", not_live: "bad", done: "" };
const formatOptional = (number) => (number === null ? "–" : formatDecimal(number));

function formatAction({ action, own_target_far: far }) {
  const label = ACTIONS[action] ?? formatCode(action);
  if (action === "set_far") return `${label}: ${far ? formatRate(far) : "as the service"}`;
  return far ? `${label}, at a FAR of ${formatRate(far)}` : label;
}

const renderKey = ({ key_name: keyName, source }) =>
  createElement("span", {}, keyName, source && createElement("small", {}, " from ", createElement("bdi", {}, source)));

/** Returns the columns for `loadTable`, with scores only if `hasScope("admin")`. */
export const buildAuditColumns = (hasScope) => ({
  When: (entry) => formatDateTime(entry.at),
  Action: formatAction,
  Outcome: (entry) => renderBadge(SEVERITIES[entry.outcome] ?? "warn", formatCode(entry.outcome)),
  ...(hasScope("admin") && {
    Score: (entry) => formatOptional(entry.score),
    Threshold: (entry) => formatOptional(entry.threshold),
  }),
  Key: renderKey,
});
