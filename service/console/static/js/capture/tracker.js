// Appearance tracking: detects that one face has replaced another, even at the same position and with no empty frame
// between them. It only schedules attempts. Every decision on identity is the service's.

import { detectNextFrame, isFacingCamera } from "./detection.js";

const GRID_SIZE = 24; // Cells per side of the aligned patch.
const CELL_PIXELS = 4;
const PATCH_SPAN = 3.5; // The patch's side, in RMS distances of the landmarks from their centroid.
// Cosine similarity of descriptors. Sensor noise and small movements stay above it. A false change, such as an abrupt
// head turn, costs one extra attempt.
const MIN_SIMILARITY = 0.75;
const DUPLICATE_SIMILARITY = 0.9;
const MAX_DESCRIPTORS = 32;
const DEPARTURE_FRAME_COUNT = 2; // One frame without a face may be a detector miss.

/** Returns a tracker of the faces in front of `camera`, which polls until `signal` aborts. */
export function createFaceTracker(camera, signal) {
  let descriptors = [];
  let missCount = 0;
  const getSimilarity = (descriptor) => Math.max(...descriptors.map((known) => computeDotProduct(known, descriptor)));

  function addDescriptor(descriptor) {
    if (getSimilarity(descriptor) >= DUPLICATE_SIMILARITY) return;
    descriptors = [...descriptors, descriptor].slice(-MAX_DESCRIPTORS);
  }

  return {
    /** Tracks the faces in `frame`. With `isSamePerson`, the appearances that were tracked so far are kept. */
    async track(frame, { isSamePerson }) {
      if (!isSamePerson) descriptors = [];
      missCount = 0;
      for (const face of frame.faces) addDescriptor(await computeDescriptor(frame.image, face));
    },

    /**
     * Examines the next frame. Resolves to "replaced" if an unfamiliar face looks at the camera, and otherwise to
     * "same", "absent", or "unknown" if every face is unfamiliar.
     */
    async poll() {
      const { image, faces } = await detectNextFrame(camera, signal, { allFaces: true });
      missCount = faces.length ? 0 : missCount + 1;
      if (!faces.length) return missCount < DEPARTURE_FRAME_COUNT ? "same" : "absent";
      let state = "unknown";
      for (const face of faces) {
        const descriptor = await computeDescriptor(image, face);
        if (getSimilarity(descriptor) >= MIN_SIMILARITY) {
          addDescriptor(descriptor);
          state = "same";
        } else if (isFacingCamera(face)) return "replaced";
      }
      return state;
    },
  };
}

const computeDotProduct = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

/** Resolves to the L2-normalized gradients of the aligned face, which are invariant to exposure and position. */
async function computeDescriptor(image, face) {
  const { data, width } = await alignFace(image, face.landmarks);
  const cells = new Float32Array(GRID_SIZE ** 2);
  for (let pixel = 0; pixel < width ** 2; pixel++) {
    const [row, column] = [pixel / width, pixel % width].map((position) => Math.floor(position / CELL_PIXELS));
    cells[row * GRID_SIZE + column] += data[4 * pixel] + data[4 * pixel + 1] + data[4 * pixel + 2];
  }
  const gradients = [...cells].flatMap((value, index) => [
    index % GRID_SIZE ? value - cells[index - 1] : 0,
    index >= GRID_SIZE ? value - cells[index - GRID_SIZE] : 0,
  ]);
  const norm = Math.hypot(...gradients);
  return gradients.map((value) => value / norm);
}

/** Resolves to a square `ImageData` of `image`, centred on `landmarks` with the eyes level. */
async function alignFace(image, landmarks) {
  const [[leftEyeX, leftEyeY], [rightEyeX, rightEyeY]] = landmarks;
  const [centerX, centerY] = [0, 1].map(
    (axis) => landmarks.reduce((sum, point) => sum + point[axis], 0) / landmarks.length,
  );
  const radius = Math.hypot(...landmarks.flatMap(([x, y]) => [x - centerX, y - centerY])) / Math.sqrt(landmarks.length);
  const size = GRID_SIZE * CELL_PIXELS;
  const scale = size / (PATCH_SPAN * radius);
  const bitmap = await createImageBitmap(image);
  const context = new OffscreenCanvas(size, size).getContext("2d", { willReadFrequently: true });
  context.translate(size / 2, size / 2);
  context.rotate(-Math.atan2(rightEyeY - leftEyeY, rightEyeX - leftEyeX));
  context.scale(scale, scale);
  context.drawImage(bitmap, -centerX, -centerY);
  bitmap.close();
  return context.getImageData(0, 0, size, size);
}
