// A user's stored face crops, each with a remove button.

import { buildUserPath, callApi, deleteResource } from "../api.js";
import { createElement } from "../dom.js";
import { formatDate } from "../format.js";
import { confirmAction } from "./dialog.js";
import { showToast } from "./feedback.js";
import { renderRemoveButton } from "./layout.js";

/** Resolves to the photo list of `userId`. Calls `onRemoved` after a photo is deleted. */
export async function renderStoredPhotos(userId, onRemoved) {
  const path = buildUserPath(userId, "/photos");
  const { photos } = await callApi("GET", path);

  async function removePhoto({ id, crop }) {
    const checkExists = async () => (await callApi("GET", path)).photos.some((photo) => photo.id === id);
    const isRemoved = await confirmAction({
      title: "Remove this photo?",
      text: "The user's template is rebuilt without it.",
      illustration: createElement("img", { class: "crop", src: crop, alt: "" }),
      label: "Remove for good",
      action: () => deleteResource(`${path}/${id}`, checkExists),
    });
    if (!isRemoved) return;
    showToast("Removed the photo.");
    onRemoved();
  }

  const renderTile = (photo, index) =>
    createElement(
      "li",
      {},
      createElement("img", { class: "crop", src: photo.crop, alt: `Photo ${index + 1}` }),
      photos.length > 1 && renderRemoveButton(`photo ${index + 1}`, () => removePhoto(photo)),
      photo.added_at && createElement("small", {}, formatDate(photo.added_at)),
    );
  const lastPhotoHint =
    photos.length === 1 &&
    createElement("small", {}, "A user keeps at least one photo. Add another to remove this one.");
  return [createElement("ul", { class: "tiles crops" }, photos.map(renderTile)), lastPhotoHint];
}
