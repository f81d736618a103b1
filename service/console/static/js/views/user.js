// One user's profile, status, photos, threshold and audit log, limited to the key's scopes and polled for changes.

import { buildUserPath, callApi, deleteResource } from "../api.js";
import { buildAuditColumns } from "../components/audit.js";
import { confirmAction } from "../components/dialog.js";
import { loadInto, renderAsync, renderEmptyState, renderHint, showToast } from "../components/feedback.js";
import { renderButton, renderCard, renderDefinitionList, renderHeading, renderUserId } from "../components/layout.js";
import { renderLockoutStatus } from "../components/lockout.js";
import { createProfilePanel } from "../components/profile.js";
import { renderStoredPhotos } from "../components/stored-photos.js";
import { loadTable } from "../components/table.js";
import { renderThresholdPanel } from "../components/threshold.js";
import { createElement, setChildren } from "../dom.js";
import { formatDateTime } from "../format.js";
import { buildHref, followLink, getListPosition, navigate } from "../routing.js";
import { setIntervalWhileConnected } from "../time.js";

const POLL_MILLISECONDS = 5000;
const FAR_DESCRIPTION = "The share of other people's attempts that may pass as this user.";
// The fields of the user summary whose change makes a section stale.
const PHOTO_FIELDS = ["photos", "created_at", "enrolled_at"];
const THRESHOLD_FIELDS = [...PHOTO_FIELDS, "target_far", "own_target_far"];
const PROFILE_FIELDS = ["name", "metadata", "suspended", "expires_at"];
const ALL_FIELDS = [...THRESHOLD_FIELDS, "matched_at", "failures", "status", "wait_until", ...PROFILE_FIELDS];

