// Enrollment from photos, from a session at this camera, or from a link to a session on the user's own device.

import { callApi, createIdempotencyKey } from "../api.js";
import { captureEnrollmentPhotos, ENROLLMENT_POSES, runSession } from "../capture/index.js";
import { confirmAction } from "../components/dialog.js";
import { runEnrollmentLink } from "../components/enrollment-link.js";
import { describeError, renderRejection, renderSummary } from "../components/enrollment-result.js";
import { renderEmptyState, renderError, renderSpinner, showAndFocus } from "../components/feedback.js";
import {
  createUserIdField,
  renderCheckbox,
  renderLockingForm,
  renderRadioGroup,
  runWithControlsDisabled,
} from "../components/forms.js";
import { renderButton, renderCard, renderHeading, renderRemoveButton, renderUserId } from "../components/layout.js";
import { reviewNearMisses } from "../components/near-miss.js";
import { renderPhoto, renderVerdictTiles } from "../components/photo.js";
import { createPhotoInput } from "../components/photo-input.js";
import { createProfileFields } from "../components/profile.js";
import { createElement, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { replaceRouteParams } from "../routing.js";

const MODES = { create: "New user", add: "Add photos", replace: "Replace photos" };
const METHODS = { photos: "Photos", session: "Head turns", link: "By link" };
const SUBMIT_LABELS = { photos: "Enroll", session: "Enroll with head turns", link: "Create the link" };

/** Returns the Enroll view. `params.user` preselects adding photos to that user, and `signal` stops the camera. */
export function renderEnrollView({ params, key, hasScope, signal }) {
  let photos = []; // Pending photos. Each has a serial number, a file and a tile.
  let serial = 0;
  let lastRequest = {}; // The last request, and its idempotency key.
  const userId = createUserIdField(params.user);
  const modes = renderRadioGroup("mode", "Mode", MODES, params.user ? "add" : "create");
  const profile = createProfileFields();
  const methods = renderRadioGroup("method", "Enroll with", METHODS, key.require_challenge ? "session" : "photos");
  const uniqueField = renderCheckbox("Refuse a face that another user has", true);
  const [photoList, progress, submitButton] = [
    createElement("ul", { class: "tiles" }),
    createElement("div"),
    createElement("button", { class: "primary" }),
  ];
  const resultPanel = createElement("div", { class: "stack outcome" });
  const burstText = `Take ${ENROLLMENT_POSES.length} photos`;
  const burstButton = renderButton({ class: "primary", hidden: true, onclick: capturePhotos }, burstText);
  const placeholder = renderEmptyState(
    "photo",
    "Drop photos here",
    "Three to five, taken on different occasions, work best.",
  );
  const photoInput = createPhotoInput({
    placeholder,
    signal,
    onFiles: (files) => files.length > 0 && addFiles(files),
    onCamera: () => updateControls(),
  });
  const inputs = [
    userId.element,
    profile.nameField,
    modes,
    methods,
    photoInput.element,
    burstButton,
    photoList,
    profile.advancedSection,
    uniqueField,
    progress,
    submitButton,
  ];
  const form = renderLockingForm({ class: "card", oninput: updateControls }, submitEnrollment, inputs);

  /** Shows the controls of the selected method, and clears the last message. */
  function updateControls() {
    const method = form.elements.method.value;
    if (method === "link" && photoInput.camera) photoInput.showContent(placeholder);
    photoInput.element.hidden = method === "link";
    burstButton.hidden = method !== "photos" || !photoInput.camera;
    photoList.hidden = method !== "photos";
    const hasPhotos = method === "photos" && photos.length > 0;
    setChildren(submitButton, hasPhotos ? `Enroll with ${formatCount(photos.length, "photo")}` : SUBMIT_LABELS[method]);
    setChildren(progress);
  }

  function setPhotos(newPhotos) {
    photos = newPhotos;
    setChildren(
      photoList,
      photos.map((photo) => photo.tile),
    );
    updateControls();
  }

  function addPhotos(files) {
    const added = files.map((file) => {
      const removeButton = renderRemoveButton(file.name, () => {
        setPhotos(photos.filter((other) => other !== photo));
        submitButton.focus();
      });
      const photo = {
        serial: ++serial,
        file,
        tile: createElement("li", {}, renderPhoto(file), removeButton, createElement("small", {}, file.name)),
      };
      return photo;
    });
    setPhotos([...photos, ...added]);
  }

  /** On a phone, the photo list and the submit button below it are outside the viewport. */
  function scrollToSubmit() {
    submitButton.scrollIntoView({ block: "nearest" });
  }

  function addFiles(files) {
    form.elements.method.value = "photos";
    addPhotos(files);
    scrollToSubmit();
  }

  async function capturePhotos() {
    const previousSerial = serial;
    async function addCameraPhotos(camera, cancelSignal) {
      for await (const frame of captureEnrollmentPhotos(camera, cancelSignal)) {
        addPhotos([new File([frame], `camera-${serial + 1}.jpg`, { type: frame.type })]);
      }
    }
    await runWithControlsDisabled(form, () => photoInput.runCapture(addCameraPhotos).catch(showError));
    if (serial === previousSerial) return;
    submitButton.focus({ preventScroll: true });
    scrollToSubmit();
  }

  /** Returns the same key for a retry of the same request, so that a lost response stores nothing twice. */
  function getIdempotencyKey(fields) {
    const request = JSON.stringify([fields, photos.map((photo) => photo.serial)]);
    if (request !== lastRequest.request) lastRequest = { request, key: createIdempotencyKey() };
    return lastRequest.key;
  }

  function showError(error) {
    showAndFocus(progress, renderError({ ...error, message: describeError(error) }));
  }

  async function enrollPhotos(fields, images) {
    const headers = { "Idempotency-Key": getIdempotencyKey(fields) };
    setChildren(progress, renderSpinner(`Checking ${formatCount(images.length, "photo")}…`));
    const response = await callApi("POST", "enroll", { form: { ...fields, images }, headers }).catch((error) => {
      if (!error.images) throw error;
      return error;
    });
    return reviewNearMisses(response, fields, images);
  }

  /** Resolves to the /enroll response or an error with `images`, or to null if the capture is cancelled. */
  async function runEnrollment(method, fields, images) {
    if (method === "photos") return enrollPhotos(fields, images);
    const sessionFields = { action: "enroll", ...fields };
    if (method === "link") return runEnrollmentLink(progress, sessionFields, signal);
    if (!(await photoInput.requireCamera())) return null;
    return photoInput.runCapture((camera, cancelSignal) => runSession(camera, cancelSignal, sessionFields));
  }

  async function submitEnrollment() {
    const [method, mode] = [form.elements.method.value, form.elements.mode.value];
    const images = method === "photos" ? photos.map((photo) => photo.file) : null;
    if (images?.length === 0) return showError({ message: "Take or choose some photos first." });
    const fields = {
      user_id: userId.getValue(),
      mode,
      unique: uniqueField.control.checked,
      ...profile.getFormFields(),
    };
    if (mode === "replace" && !(await confirmReplacement(fields.user_id))) return;
    try {
      const result = await runEnrollment(method, fields, images);
      if (!result) return;
      const isRejected = result instanceof Error;
      if (isRejected) setPhotos([]);
      else resetForm();
      const summary = isRejected
        ? renderRejection(result, fields.user_id, hasScope)
        : renderSummary(result, mode, hasScope);
      showAndFocus(resultPanel, summary, images && renderVerdictTiles(images, result.images));
    } catch (error) {
      showError(error);
    }
  }

  /** Restores the form's defaults for the next user. */
  function resetForm() {
    setPhotos([]);
    userId.input.value = "";
    form.elements.mode.value = "create";
    uniqueField.control.checked = true;
    profile.setUser({});
    if (!signal.aborted) replaceRouteParams("enroll");
  }

  setPhotos([]);
  setChildren(
    resultPanel,
    renderEmptyState("person", "Nobody yet", "The result appears here, with each photo's verdict."),
  );
  return [
    renderHeading("Enroll", "Teach the service a face. It keeps encrypted crops of the face, never the photos."),
    createElement("div", { class: "columns" }, form, renderCard("Last enrollment", resultPanel)),
  ];
}

const confirmReplacement = (userId) =>
  confirmAction({
    title: ["Replace the photos of ", renderUserId(userId), "?"],
    text: "This erases all their stored photos, and keeps only the new ones. It cannot be undone.",
    label: "Replace",
  });
