// Details of a verification: the score chart, frames, quality metrics and normalizations.

import { buildUserPath, callApi } from "../api.js";
import { createElement } from "../dom.js";
import { formatCount, formatDecimal } from "../format.js";
import { renderImpostorChart } from "./chart.js";
import { renderAsync, renderHint, renderLazyDetails } from "./feedback.js";
import { renderPhoto, renderVerdictTiles } from "./photo.js";

const QUALITY_METRICS = {
  brightness: ["Brightness", "0 is black, and 1 is white."],
  sharpness: ["Sharpness", "Near 0 when blurred, and near 1 when crisp."],
  unevenness: ["Uneven light", "About 0.2 in light from the front, and over 0.8 in hard light from one side."],
  saturation: ["Blown out", "The share of the face that is pure white."],
};
const NO_SCORES = "Only an admin key sees scores, since they would guide guessing.";
const NORMALIZATIONS =
  "The aligned face, then the same face after each method that evens out light. They are here to compare methods: " +
  "an engine uses a few of them at most.";

/** Returns the details of `result`, the /verify response for `files` (none for a session), limited by `hasScope`. */
export function renderDecisionDetails(result, files, hasScope) {
  const { face, frame } = result;
  const images = files.length > 0 ? result.images : undefined;
  const photo = files[frame ?? 0];
  const mismatchCount = images?.filter(({ code }) => code === "different_person").length ?? 0;
  const renderMetric = ([name, [label, description]]) =>
    createElement(
      "div",
      {},
      createElement("dt", {}, label, createElement("small", {}, description)),
      createElement("dd", {}, formatDecimal(face.quality[name])),
    );
  return [
    mismatchCount > 0 && renderHint(`${formatCount(mismatchCount, "frame")} did not match, and may show someone else.`),
    photo && createElement("div", { class: "found" }, renderPhoto(photo, face)),
    face.advice.map(({ detail }) => renderHint(detail)),
    hasScope("admin") ? renderAsync(() => renderScoreChart(result)) : renderHint(NO_SCORES),
    createElement(
      "div",
      {},
      images &&
        renderLazyDetails(describeFrames(images), async () => renderVerdictTiles(files, images), {
          open: mismatchCount > 0,
        }),
      renderLazyDetails("Photo quality", async () =>
        createElement("dl", { class: "facts" }, Object.entries(QUALITY_METRICS).map(renderMetric)),
      ),
      photo && hasScope("admin") && renderLazyDetails("Lighting normalizations", () => renderNormalizations(photo)),
    ),
  ];
}

const describeFrames = (images) => `${images.filter((image) => image.used).length} of ${images.length} frames used`;

async function renderScoreChart(result) {
  const { impostor_curve: curve } = await callApi("GET", buildUserPath(result.user_id, "/threshold"));
  return renderImpostorChart({ ...result, curve });
}

async function renderNormalizations(image) {
  const { crop, normalizations } = await callApi("POST", "previews", { form: { image } });
  const renderTile = ([name, src]) =>
    createElement("li", {}, createElement("img", { class: "crop", src, alt: "" }), createElement("small", {}, name));
  const tiles = Object.entries({ aligned: crop, ...normalizations }).map(renderTile);
  return [createElement("small", {}, NORMALIZATIONS), createElement("ul", { class: "previews" }, tiles)];
}
