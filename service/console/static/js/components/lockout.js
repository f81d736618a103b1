// A user's lockout: its status with the unlock button, and the notice after a failed attempt.

import { buildUserPath, callApi } from "../api.js";
import { createElement, setChildren } from "../dom.js";
import { formatCode, formatCount } from "../format.js";
import { renderCountdown, renderError } from "./feedback.js";
import { runWithControlsDisabled } from "./forms.js";
import { renderIcon } from "./icons.js";
import { renderBadge, renderButton, renderUserLink } from "./layout.js";

/** Returns the status of `user`. `canUnlock` adds a button, and `onUnlock` receives the updated user. */
export function renderLockoutStatus(user, { canUnlock, onUnlock }) {
  const element = createElement("div", { class: "lockout", tabindex: -1 });

  function showStatus(summary, errorNotice) {
    const unlockButton = renderButton(
      { class: "small", onclick: () => runWithControlsDisabled(element, unlockUser) },
      "Unlock",
    );
    const failureCount = createElement("small", {}, formatCount(summary.failures, "failure"));
    setChildren(
      element,
      renderStatusBadge(summary),
      summary.failures > 0 && [failureCount, canUnlock && unlockButton],
      errorNotice,
    );
  }

  async function unlockUser() {
    try {
      const unlocked = await callApi("POST", buildUserPath(user.user_id, "/unlock"));
      showStatus(unlocked);
      element.focus();
      onUnlock(unlocked);
    } catch (error) {
      showStatus(user, renderError(error));
      element.focus();
    }
  }

  showStatus(user);
  return element;
}

function renderStatusBadge({ status, wait_until: waitUntil }) {
  const renderWait = (remaining) =>
    remaining ? renderBadge("warn", `Waits ${remaining}`) : renderBadge("good", "Active");
  if (status === "waiting") return renderCountdown(Date.parse(waitUntil), renderWait);
  return status === "active" ? renderWait(null) : renderBadge("bad", formatCode(status));
}

/** Returns the `lockout` that the API `error` started or was caused by, if any. */
export const getLockout = ({ code, retryAfter, lockout }) =>
  ["user_waiting", "user_locked"].includes(code) && !lockout ? { code, retry_after: retryAfter } : lockout;

/** Returns a notice of the API's `lockout` of `userId`, with a countdown, and a link to the user if `canUnlock`. */
export function renderLockoutNotice({ code, retry_after: retryAfter }, userId, canUnlock) {
  const describeWait = (remaining) =>
    remaining ? `Too many failed attempts. Try again in ${remaining}.` : "The wait is over. Try again.";
  const text =
    code === "user_locked"
      ? "Too many failed attempts have locked this account. Ask for it to be unlocked."
      : renderCountdown(Date.now() + 1000 * retryAfter, describeWait);
  const remedy = canUnlock && createElement("small", {}, "To clear their failures, open ", renderUserLink(userId), ".");
  return createElement("p", { class: "notice warn" }, renderIcon("alert"), createElement("span", {}, text, remedy));
}
