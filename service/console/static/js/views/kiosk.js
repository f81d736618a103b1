// An unattended door screen: wait for a face, identify it, show the result, and reset for the next visitor.

import {
  createCamera,
  createCaptureModeField,
  createFaceTracker,
  detectNextFrame,
  isFacingCamera,
  runAttempt,
  submitImages,
  waitForFace,
} from "../capture/index.js";
import { renderBanner, renderError, renderHint } from "../components/feedback.js";
import { ACCESS_CODES, renderGreetings } from "../components/greeting.js";
import { renderIcon } from "../components/icons.js";
import { renderButton, renderHeading } from "../components/layout.js";
import { createElement, setChildren } from "../dom.js";
import { replaceRouteParams } from "../routing.js";
import { sleep } from "../time.js";

const RESULT_MILLISECONDS = 3500;
const MATCH_BACKOFF_MILLISECONDS = 8000;
const RETRY_MILLISECONDS = 5000;
const IDLE_PROMPT = "Step up and look at the camera";
const EXCESS_SCOPE_WARNING =
  "Whoever reaches this tab can use its key. To leave it alone, use a key that may only identify.";

/** Returns the Kiosk view, which runs with `params.check` and `params.liveness` until `signal` aborts. */
export function renderKioskView({ params, key, signal }) {
  let runController;
  const [screen, errorSlot] = [createElement("div", { class: "kiosk" }), createElement("div")];
  const modeField = createCaptureModeField(key, { ...params, liveness: params.liveness === "off" ? "off" : "passive" });
  const modeForm = createElement("form", { oninput: restartKiosk }, modeField.element);
  const fullscreenButton = renderButton(
    { hidden: !document.fullscreenEnabled, onclick: () => screen.requestFullscreen() },
    renderIcon("expand"),
    "Full screen",
  );

  function restartKiosk() {
    const mode = modeField.getValue();
    // Also when the kiosk is the key's default view, so that a reload recognizes it before GET /key has succeeded.
    replaceRouteParams("kiosk", mode);
    runController?.abort();
    runController = new AbortController();
    runKiosk({ screen, errorSlot, mode, signal: AbortSignal.any([signal, runController.signal]) });
  }

  restartKiosk();
  holdWakeLock(signal);
  const hasExcessScopes = key.scopes.some((scope) => scope !== "identify");
  return [
    renderHeading("Kiosk", "Greets each person who steps up to the camera.", modeForm, fullscreenButton),
    screen,
    errorSlot,
    hasExcessScopes && renderHint(EXCESS_SCOPE_WARNING),
  ];
}

/** Returns the kiosk screen as visitors see it while the view cannot start. */
export const renderKioskOutage = () =>
  createElement(
    "div",
    { class: "kiosk" },
    createElement("div", { class: "verdict", role: "status" }, renderOutageBanner()),
  );

const renderOutageBanner = () => renderBanner("warn", "Out of service", "Please wait a moment, or ask at the desk.");

/**
 * Runs until `signal` aborts, retrying after any failure. Its cause goes to `errorSlot`, outside the visitors'
 * `screen`.
 */
async function runKiosk({ screen, errorSlot, mode, signal }) {
  const verdict = createElement("div", { class: "verdict", role: "status" });
  const camera = createCamera(signal);
  setChildren(screen, camera, verdict);
  while (!signal.aborted) {
    try {
      const tracker = createFaceTracker(camera, signal);
      await tracker.poll(); // The outage is shown until the camera and the service respond.
      setChildren(verdict);
      setChildren(errorSlot);
      await serveVisitors({ camera, tracker, mode, verdict, signal });
    } catch (error) {
      if (signal.aborted) return;
      camera.showPrompt();
      setChildren(verdict, renderOutageBanner());
      setChildren(errorSlot, renderError(error));
      await sleep(RETRY_MILLISECONDS, signal).catch(() => {});
    }
  }
}

