// Camera polling through /detect, which scores and counts nothing.

import { callApi } from "../api.js";
import { sleep } from "../time.js";

const POLL_INTERVAL_MILLISECONDS = 300;
const ADVICE_TIMEOUT_MILLISECONDS = 2000; // Some advice cannot be followed, so the attempt proceeds after this.
const ATTENTIVE_MAX_YAW = 20; // Degrees. A larger yaw indicates a passer-by.

/** Returns whether the API's `face` looks toward the camera. */
export const isFacingCamera = (face) => Math.abs(face.turn) <= ATTENTIVE_MAX_YAW;

/**
 * Captures a frame from `camera` after the poll interval. Resolves to its `image`, its usable `faces` and any 422
 * `error`. Without `allFaces` only the most prominent face is considered.
 */
export async function detectNextFrame(camera, signal, { allFaces = false } = {}) {
  await sleep(POLL_INTERVAL_MILLISECONDS, signal);
  const image = await camera.captureFrame();
  const form = { image, all_faces: allFaces };
  const { face, faces, error } = await callApi("POST", "detect", { form }).catch((error) => {
    if (error.status !== 422) throw error;
    return { error };
  });
  signal.throwIfAborted();
  return { image, faces: (faces ?? [{ face }]).map((entry) => entry.face).filter(Boolean), error };
}

/**
 * Shows `idlePrompt` and quality advice on `camera`, and resolves to a frame with a usable frontal face. With
 * `isInView` the face has just been detected, and the next such frame is accepted without a pause for advice.
 */
export async function waitForFace(camera, signal, { idlePrompt = "Look at the camera", isInView, allFaces } = {}) {
  let firstSeenAt = isInView ? -Infinity : null;
  camera.showPrompt(isInView ? "Hold still" : idlePrompt);
  for (;;) {
    const frame = await detectNextFrame(camera, signal, { allFaces });
    const face = frame.faces.find(isFacingCamera);
    if (!face) {
      firstSeenAt = null;
      camera.showPrompt(frame.error?.code === "no_face" ? idlePrompt : (frame.error?.message ?? "Look at the camera"));
      continue;
    }
    const advice = face.advice[0]?.detail;
    // Two consecutive frames are required, which excludes passers-by.
    if (firstSeenAt !== null && (!advice || performance.now() - firstSeenAt > ADVICE_TIMEOUT_MILLISECONDS)) {
      return frame;
    }
    firstSeenAt ??= performance.now();
    camera.showPrompt(advice ?? "Hold still");
  }
}
