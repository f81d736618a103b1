// A user's target FAR and impostor statistics.

import { buildUserPath, callApi } from "../api.js";
import { createElement, setChildren } from "../dom.js";
import { formatCount, formatPercent, formatRate } from "../format.js";
import { renderImpostorChart } from "./chart.js";
import { renderError, renderHint } from "./feedback.js";
import { renderField, renderLockingForm, renderSelect } from "./forms.js";
import { renderDefinitionList } from "./layout.js";

const FAR_OPTIONS = [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6];
const EXTRAPOLATED = "This rate is extrapolated: it lies past what the impostor trials can show.";

/** Resolves to the panel of `userId`. `canEdit` adds the target FAR form, and `onChange` receives the saved report. */
export async function renderThresholdPanel(userId, { canEdit, onChange }) {
  const path = buildUserPath(userId, "/threshold");
  const [choice, details, outcome] = [
    createElement("div"),
    createElement("div", { class: "stack" }),
    createElement("div", { role: "status" }),
  ];
  const attributes = { class: "inline", onchange: () => setChildren(outcome) };
  const form = renderLockingForm(attributes, saveTargetFar, choice, createElement("button", {}, "Save"));

  function showReport(report) {
    setChildren(choice, renderField("Target FAR", renderFarSelect(report)));
    setChildren(
      details,
      renderImpostorChart({ ...report, curve: report.impostor_curve }),
      renderDefinitionList({
        ...(!canEdit && { "Target FAR": formatRate(report.target_far) }),
        "Expected false rejects": formatPercent(report.expected_frr),
        "Rests on": formatCount(report.impostor_count, "impostor trial"),
      }),
      report.extrapolated && renderHint(EXTRAPOLATED),
      report.advice.map(({ detail }) => renderHint(detail)),
    );
  }

  async function saveTargetFar() {
    try {
      const report = await callApi("PUT", path, { json: { target_far: Number(form.elements.far.value) || null } });
      showReport(report);
      setChildren(
        outcome,
        createElement("p", { class: "notice good" }, `Saved. The target FAR is now ${formatRate(report.target_far)}.`),
      );
      onChange(report);
    } catch (error) {
      setChildren(outcome, renderError(error));
    }
  }

  showReport(await callApi("GET", path));
  return [canEdit && form, outcome, details];
}

/** The response reveals the service's default rate only while the user has no rate of their own. */
function renderFarSelect({ target_far: far, own_target_far: own }) {
  const fars = [...new Set([...FAR_OPTIONS, own ?? FAR_OPTIONS[0]])].sort((a, b) => b - a);
  const inherited = own === null ? `${formatRate(far)}, as the service` : "As the service";
  return renderSelect(
    "far",
    { "": inherited, ...Object.fromEntries(fars.map((far) => [far, formatRate(far)])) },
    String(own),
  );
}