async function serveVisitors(kiosk) {
  const { camera, tracker, mode, signal } = kiosk;
  let [previousUserIds, backoff, change] = [null, 0, "departed"];
  for (;;) {
    const options = { idlePrompt: IDLE_PROMPT, isInView: change === "replaced", allFaces: true };
    const firstFrame = await waitForFace(camera, signal, options);
    const results = await identifyVisitors(kiosk, firstFrame);
    if (!results.length) {
      change = "departed";
      continue;
    }
    // A session may outlast the visitor who started it.
    const frame = mode.check === "challenge" ? await detectNextFrame(camera, signal, options) : firstFrame;
    const userIds = JSON.stringify(results.map((result) => result.user_id).sort());
    const isSamePerson = change !== "departed" && userIds === previousUserIds;
    await tracker.track(frame, { isSamePerson });
    // Exponential backoff keeps a visitor who stays from filling the audit log or exhausting the key's rate limit.
    if (isSamePerson && change === "timeout") backoff = 2 * backoff + RESULT_MILLISECONDS;
    else backoff = results.every((result) => result.match) ? MATCH_BACKOFF_MILLISECONDS : 0;
    previousUserIds = userIds;
    change = await showResultsUntilChange(kiosk, results, backoff);
  }
}

/**
 * Resolves to one result for each visitor in `firstFrame`: an identification, or the `code` and `detail` of a refusal.
 * Resolves to none if the visitor leaves a session. Rejects with an error that concerns more than this attempt.
 */
async function identifyVisitors(kiosk, firstFrame) {
  const { camera, mode, signal } = kiosk;
  try {
    if (firstFrame.faces.length > 1 && mode.check !== "challenge") return await identifyGroup(kiosk, firstFrame.image);
    return await runAttempt(camera, signal, { action: "identify", ...mode, firstFrame }).then(
      (result) => [result],
      // The other face was unusable in `firstFrame`, or arrived during the burst.
      (error) => (error.code === "multiple_faces" ? identifyGroup(kiosk, firstFrame.image) : Promise.reject(error)),
    );
  } catch (error) {
    if (["session_expired", "abandoned"].includes(error.code)) return [];
    const isRefusal = error.isSessionFailure || [422, 429].includes(error.status) || ACCESS_CODES.includes(error.code);
    if (!isRefusal) throw error;
    return [{ code: error.code, detail: error.message }];
  }
}

async function identifyGroup({ camera, mode }, image) {
  camera.showPrompt("One moment…");
  const { faces } = await submitImages("identify", [image], { liveness: mode.liveness, all_faces: true });
  // Bystanders who are too far away or look elsewhere get no refusal.
  const results = faces.filter((result) => result.match || (result.face && isFacingCamera(result.face)));
  return results.length ? results : faces.slice(0, 1);
}

/**
 * Shows `results`, never over another face, then waits up to `backoff`. Resolves to "replaced", "departed" or
 * "timeout".
 */
async function showResultsUntilChange({ camera, tracker, mode, verdict }, results, backoff) {
  const hideAt = performance.now() + RESULT_MILLISECONDS;
  const isMatch = results.every((result) => result.match);
  let hasDeparted = false;
  camera.showPrompt();
  setChildren(verdict, renderGreetings(results, { isPassive: mode.check !== "challenge" }));
  for (;;) {
    const state = await tracker.poll();
    const isExpired = performance.now() >= hideAt;
    hasDeparted ||= state === "absent";
    if (isExpired || state === "replaced" || state === "unknown") setChildren(verdict);
    if (state === "replaced") return "replaced";
    if (!isExpired) continue;
    if (hasDeparted) return "departed";
    if (performance.now() >= hideAt + backoff) return "timeout";
    camera.showPrompt(isMatch ? "Next person, please" : "To try again, step away and come back");
  }
}

/** Holds a screen wake lock until `signal` aborts. Browsers release it on a hidden tab, and may deny it. */
function holdWakeLock(signal) {
  const requestLock = () =>
    navigator.wakeLock?.request().then(
      (lock) => (signal.aborted ? lock.release() : signal.addEventListener("abort", () => lock.release())),
      () => {},
    );
  document.addEventListener("visibilitychange", requestLock, { signal });
  requestLock();
}
