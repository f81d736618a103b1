// A user's impostor score distribution, with the threshold and an attempt's score.

import { createElement, createSvgElement } from "../dom.js";
import { formatDecimal, formatRate } from "../format.js";

const DECADES = 6;
const FAR_LABELS = { all: 1, "1/100": 1e-2, "1/10k": 1e-4, "1/1M": 1e-6 };
const MARGIN = 0.1;
const MAX_SCORE_OFFSET = 1.5; // In curve widths. A more distant score is clamped to the edge.

/**
 * Returns a chart of `curve`, the API's `impostor_curve`, that marks `threshold` and an optional `score`. Coordinates
 * are percentages, so the chart scales while its text keeps its size.
 */
export function renderImpostorChart({ curve, threshold, target_far: far, score, match }) {
  const [first, last] = [curve[0].score, curve.at(-1).score];
  const maxOffset = MAX_SCORE_OFFSET * (last - first);
  const drawnScore = Math.min(Math.max(score ?? threshold, first - maxOffset), last + maxOffset);
  const [minScore, maxScore] = [Math.min(first, drawnScore), Math.max(last, drawnScore)];
  const [low, high] = [minScore - MARGIN * (maxScore - minScore), maxScore + MARGIN * (maxScore - minScore)];
  const scaleX = (value) => (100 * (value - low)) / (high - low);
  const scaleY = (fraction) => (-100 * Math.log10(fraction)) / DECADES;

  const renderLabel = (kind, left, top, ...content) =>
    createSvgElement("text", { class: kind, x: `${left}%`, y: `${top}%` }, content);
  const renderMarker = (kind, value, label) => {
    const left = scaleX(value);
    const side = left > 75 ? "end" : left < 25 ? "start" : "middle";
    const line = createSvgElement("line", { x1: `${left}%`, x2: `${left}%`, y1: 0, y2: "100%" });
    return createSvgElement("g", { class: kind }, line, renderLabel(side, left, 0, label));
  };
  const outline = `M0 0 ${curve.map((point) => `L${scaleX(point.score)} ${scaleY(point.far)}`).join(" ")}`;
  const shapes = createSvgElement(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    createSvgElement("rect", { class: "accepted", x: scaleX(threshold), width: 100 - scaleX(threshold), height: 100 }),
    Object.values(FAR_LABELS).map((fraction) =>
      createSvgElement("path", { class: "grid", d: `M0 ${scaleY(fraction)}H100` }),
    ),
    createSvgElement("path", { class: "impostors", d: `${outline}H0z` }),
    createSvgElement("path", { class: "curve", d: outline }),
  );
  const hasScore = score !== undefined;
  const labels = [`Threshold ${formatDecimal(threshold)}`, hasScore && `Score ${formatDecimal(score)}`].filter(Boolean);
  const overflowArrow = hasScore && score !== drawnScore ? (score > drawnScore ? " →" : " ←") : "";
  const plot = createSvgElement(
    "svg",
    { class: "plot", role: "img", "aria-label": `Impostors' scores. ${labels.join(". ")}.` },
    shapes,
    Object.entries(FAR_LABELS).map(([label, fraction]) => renderLabel("share", 0, scaleY(fraction), label)),
    computeTicks(low, high).map((value) => renderLabel("tick", scaleX(value), 100, String(value).replace("-", "−"))),
    renderMarker("threshold", threshold, labels[0]),
    hasScore && renderMarker(`score ${match ? "good" : "bad"}`, drawnScore, labels[1] + overflowArrow),
  );
  const caption = `The share of look-alike impostors who reach each score. ${formatRate(far)} reaches the threshold.`;
  return createElement(
    "figure",
    { class: hasScore ? "chart scored" : "chart" },
    plot,
    createElement("figcaption", {}, caption),
  );
}

/** Returns up to seven round numbers in [`low`, `high`]. */
function computeTicks(low, high) {
  const rough = (high - low) / 7;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(6)));
}
