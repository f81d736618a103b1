// Navigation state. The URL fragment holds the view and its parameters. `history.state` holds the list position: the
// loaded row count and the scroll offset. A detail view's entry holds its list's as `parentPosition`.

const SCROLL_DEBOUNCE_MILLISECONDS = 150;
let scrollTarget = null;

/** Returns the `view` name and `params` of the current URL fragment. */
export function parseRoute() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Returns the URL fragment for `view`, omitting empty `params`. */
export function buildHref(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#${view}${query && `?${query}`}`;
}

/** Replaces the current history entry with `view` and `params`, without rendering. Resets the list position. */
export const replaceRouteParams = (view, params) => history.replaceState(null, "", buildHref(view, params));

/** Renders `href` in a new history entry, or in the current one if `replace`, with the list position `position`. */
export function navigate(href, position, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](position, "", href);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Handles the click `event` of a link with `navigate`, passing `position`. Modified clicks keep their default action.
 */
export function followLink(event, position) {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(event.currentTarget.hash, position);
}

/** Returns the saved `rows` count and `scroll` offset of the current history entry. */
export const getListPosition = () => history.state ?? {};

/** Merges `changes` into the list position of the current history entry. */
export const saveListPosition = (changes) => history.replaceState({ ...getListPosition(), ...changes }, "");

/** Restores the saved scroll offset, and tracks it while `content` is connected and the route is unchanged. */
export function restoreScroll(content) {
  const { scroll } = getListPosition();
  if (scroll && scrollY === 0) scrollTo(0, scroll);
  scrollTarget = { content, hash: location.hash };
}

/** Enables manual scroll restoration, because the browser's own runs before the rows have loaded. */
export function trackScroll() {
  let timer;
  const saveScroll = () =>
    scrollTarget?.content.isConnected && scrollTarget.hash === location.hash && saveListPosition({ scroll: scrollY });
  history.scrollRestoration = "manual";
  addEventListener("click", saveScroll, { capture: true });
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(saveScroll, SCROLL_DEBOUNCE_MILLISECONDS);
  });
}
