// The date filters and actions that the Activity and Attendance views share.

import { createElement, setChildren } from "../dom.js";
import { formatLocalTime } from "../format.js";
import { renderEmptyState, renderError } from "./feedback.js";
import { renderField, runWithControlsDisabled } from "./forms.js";
import { renderIcon } from "./icons.js";
import { renderButton } from "./layout.js";

/** Returns the local date as "2026-03-09". */
export const getToday = () => formatLocalTime(new Date()).slice(0, 10);

/** Returns the date fields `from` and `to`, initialized from `params`. */
export const renderDateRangeFields = (params) =>
  Object.entries({ from: "From", to: "To" }).map(([name, label]) =>
    renderField(label, createElement("input", { type: "date", name, value: params[name], max: "9999-01-01" })),
  );

/** Returns the placeholder for a date range that ends before it starts. */
export const renderReversedRangeHint = () =>
  renderEmptyState("alert", "From is after To", "Swap the dates, or clear one of them.");

/** Returns buttons that set the dates of `filters` to today, call `reload`, and call `exportCsv`. */
export function renderReportActions({ filters, errorSlot, reload, exportCsv }) {
  function selectToday() {
    filters.elements.from.value = filters.elements.to.value = getToday();
    filters.dispatchEvent(new Event("input"));
  }

  async function runExport() {
    setChildren(errorSlot);
    await exportCsv().catch((error) => setChildren(errorSlot, renderError(error)));
  }

  const onclick = ({ currentTarget }) => runWithControlsDisabled(currentTarget, runExport);
  return [
    renderButton({ onclick: selectToday }, "Today"),
    renderButton({ onclick: reload }, "Refresh"),
    renderButton({ onclick }, renderIcon("download"), "Save as CSV"),
  ];
}
