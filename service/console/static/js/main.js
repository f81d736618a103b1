// Entry point: authentication and routing.

import { callApi, clearStoredKey, getStoredKey } from "./api.js";
import { renderError, renderSpinner } from "./components/feedback.js";
import { createElement, setChildren } from "./dom.js";
import { buildHref, parseRoute, trackScroll } from "./routing.js";
import { sleep } from "./time.js";
import { renderActivityView } from "./views/activity.js";
import { renderAttendanceView } from "./views/attendance.js";
import { renderEnrollView } from "./views/enroll.js";
import { renderErasuresView } from "./views/erasures.js";
import { describeKey, renderForbiddenView } from "./views/forbidden.js";
import { renderKioskOutage, renderKioskView } from "./views/kiosk.js";
import { renderSignInView } from "./views/sign-in.js";
import { renderUserView } from "./views/user.js";
import { renderUsersView } from "./views/users.js";
import { renderVerifyView } from "./views/verify.js";

const RETRY_MILLISECONDS = 5000;

/** Any one of `scopes` grants access to a view. A view with a `parent` has no tab, and is shown under that view's. */
const VIEWS = [
  { name: "enroll", title: "Enroll", scopes: ["enroll"], render: renderEnrollView },
  { name: "verify", title: "Verify", scopes: ["verify"], render: renderVerifyView },
  { name: "kiosk", title: "Kiosk", scopes: ["identify"], render: renderKioskView },
  { name: "users", title: "Users", scopes: ["read", "unlock"], render: renderUsersOrUserView },
  { name: "erasures", title: "Erasures", scopes: ["read"], render: renderErasuresView, parent: "users" },
  { name: "attendance", title: "Attendance", scopes: ["read"], render: renderAttendanceView },
  { name: "activity", title: "Activity", scopes: ["read"], render: renderActivityView },
];

const [main, tabs, footer, signOutButton] = ["view", "tabs", "about", "sign-out"].map((id) =>
  document.getElementById(id),
);
let key = null; // The GET /key response for the stored key.
let viewController = new AbortController();

const hasScope = (...scopes) => [...scopes, "admin"].some((scope) => key?.scopes.includes(scope));

function renderUsersOrUserView(page) {
  return (page.params.user ? renderUserView : renderUsersView)(page);
}

/** Aborts the current view, which stops its camera, and returns the abort signal for the next view. */
function abortCurrentView() {
  viewController.abort();
  viewController = new AbortController();
  return viewController.signal;
}

function showView(title, content) {
  document.title = `${title} · Evenlight`;
  setChildren(main, content);
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main.querySelector("h1"))?.focus();
}

function renderRoute() {
  if (!key) return;
  const { view: name, params } = parseRoute();
  const isAllowed = (view) => hasScope(...view.scopes);
  const current = VIEWS.find((view) => view.name === name) ?? VIEWS.find(isAllowed) ?? VIEWS[0];
  const renderTab = (view) => {
    const isCurrent = view.name === (current.parent ?? current.name);
    const state = { "aria-current": isCurrent && "page", class: !isAllowed(view) && "forbidden" };
    return createElement("a", { href: buildHref(view.name), ...state }, view.title);
  };
  const page = { params, key, hasScope, signal: abortCurrentView() };
  setChildren(tabs, VIEWS.filter((view) => !view.parent).map(renderTab));
  showView(current.title, isAllowed(current) ? current.render(page) : renderForbiddenView(current, key));
  loadFooter(page.signal);
}

async function loadFooter(signal) {
  const service = await callApi("GET", "readyz").catch(() => null);
  if (signal.aborted) return;
  setChildren(
    footer,
    createElement("p", {}, describeKey(key)),
    service && `Evenlight ${service.version} · ${service.engine} engine`,
  );
}

/** Fetches the stored key's scopes and renders the route. It retries until it succeeds, since a kiosk is unattended. */
async function loadKey() {
  const signal = abortCurrentView();
  setChildren(main, renderSpinner());
  signOutButton.hidden = false;
  while (!signal.aborted) {
    const result = await callApi("GET", "key").catch((error) => error);
    if (signal.aborted) return;
    if (!(result instanceof Error)) {
      key = result;
      return renderRoute();
    }
    setChildren(main, parseRoute().view === "kiosk" ? renderKioskOutage() : renderError(result, loadKey));
    await sleep(RETRY_MILLISECONDS, signal).catch(() => {});
  }
}

function signOut(reason) {
  clearStoredKey();
  abortCurrentView();
  key = null;
  signOutButton.hidden = true;
  setChildren(tabs);
  setChildren(footer);
  showView("Sign in", renderSignInView(loadKey, reason));
}

/** Suppresses the second click of a double click, which may arrive after the first one's request has completed. */
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("hashchange", renderRoute);
addEventListener("unauthorized", () => signOut("The key is no longer valid. Enter another."));
addEventListener("click", ignoreRepeatedClick, { capture: true });
signOutButton.addEventListener("click", () => signOut());
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
trackScroll();

if (getStoredKey()) loadKey();
else signOut();
