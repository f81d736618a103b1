// The user list, with search and a status filter.

import { renderEmptyState, renderHint, showToast } from "../components/feedback.js";
import { renderField, renderFilterForm, renderSelect, renderTextInput } from "../components/forms.js";
import { renderHeading, renderName, renderUserId, renderUserLink } from "../components/layout.js";
import { renderLockoutStatus } from "../components/lockout.js";
import { loadTable } from "../components/table.js";
import { createElement } from "../dom.js";
import { formatCount, formatDateTime, formatRate } from "../format.js";
import { buildHref, followLink, getListPosition } from "../routing.js";

const LOCKED_OUT = { locked: "Locked", waiting: "Waiting" }; // All that an unlock key may list.
const STATUSES = { "": "Any", active: "Active", ...LOCKED_OUT, suspended: "Suspended", expired: "Expired" };

/** Returns the Users view, with its filters initialized from `params`. */
export function renderUsersView({ params, hasScope }) {
  const tableCard = createElement("div", { class: "card" });

  function loadUsers(query, { keepContent } = {}) {
    function onUnlock(user) {
      if (!query.status) return;
      // The user no longer fits the status filter, so the rows and the total are stale.
      showToast("Unlocked ", renderUserId(user.user_id), ".");
      loadUsers(query, { keepContent: true });
    }

    const columns = {
      User: (user) => [Object.assign(renderUserLink(user.user_id, query), { onclick: openUser }), renderName(user)],
      Status: (user) => renderLockoutStatus(user, { canUnlock: hasScope("unlock"), onUnlock }),
      Photos: (user) => user.photos,
      "Target FAR": (user) =>
        createElement(
          "span",
          {},
          formatRate(user.target_far),
          user.own_target_far && createElement("small", {}, " (own)"),
        ),
      "Last match": (user) => (user.matched_at ? formatDateTime(user.matched_at) : "Never"),
    };
    const source = { path: "users", query, items: "users" };
    loadTable(tableCard, {
      source,
      columns,
      empty: renderNoUsers(query, hasScope),
      caption: (total) => formatCount(total, "user"),
      renderNote: (page) =>
        page.names_skipped && renderHint("There are too many users to search names. Only ids were searched."),
      keepContent,
    });
  }

  const filters = renderFilterForm(
    "users",
    loadUsers,
    renderField("Search by id or name", renderTextInput({ type: "search", name: "search", value: params.search })),
    renderField("Status", renderSelect("status", hasScope("read") ? STATUSES : LOCKED_OUT, params.status)),
  );
  const erasuresLink = createElement("a", { class: "button", href: buildHref("erasures") }, "Erasures");
  return [
    renderHeading(
      "Users",
      "Open a user for their photos, attempts and false accept rate (FAR).",
      ...(hasScope("read") ? [erasuresLink] : []),
    ),
    filters,
    tableCard,
  ];
}

const openUser = (event) => followLink(event, { parentPosition: getListPosition() });

function renderNoUsers({ search, status }, hasScope) {
  const searchedField = status ? `${status} user's id or name` : "id or name";
  if (search)
    return renderEmptyState("search", "No users found", [`No ${searchedField} contains “`, renderUserId(search), "”."]);
  if (status) return renderEmptyState("person", `Nobody is ${status}`, "Choose another status to see other users.");
  const enroll =
    hasScope("enroll") &&
    createElement("a", { class: "button primary", href: buildHref("enroll") }, "Enroll the first user");
  return renderEmptyState("person", "Nobody is enrolled yet", "It takes a camera or a few photos.", enroll);
}
