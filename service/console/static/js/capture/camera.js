// The console's camera, which is an <evenlight-capture> element.

import { EvenlightCapture } from "../../../sdk/evenlight-capture.js";

/** Returns a capture element whose camera stops when `signal` aborts. */
export function createCamera(signal) {
  const camera = new EvenlightCapture();
  signal.addEventListener("abort", () => camera.stopCamera());
  return camera;
}
