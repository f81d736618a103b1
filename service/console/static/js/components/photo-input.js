// The photo input: one area that accepts dropped or selected files, or shows the camera.

import { createCamera } from "../capture/index.js";
import { createElement, setChildren } from "../dom.js";
import { renderError, showAndFocus } from "./feedback.js";
import { runWithControlsDisabled } from "./forms.js";
import { renderIcon } from "./icons.js";
import { renderButton } from "./layout.js";

const PHOTO_TYPES = "image/*,.heic,.heif,.avif,.pgm";

/**
 * Returns the input, which shows `placeholder` while empty. `onFiles` receives up to `maxFileCount` files, or none when
 * a camera request or a rejected selection supersedes the last ones. `onCamera` receives the camera when it starts,
 * and null when it stops.
 */
export function createPhotoInput({ placeholder, maxFileCount = Infinity, signal, onFiles, onCamera = () => {} }) {
  let cameraController = new AbortController();
  const getCameraSignal = () => AbortSignal.any([signal, cameraController.signal]);
  const [frame, errorSlot] = [
    createElement("div", { class: "stage", ondrop: handleDrop }, placeholder),
    createElement("div"),
  ];
  const fileInput = createElement("input", { type: "file", accept: PHOTO_TYPES, multiple: true, hidden: true });
  const chooseButton = renderButton({ onclick: () => fileInput.click() }, renderIcon("photo"), "Choose files");
  const toggleText = createElement("span", {}, "Use the camera");
  const toggleButton = renderButton(
    { onclick: () => runWithControlsDisabled(toggleButton, toggleCamera) },
    renderIcon("camera"),
    toggleText,
  );
  const showError = (message) => showAndFocus(errorSlot, renderError({ message }));
  const photoInput = {
    element: createElement(
      "div",
      { class: "stack" },
      frame,
      createElement("div", { class: "actions even" }, toggleButton, chooseButton, fileInput),
      errorSlot,
    ),
    camera: null,
    /** Settles once the requested camera has started or failed. */
    ready: null,

    /** Starts the camera unless it is on, and resolves to whether it is on. */
    async requireCamera() {
      await photoInput.ready;
      if (!photoInput.camera) await toggleCamera();
      return photoInput.camera !== null;
    },

    /** Stops the camera and shows `content`. */
    showContent(content) {
      cameraController.abort();
      photoInput.ready = null;
      setChildren(frame, content);
    },

    /**
     * Resolves to the result of `action(camera, cancelSignal, hideCancel)`, or to null if it is cancelled. The action
     * calls `hideCancel` before a request that cannot be cancelled.
     */
    async runCapture(action) {
      const [{ camera }, cancelController] = [photoInput, new AbortController()];
      const cancelSignal = AbortSignal.any([getCameraSignal(), cancelController.signal]);
      const cancel = renderButton({ class: "cancel small", onclick: () => cancelController.abort() }, "Cancel");
      frame.append(cancel);
      cancel.focus();
      frame.scrollIntoView({ block: "nearest" });
      try {
        return await action(camera, cancelSignal, () => cancel.remove());
      } catch (error) {
        if (cancelSignal.aborted) return null;
        throw error;
      } finally {
        cancel.remove();
        camera.showPrompt();
      }
    },
  };

  function setCamera(camera) {
    photoInput.camera = camera;
    setChildren(frame, camera ?? placeholder);
    setChildren(toggleText, camera ? "Stop the camera" : "Use the camera");
    onCamera(camera);
  }

  function toggleCamera() {
    photoInput.ready = photoInput.camera ? cameraController.abort() : startCamera();
    return photoInput.ready;
  }

  async function startCamera() {
    onFiles([]);
    cameraController = new AbortController();
    const closeSignal = getCameraSignal();
    const camera = createCamera(closeSignal);
    setChildren(errorSlot);
    setChildren(frame, camera);
    try {
      await camera.startCamera();
      closeSignal.addEventListener("abort", () => setCamera(null));
      setCamera(camera);
    } catch (error) {
      if (closeSignal.aborted) return;
      cameraController.abort();
      setCamera(null);
      showError(`${error.message} You can choose files instead.`);
    }
  }

  function rejectSelection(message) {
    if (!photoInput.camera && !fileInput.disabled) onFiles([]);
    showError(message);
  }

  function acceptFiles(files) {
    if (fileInput.disabled) return rejectSelection("Wait for the answer, then give the photo again.");
    if (files.length > maxFileCount)
      return rejectSelection(`That is ${files.length} files. Choose at most ${maxFileCount}.`);
    setChildren(errorSlot);
    if (files.length) onFiles([...files]);
  }

  function handleDrop({ dataTransfer: { files, items } }) {
    const hasDirectory = [...items].some((item) => item.webkitGetAsEntry()?.isDirectory);
    if (hasDirectory) rejectSelection("Drop the photos, not their folder.");
    else acceptFiles(files);
  }

  fileInput.addEventListener("change", () => {
    acceptFiles(fileInput.files);
    fileInput.value = ""; // Otherwise selecting the same file again fires no change event.
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    frame.addEventListener(type, () => frame.classList.toggle("over", type === "dragover"));
  }
  return photoInput;
}
