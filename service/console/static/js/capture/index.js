// The capture interface. Code outside this directory imports camera functions from here only.

export {
  captureEnrollmentPhotos,
  createCaptureModeField,
  ENROLLMENT_POSES,
  runAttempt,
  submitImages,
} from "./attempt.js";
export { createCamera } from "./camera.js";
export { detectNextFrame, isFacingCamera, waitForFace } from "./detection.js";
export { createSession, fetchSession, getSessionResult, runSession } from "./session.js";
export { createFaceTracker } from "./tracker.js";
