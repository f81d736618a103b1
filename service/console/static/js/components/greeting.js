// The kiosk's banners, worded for visitors.

import { formatList } from "../format.js";
import { renderBanner } from "./feedback.js";
import { renderUserId } from "./layout.js";

/** The error codes of a recognized visitor who has no access. */
export const ACCESS_CODES = ["user_suspended", "user_expired"];
const RATE_LIMIT_CODES = ["user_waiting", "user_locked", "key_slowed"];
const PASSIVE_REFUSAL = "This looks like a photo or a screen. If it is really you, try again in better light.";

/**
 * Returns one banner that welcomes every match in `results` by name, and one for the first refusal. `isPassive` is
 * whether `not_live` comes from the passive check.
 */
export function renderGreetings(results, { isPassive }) {
  const names = results.filter((result) => result.match).map((result) => renderUserId(result.name ?? result.user_id));
  const refusal = results.find((result) => !result.match);
  const [severity, title, text] = refusal ? describeRefusal(refusal, isPassive) : [];
  return [
    names.length > 0 && renderBanner("good", ["Welcome, ", joinElements(names)]),
    refusal && renderBanner(severity, names.length ? `Someone else: ${title.toLowerCase()}` : title, text),
  ];
}

/** Returns `elements` with the separators of an English list between them. */
function joinElements(elements) {
  const separators = formatList(elements.map(() => "*")).split("*");
  return elements.map((element, index) => [separators[index], element]);
}

/** Returns the severity, title and text for a result that is not a match. */
function describeRefusal({ code, detail, face }, isPassive) {
  if (!code) return ["bad", "Not recognized", face.advice[0]?.detail ?? "Try again, or ask at the desk."];
  if (code === "not_live") return ["bad", "Not accepted", isPassive ? PASSIVE_REFUSAL : detail];
  if (ACCESS_CODES.includes(code)) return ["bad", "No access", detail];
  return ["warn", RATE_LIMIT_CODES.includes(code) ? "Not now" : "Please try again", detail];
}