/** Returns the detail view of `params.user`. The other `params` are the list's filters, for the back link. */
export function renderUserView({ params: { user: userId, ...listParams }, hasScope, signal }) {
  let user; // The displayed summary. Undefined until loaded, and null if the user does not exist.
  const page = createElement("div", { class: "stack wide" });
  const [account, photos, threshold, auditTable] = Array.from({ length: 4 }, () =>
    createElement("div", { class: "stack" }),
  );
  const profile = createProfilePanel({ canEdit: hasScope("admin"), onChange: showUser });
  const [listHref, { parentPosition }] = [buildHref("users", listParams), getListPosition()];
  const renderListLink = (attributes, text) =>
    createElement("a", { href: listHref, onclick: (event) => followLink(event, parentPosition), ...attributes }, text);
  const renderViewLink = (view, text) =>
    hasScope(view) && createElement("a", { class: "button", href: buildHref(view, { user: userId }) }, text);
  const header = renderHeading(renderUserId(userId), renderListLink({}, "All users"));

  function renderSections() {
    const deleteButton = hasScope("delete") && renderButton({ class: "danger", onclick: deleteUser }, "Delete");
    const actions = [renderViewLink("verify", "Verify"), renderViewLink("enroll", "Add photos"), deleteButton];
    const accountCard = renderCard("Account", account, createElement("div", { class: "actions even" }, actions));
    const leftColumn = createElement(
      "div",
      { class: "stack wide" },
      accountCard,
      hasScope("read") && renderCard("Details and access", profile.element),
      hasScope("admin") && renderCard("Photos", photos),
    );
    const farCard = renderCard("False accept rate (FAR)", createElement("small", {}, FAR_DESCRIPTION), threshold);
    return [
      createElement("div", { class: "columns" }, leftColumn, hasScope("read") && farCard),
      hasScope("read") && renderCard("Recent attempts and changes", auditTable),
    ];
  }

  function renderNotFound() {
    const link = renderListLink({ class: "button" }, "See all users");
    const state = renderEmptyState("search", "No such user", "Nobody has this id. They may have been deleted.", link);
    return createElement("div", { class: "card" }, state, hasScope("read") && renderAsync(() => renderErasure(userId)));
  }

  /**
   * Reloads the sections that `latest` makes stale. Each loads independently, so a damaged template blocks no other.
   */
  function showUser(latest) {
    const previous = user;
    const hasChanged = (fields) =>
      fields.some((field) => JSON.stringify(previous?.[field]) !== JSON.stringify(latest[field]));
    user = latest;
    if (!latest && previous !== null) setChildren(page, renderNotFound());
    if (!latest) return;
    if (!previous) setChildren(page, renderSections());
    if (hasChanged(ALL_FIELDS)) showAccount();
    if (hasChanged(PROFILE_FIELDS)) profile.showUser(latest);
    if (hasScope("admin") && hasChanged(PHOTO_FIELDS)) {
      loadInto(photos, () => renderStoredPhotos(userId, handlePhotoRemoved), { keepContent: true });
    }
    if (hasScope("read") && hasChanged(THRESHOLD_FIELDS)) {
      const options = { canEdit: hasScope("admin"), onChange: handleFarSaved };
      loadInto(threshold, () => renderThresholdPanel(userId, options), { keepContent: true });
    }
    if (hasChanged(ALL_FIELDS)) loadAuditTable();
  }

  function showAccount() {
    const hadFocus = account.matches(":focus-within");
    const status = renderLockoutStatus(user, { canUnlock: hasScope("unlock"), onUnlock: showUser });
    const details = {
      Status: status,
      Photos: user.photos,
      Enrolled: formatDateTime(user.created_at),
      "Photos last added": formatDateTime(user.enrolled_at),
      "Last match": user.matched_at ? formatDateTime(user.matched_at) : "Never",
    };
    setChildren(account, renderDefinitionList(details));
    if (hadFocus) status.focus({ preventScroll: true });
  }

  function loadAuditTable() {
    if (!hasScope("read")) return;
    loadTable(auditTable, {
      source: { path: buildUserPath(userId, "/audit"), items: "entries" },
      columns: buildAuditColumns(hasScope),
      empty: renderEmptyState("face", "No recent attempts", "Older ones have expired."),
      keepContent: true,
    });
  }

  async function refreshUser() {
    const known = user;
    const latest = await fetchUser(userId);
    if (user === known) showUser(latest); // Otherwise a newer response has arrived meanwhile.
  }

  const pollUser = () => refreshUser().catch(() => {}); // The next poll is the retry.

  function handlePhotoRemoved() {
    header.querySelector("h1").focus();
    pollUser();
  }

  /** The threshold panel already shows the saved rate, and is not reloaded. */
  function handleFarSaved({ target_far, own_target_far }) {
    user &&= { ...user, target_far, own_target_far };
    loadAuditTable();
  }

  async function deleteUser() {
    const isDeleted = await confirmAction({
      title: ["Delete ", renderUserId(userId), "?"],
      text: "This erases their details, templates, face crops and attempts. It cannot be undone. To keep their history, suspend them.",
      label: "Delete for good",
      action: () => deleteResource(buildUserPath(userId), () => fetchUser(userId)),
    });
    if (!isDeleted) return;
    showToast("Deleted ", renderUserId(userId), ".");
    if (!signal.aborted) navigate(listHref, parentPosition, { replace: true });
  }

  // The first `showUser` replaces this element, and with it the spinner or the error.
  const loadingSlot = createElement("div");
  setChildren(page, loadingSlot);
  loadInto(loadingSlot, refreshUser);
  setIntervalWhileConnected(page, POLL_MILLISECONDS, () => document.hidden || pollUser());
  return [header, page];
}

/** Resolves to a notice of the latest erasure of `userId`, or to no content if there is none. */
async function renderErasure(userId) {
  const { erasures } = await callApi("GET", "erasures", { query: { user_id: userId, limit: 1 } }).catch((error) => {
    if (error.code !== "invalid_request") throw error;
    return { erasures: [] };
  });
  return erasures.map(({ at, key_name: keyName }) => renderHint(`Erased on ${formatDateTime(at)} by “${keyName}”.`));
}

/** Resolves to the summary of `userId`, or to null if the user does not exist or the id is invalid. */
const fetchUser = (userId) =>
  callApi("GET", buildUserPath(userId)).catch((error) => {
    if (!["unknown_user", "invalid_request", "not_found"].includes(error.code)) throw error;
    return null;
  });
