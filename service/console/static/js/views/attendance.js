// One row for each user and local day, with CSV export.

import { callApi } from "../api.js";
import { loadInto, renderEmptyState } from "../components/feedback.js";
import { renderField, renderFilterForm, renderTextInput } from "../components/forms.js";
import { renderHeading, renderName, renderUserLink } from "../components/layout.js";
import { getToday, renderDateRangeFields, renderReportActions, renderReversedRangeHint } from "../components/report.js";
import { loadTable } from "../components/table.js";
import { saveBlob } from "../csv.js";
import { createElement, setChildren } from "../dom.js";
import { formatDate, formatTime } from "../format.js";

const EXPORT_TIMEOUT_MILLISECONDS = 120_000;
const COLUMNS = {
  User: (day) => [renderUserLink(day.user_id), renderName(day)],
  Date: (day) => formatDate(day.first_at),
  "First seen": (day) => formatTime(day.first_at),
  "Last seen": (day) => formatTime(day.last_at),
  Matches: (day) => day.match_count,
};

/** Returns the Attendance view in the browser's time zone, with its filters initialized from `params`. */
export function renderAttendanceView({ params }) {
  let query;
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const [tableCard, errorSlot] = [createElement("div", { class: "card" }), createElement("div")];
  const empty = renderEmptyState("search", "No attendance", "No match in the log fits these filters.");

  function reloadTable() {
    const { since, until } = query;
    if (since && until && since > until) loadInto(tableCard, async () => renderReversedRangeHint());
    else loadTable(tableCard, { source: { path: "attendance", items: "days", query }, columns: COLUMNS, empty });
  }

  function applyFilters({ from, to, user }) {
    query = { since: from, until: to, user_id: user, timezone: timeZone };
    setChildren(errorSlot);
    reloadTable();
  }

  async function exportCsv() {
    const csv = await callApi("GET", "attendance.csv", { query, timeout: EXPORT_TIMEOUT_MILLISECONDS });
    saveBlob(`attendance-${getToday()}.csv`, csv);
  }

  const filters = renderFilterForm(
    "attendance",
    applyFilters,
    renderDateRangeFields(params),
    renderField("Whole user id", renderTextInput({ type: "search", name: "user", value: params.user })),
  );
  const header = renderHeading(
    "Attendance",
    `Each person's first and last match of the day, in the time zone ${timeZone}.`,
    renderReportActions({ filters, errorSlot, reload: reloadTable, exportCsv }),
  );
  return [header, filters, errorSlot, tableCard];
}
