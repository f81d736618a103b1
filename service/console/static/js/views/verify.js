// 1:1 verification of files or camera frames, as one attempt.

import { createCaptureModeField, runAttempt, submitImages } from "../capture/index.js";
import { renderDecisionDetails } from "../components/decision-details.js";
import { renderBanner, renderEmptyState, renderError, renderSpinner, showAndFocus } from "../components/feedback.js";
import { createUserIdField, renderLockingForm } from "../components/forms.js";
import { renderHeading, renderUserId } from "../components/layout.js";
import { getLockout, renderLockoutNotice } from "../components/lockout.js";
import { renderPhoto, renderVerdictTiles } from "../components/photo.js";
import { createPhotoInput } from "../components/photo-input.js";
import { createElement, setChildren } from "../dom.js";
import { formatRate } from "../format.js";
import { replaceRouteParams } from "../routing.js";

const MAX_FRAMES = 8;

/** Returns the Verify view, initialized from `params`: `user`, `check` and `liveness`. `signal` stops the camera. */
export function renderVerifyView({ params, key, hasScope, signal }) {
  let selectedFiles = [];
  const outcome = createElement("div", { class: "card" });
  const userId = createUserIdField(params.user, { suggest: hasScope("read") });
  const modeField = createCaptureModeField(key, params);
  const placeholder = renderEmptyState(
    "photo",
    "Drop a photo here",
    "Or up to eight, as one attempt. Or use the camera.",
  );
  const photoInput = createPhotoInput({ placeholder, maxFileCount: MAX_FRAMES, signal, onFiles: selectFiles });
  const submitButton = createElement("button", { class: "primary" }, "Verify");
  const inputs = [userId.element, photoInput.element, modeField.element, submitButton];
  const form = renderLockingForm({ class: "card", oninput }, submitAttempt, inputs);
  const clearOutcome = () =>
    setChildren(outcome, renderEmptyState("face", "No attempt yet", "The decision and its evidence appear here."));

  /** The only writer of `selectedFiles`, so that what is sent is always what is shown. */
  function selectFiles(files) {
    selectedFiles = files;
    const previews = files.map((file) => renderPhoto(file));
    photoInput.showContent(files.length ? createElement("div", { class: "chosen" }, previews) : placeholder);
    modeField.modeGroup.hidden = files.length > 0;
    clearOutcome();
    if (files.length) submitButton.focus();
  }

  function oninput({ target }) {
    replaceRouteParams("verify", { user: userId.getValue(), ...modeField.getValue() });
    if (target === userId.input) clearOutcome();
  }

  async function submitAttempt() {
    await photoInput.ready;
    if (!photoInput.camera && !selectedFiles.length) {
      return showAndFocus(outcome, renderError({ message: "Turn the camera on, or choose a photo." }));
    }
    const renderLockout = (lockout) => lockout && renderLockoutNotice(lockout, userId.getValue(), hasScope("unlock"));
    const [mode, fields] = [modeField.getValue(), { user_id: userId.getValue() }];
    let images = photoInput.camera ? [] : selectedFiles;

    function verifyCamera(camera, cancelSignal, hideCancel) {
      function onImages(capturedImages) {
        images = capturedImages;
        hideCancel();
      }
      return runAttempt(camera, cancelSignal, { action: "verify", ...mode, fields, onImages });
    }

    try {
      setChildren(outcome, renderSpinner(photoInput.camera ? "Watching the camera…" : "Verifying…"));
      const result = await (photoInput.camera
        ? photoInput.runCapture(verifyCamera)
        : submitImages("verify", images, { liveness: mode.liveness, ...fields }));
      if (!result) return clearOutcome();
      showAndFocus(
        outcome,
        renderDecision(result),
        renderLockout(result.lockout),
        renderDecisionDetails(result, images, hasScope),
      );
    } catch (error) {
      showAndFocus(
        outcome,
        renderRejection(error, userId.getValue()),
        renderLockout(getLockout(error)),
        error.images && renderVerdictTiles(images, error.images),
      );
    }
  }

  clearOutcome();
  const columns = createElement("div", { class: "columns" }, form, outcome);
  return [renderHeading("Verify", "Is this the person they claim to be? The photos are not stored."), columns];
}

function renderDecision({ match, user_id: userId, name, target_far: far }) {
  const user = name ? [renderUserId(name), " (", renderUserId(userId), ")"] : renderUserId(userId);
  const claim = [user, `, at a false accept rate (FAR) of ${formatRate(far)}.`];
  return match
    ? renderBanner("good", "Match", "Recognized as ", claim)
    : renderBanner("bad", "No match", "Not recognized as ", claim);
}

function renderRejection(error, userId) {
  const { code, status, message } = error;
  switch (code) {
    case "unknown_user":
      return renderBanner("warn", "Unknown user", "Nobody is enrolled as ", renderUserId(userId), ". Check the id.");
    case "user_waiting":
      return renderBanner("warn", "Not now");
    case "user_locked":
      return renderBanner("warn", "Locked");
    case "user_suspended":
      return renderBanner("bad", "Suspended", message);
    case "user_expired":
      return renderBanner("bad", "Access has ended", message);
    case "not_live":
      return renderBanner("bad", "Not confirmed as a live person", message);
    case "challenge_required":
      return renderBanner("warn", "This key needs head turns", "Use the camera, and follow its prompts.");
    case "invalid_request":
      return renderError(error);
    default:
      return [413, 422].includes(status)
        ? renderBanner("warn", "This photo cannot be used", message)
        : renderError(error);
  }
}
