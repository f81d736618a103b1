// Capture modes, and frame capture for an attempt or an enrollment.

import { callApi } from "../api.js";
import { renderCheckbox, renderRadioGroup } from "../components/forms.js";
import { createElement } from "../dom.js";
import { sleep } from "../time.js";
import { waitForFace } from "./detection.js";
import { runSession } from "./session.js";

const FRAME_INTERVAL_MILLISECONDS = 120;
const ENROLLMENT_POSE_MILLISECONDS = 1400;
const BURST_FRAME_COUNT = 5;
// The values of `check` in bookmarked URLs. "challenge" is an active liveness session.
const MODE_LABELS = { frame: "One frame", burst: "Burst", challenge: "Head turns" };

/** The prompts of `captureEnrollmentPhotos`, one per photo. */
export const ENROLLMENT_POSES = [
  "Look at the camera",
  "Turn a little to the left",
  "A little to the right",
  "Lift your chin",
  "Smile",
];

/**
 * Returns the `element` that selects among the capture modes that `key` permits, its `modeGroup`, and `getValue` for
 * the route parameters `check` and `liveness` ("passive" or "off"). `params` holds their initial values.
 */
export function createCaptureModeField(key, params) {
  const options = key.require_challenge ? { challenge: MODE_LABELS.challenge } : MODE_LABELS;
  const initialMode = [params.check, "burst", "challenge"].find((name) => Object.hasOwn(options, name));
  const modeGroup = renderRadioGroup("check", "Check with", options, initialMode);
  const isRequired = key.require_liveness === "passive";
  const passiveField = renderCheckbox("Refuse printed photos and screens", isRequired || params.liveness === "passive");
  const getValue = () => ({
    check: modeGroup.querySelector(":checked").value,
    liveness: passiveField.control.checked ? "passive" : "off",
  });
  passiveField.hidden = isRequired || key.require_challenge;
  return { element: createElement("div", { class: "capture-mode" }, modeGroup, passiveField), modeGroup, getValue };
}

/** Posts `images` and `fields` to the route `action`, with the passive check if `liveness` is "passive". */
export const submitImages = (action, images, { liveness, ...fields }) =>
  callApi("POST", action, { form: { ...fields, images, ...(liveness === "passive" && { liveness }) } });

/**
 * Makes one attempt at `action` ("verify" or "identify") with `fields`, in the mode `check`. It starts at `firstFrame`
 * if given, and passes the captured images to `onImages`. Resolves to the route's response, or rejects with its error.
 */
export async function runAttempt(camera, signal, { action, check, liveness, fields, firstFrame, onImages }) {
  if (check === "challenge") return runSession(camera, signal, { action, ...fields });
  const images = [(firstFrame ?? (await waitForFace(camera, signal))).image];
  while (check === "burst" && images.length < BURST_FRAME_COUNT) {
    camera.showPrompt("Hold still", { progress: images.length / BURST_FRAME_COUNT });
    await sleep(FRAME_INTERVAL_MILLISECONDS, signal);
    images.push(await camera.captureFrame());
  }
  signal.throwIfAborted();
  camera.showPrompt("One moment…");
  onImages?.(images);
  return submitImages(action, images, { liveness, ...fields });
}

/** Prompts each enrollment pose on `camera`, and yields its photo, until `signal` aborts. */
export async function* captureEnrollmentPhotos(camera, signal) {
  for (const [index, pose] of ENROLLMENT_POSES.entries()) {
    const progress = index / ENROLLMENT_POSES.length;
    camera.showPrompt(`${index + 1} of ${ENROLLMENT_POSES.length}: ${pose}`, { progress });
    await sleep(ENROLLMENT_POSE_MILLISECONDS, signal);
    yield camera.captureFrame();
  }
}
