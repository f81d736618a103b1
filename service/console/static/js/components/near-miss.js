// An admin's review of added photos that are too dissimilar to be stored unseen.

import { buildUserPath, callApi, createIdempotencyKey } from "../api.js";
import { createElement } from "../dom.js";
import { confirmAction } from "./dialog.js";
import { renderUserId } from "./layout.js";

const MAX_STORED_CROPS = 4;

/**
 * Asks about each `near_miss` in `result`, the /enroll response or error for `fields` and `files`, and stores the
 * confirmed ones with `force`. Resolves to `result`, merged with that request's response if one was made.
 */
export async function reviewNearMisses(result, fields, files) {
  const nearMisses = result.images.filter(({ code }) => code === "near_miss");
  if (!nearMisses.length) return result;
  const { photos } = await callApi("GET", buildUserPath(fields.user_id, "/photos"));
  const confirmedIndexes = [];
  for (const { index } of nearMisses) {
    if (await confirmSamePerson(fields.user_id, files[index], photos)) confirmedIndexes.push(index);
  }
  if (!confirmedIndexes.length) return result;
  const forced = await callApi("POST", "enroll", {
    form: { ...fields, mode: "add", force: true, images: confirmedIndexes.map((index) => files[index]) },
    headers: { "Idempotency-Key": createIdempotencyKey() },
  });
  const images = result.images.map((verdict) => ({
    ...(forced.images[confirmedIndexes.indexOf(verdict.index)] ?? verdict),
    index: verdict.index,
  }));
  return { ...forced, images };
}

async function confirmSamePerson(userId, file, storedPhotos) {
  // The service's aligned crop is comparable with the stored ones, and exists for formats that browsers cannot decode.
  const { crop } = await callApi("POST", "previews", { form: { image: file } });
  const storedCrops = storedPhotos.slice(0, MAX_STORED_CROPS).map((photo) => photo.crop);
  return confirmAction({
    title: ["Is this ", renderUserId(userId), "?"],
    text:
      "This photo does not match their stored face closely enough. " +
      "If it shows someone else and you add it, that person can pass as this user.",
    illustration: createElement(
      "div",
      { class: "comparison" },
      renderCrops(file.name, [crop]),
      renderCrops("Stored", storedCrops),
    ),
    label: "Same person: add it",
    cancelLabel: "Leave it out",
  });
}

function renderCrops(caption, crops) {
  const images = crops.map((src) => createElement("img", { class: "crop", src, alt: "" }));
  return createElement("figure", {}, createElement("div", {}, images), createElement("figcaption", {}, caption));
}
