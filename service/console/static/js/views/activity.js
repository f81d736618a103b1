// The audit log of all users, with filters and CSV export.

import { callApi, fetchRows } from "../api.js";
import { buildAuditColumns } from "../components/audit.js";
import { loadInto, renderEmptyState, showToast } from "../components/feedback.js";
import { renderField, renderFilterForm, renderSelect } from "../components/forms.js";
import { renderHeading, renderUserLink } from "../components/layout.js";
import { getToday, renderDateRangeFields, renderReportActions, renderReversedRangeHint } from "../components/report.js";
import { loadTable } from "../components/table.js";
import { escapeCell, saveCsv } from "../csv.js";
import { createElement, setChildren } from "../dom.js";
import { formatCode, formatCount, formatLocalTime } from "../format.js";

const OUTCOMES = [
  "match",
  "mismatch",
  "ambiguous",
  "not_live",
  "user_waiting",
  "user_locked",
  "key_slowed",
  "user_suspended",
  "user_expired",
  "duplicate_face",
  "done",
  "forced",
];
const CSV_COLUMNS = {
  // First, because only there are its quotes honoured by a spreadsheet that expects semicolons.
  user_id: (entry) => escapeCell(entry.user_id),
  local_time: (entry) => formatLocalTime(new Date(entry.at)),
  at: (entry) => entry.at,
  action: (entry) => entry.action,
  outcome: (entry) => entry.outcome,
  score: (entry) => entry.score,
  threshold: (entry) => entry.threshold,
  key_name: (entry) => escapeCell(entry.key_name),
  request_id: (entry) => escapeCell(entry.request_id),
  source: (entry) => escapeCell(entry.source),
};

/** Returns the Activity view, with its filters initialized from `params`. */
export function renderActivityView({ params, hasScope }) {
  let source;
  const [tableCard, errorSlot] = [createElement("div", { class: "card" }), createElement("div")];
  const renderUser = (entry) =>
    entry.user_id === null ? createElement("small", {}, "Nobody") : renderUserLink(entry.user_id);
  const columns = { User: renderUser, ...buildAuditColumns(hasScope) };
  const empty = renderEmptyState("search", "No activity", "Nothing in the log fits these filters.");

  function reloadTable() {
    const { since, until } = source.query;
    if (since && until && since >= until) loadInto(tableCard, async () => renderReversedRangeHint());
    else loadTable(tableCard, { source, columns, empty });
  }

  function applyFilters({ from, to, outcome, key }) {
    source = {
      path: "audit",
      items: "entries",
      query: { since: getLocalMidnight(from), until: getLocalMidnight(to, 1), outcome, key },
    };
    setChildren(errorSlot);
    reloadTable();
  }

  async function exportCsv() {
    const { rows } = await fetchRows(source, Infinity);
    saveCsv(`activity-${getToday()}.csv`, CSV_COLUMNS, rows);
    showToast(`Saved ${formatCount(rows.length, "row")}.`);
  }

  const outcomes = [...OUTCOMES, params.outcome].filter(Boolean).map((outcome) => [outcome, formatCode(outcome)]);
  const filters = renderFilterForm(
    "activity",
    applyFilters,
    renderDateRangeFields(params),
    renderField("Outcome", renderSelect("outcome", { "": "Any", ...Object.fromEntries(outcomes) }, params.outcome)),
    renderField("Key", renderKeySelect(params.key)),
  );
  const header = renderHeading(
    "Activity",
    "Who came, who was turned away, and what was changed.",
    renderReportActions({ filters, errorSlot, reload: reloadTable, exportCsv }),
  );
  return [header, filters, errorSlot, tableCard];
}

/** Returns the key filter, set to `selectedName`. Its other options are loaded asynchronously. */
function renderKeySelect(selectedName = "") {
  const element = renderSelect("key", { "": "Any" });

  function setOptions(names, value) {
    const options = [...new Set([...names, value])].filter(Boolean).map((name) => new Option(name, name));
    setChildren(element, element.options[0], options).value = value;
  }

  setOptions([], selectedName);
  callApi("GET", "audit/keys").then(
    ({ key_names: names }) => setOptions(names, element.value),
    () => {}, // The table reports an unavailable service.
  );
  return element;
}

/** Returns the ISO timestamp of local midnight `dayOffset` days after `day`, or null if `day` is empty. */
function getLocalMidnight(day, dayOffset = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + dayOffset);
  return date.toJSON();
}
