// Photo previews, with the detected face.

import { createElement, createSvgElement, setChildren } from "../dom.js";
import { renderIcon } from "./icons.js";
import { renderBadge } from "./layout.js";

const REJECTION_BADGES = { different_person: ["bad", "No match"], near_miss: ["warn", "Near miss"] };

/**
 * Returns a preview of `file`, overlaid with the API's `face` if given. Face coordinates are pixels after EXIF
 * rotation, which browsers also apply.
 */
export function renderPhoto(file, face) {
  const frame = createElement("div", { class: "picture" });
  const image = createElement("img", { src: URL.createObjectURL(file), alt: file.name });
  image.onload = () =>
    showContent(image, face && renderLandmarks(face, [0, 0, image.naturalWidth, image.naturalHeight]));
  // The service reads formats that browsers may not, such as HEIC and TIFF.
  image.onerror = () =>
    showContent(
      face ? renderLandmarks(face, expandBox(face.box)) : renderIcon("photo"),
      createElement("small", {}, "No preview"),
    );

  function showContent(...content) {
    URL.revokeObjectURL(image.src);
    setChildren(frame, content);
  }
  return frame;
}

/** Returns a list of the submitted `files`, each with its entry of the API's `verdicts`. */
export const renderVerdictTiles = (files, verdicts) =>
  createElement(
    "ul",
    { class: "tiles" },
    verdicts.map((verdict) => renderVerdictTile(files[verdict.index], verdict)),
  );

function renderVerdictTile(file, { used, code, detail, face }) {
  const reason = used || code ? detail : "Nothing is wrong with this photo.";
  const messages = [reason, ...(used ? (face?.advice ?? []) : []).map((advice) => advice.detail)];
  return createElement(
    "li",
    {},
    renderPhoto(file, face),
    used ? renderBadge("good", "Used") : renderBadge(...(REJECTION_BADGES[code] ?? ["bad", "Not used"])),
    createElement("small", {}, file.name),
    messages.map((text) => text && createElement("p", {}, text)),
  );
}

const expandBox = ([x, y, width, height]) => [x - width / 3, y - height / 3, (5 * width) / 3, (5 * height) / 3];

function renderLandmarks({ box: [x, y, width, height], landmarks }, viewBox) {
  return createSvgElement(
    "svg",
    { class: "marks", viewBox: viewBox.join(" "), role: "img", "aria-label": "The face's outline and five landmarks" },
    createSvgElement("rect", { x, y, width, height, rx: width / 16 }),
    landmarks.map(([cx, cy]) => createSvgElement("circle", { cx, cy, r: width / 24 })),
  );
}
