// The summary of an enrollment, and the explanation of a refused one.

import { createElement } from "../dom.js";
import { formatCount, formatRate } from "../format.js";
import { buildHref } from "../routing.js";
import { renderBanner, renderHint } from "./feedback.js";
import { renderUserId } from "./layout.js";
import { renderLockoutNotice } from "./lockout.js";

const TITLES = { create: "Enrolled ", add: "Added photos of ", replace: "Replaced the photos of " };
const FAILURE_WARNING =
  "This counts as a failed attempt for the user. Repeated failures make them wait, then lock them.";

/** Returns a message that refers to this form's controls where the API's `detail` refers to request fields. */
export function describeError({ code, message, user_id: duplicateUserId }) {
  const duplicate = ["This face is enrolled already", duplicateUserId && [", as ", renderUserId(duplicateUserId)]];
  const explanations = {
    user_exists: "This user is enrolled already. Choose “Add photos” or “Replace photos”, or another id.",
    challenge_required: "This key requires head turns. Choose “Head turns” or “By link”.",
    unknown_user: "Nobody has this id. Check its spelling, or choose “New user”.",
    duplicate_face: [duplicate, ". If this is someone else, untick the box above and enroll again."],
  };
  return explanations[code] ?? message;
}

/** Returns the notice that an /enroll error with `images` stored nothing for `userId`. */
export function renderRejection({ code, message, lockout }, userId, hasScope) {
  const cause = code === "near_miss" ? "No photo matches their stored face closely enough." : message;
  return [
    renderBanner("bad", ["Nothing was stored for ", renderUserId(userId)], cause),
    code === "not_recognized" && renderHint(FAILURE_WARNING),
    lockout && renderLockoutNotice(lockout, userId, hasScope("unlock")),
  ];
}

/** Returns the summary of an /enroll response in `mode`. */
export function renderSummary({ user_id: userId, images, photos, removed, target_far: far, advice }, mode, hasScope) {
  const used = images.filter((image) => image.used).length;
  const [severity, title] = used ? ["good", TITLES[mode]] : ["warn", "Nothing new for "];
  const changes = [
    `${used} of ${formatCount(images.length, "photo")} used`,
    removed > 0 && `${formatCount(removed, "old photo")} removed`,
    `${photos} stored in all`,
  ];
  const text = `${changes.filter(Boolean).join(", ")}. Their false accept rate (FAR) is ${formatRate(far)}.`;
  return [
    renderBanner(severity, [title, renderUserId(userId)], text),
    advice.map(({ detail }) => renderHint(detail)),
    hasScope("verify") &&
      createElement("a", { class: "button", href: buildHref("verify", { user: userId }) }, "Try a verification"),
  ];
}
