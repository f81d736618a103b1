// Erasure records. They hold only a keyed hash of the user id, so an id can be looked up but not listed.

import { renderEmptyState } from "../components/feedback.js";
import { renderField, renderFilterForm, renderTextInput } from "../components/forms.js";
import { renderHeading } from "../components/layout.js";
import { loadTable } from "../components/table.js";
import { createElement } from "../dom.js";
import { formatDateTime } from "../format.js";

const COLUMNS = {
  When: (erasure) => formatDateTime(erasure.at),
  Key: (erasure) => erasure.key_name,
};

/** Returns the Erasures view, filtered by the user id `params.user`. */
export function renderErasuresView({ params }) {
  const tableCard = createElement("div", { class: "card" });

  function loadErasures({ user }) {
    const text = user ? "No user with exactly this id was deleted." : "No user has been deleted.";
    const source = { path: "erasures", items: "erasures", query: { user_id: user } };
    loadTable(tableCard, { source, columns: COLUMNS, empty: renderEmptyState("search", "No erasures", text) });
  }

  const userField = renderField("Whole user id", renderTextInput({ type: "search", name: "user", value: params.user }));
  return [
    renderHeading("Erasures", "When users were deleted, and by which key. Ids are not kept, but you can look one up."),
    renderFilterForm("erasures", loadErasures, userField),
    tableCard,
  ];
}
