// Empty, loading, success and error states.

import { createElement, setChildren } from "../dom.js";
import { formatDuration } from "../format.js";
import { setIntervalWhileConnected } from "../time.js";
import { renderIcon } from "./icons.js";

const TOAST_MILLISECONDS = 8000;
const latestLoads = new WeakMap();

/** Returns a placeholder with the icon `iconName`, `title`, `text` and an optional `action` element. */
export const renderEmptyState = (iconName, title, text, action) =>
  createElement(
    "div",
    { class: "empty" },
    renderIcon(iconName),
    createElement("strong", {}, title),
    createElement("p", {}, text),
    action,
  );

/** Returns a loading indicator labelled `text`. */
export const renderSpinner = (text = "Loading…") =>
  createElement(
    "div",
    { class: "empty", role: "status" },
    createElement("span", { class: "spinner" }),
    createElement("p", {}, text),
  );

/** Returns an informational notice with `text`. */
export const renderHint = (...text) =>
  createElement("p", { class: "notice" }, renderIcon("hint"), createElement("span", {}, text));

/** Returns an alert with an error's `message`, its request id for a 5xx, and a button that calls `retry` if given. */
export function renderError({ message, status, request_id: requestId }, retry) {
  const text = createElement("span", {}, message, status >= 500 && createElement("small", {}, `Request ${requestId}`));
  const retryButton = retry && createElement("button", { type: "button", onclick: retry }, "Try again");
  return createElement("p", { class: "notice bad", role: "alert" }, renderIcon("alert"), text, retryButton);
}

/** Returns a prominent result with `title` and `text`. `severity` is "good", "bad" or "warn". */
export function renderBanner(severity, title, ...text) {
  const mark = renderIcon({ good: "check", bad: "cross", warn: "alert" }[severity]);
  return createElement(
    "div",
    { class: `banner ${severity}` },
    mark,
    createElement("div", {}, createElement("h2", {}, title), createElement("p", {}, text)),
  );
}

/** Shows `text` temporarily, outside the view, so that it survives navigation. */
export function showToast(...text) {
  const message = createElement("p", { class: "notice good" }, renderIcon("check"), createElement("span", {}, text));
  setChildren(document.getElementById("toast"), message);
  setTimeout(() => message.remove(), TOAST_MILLISECONDS);
}

/** Returns a timer to `endTime` (epoch milliseconds). `describe` renders the remaining time, or null at the end. */
export function renderCountdown(endTime, describe) {
  const element = createElement("span", { role: "timer" });
  const updateText = () =>
    setChildren(element, describe(endTime > Date.now() ? formatDuration((endTime - Date.now()) / 1000) : null));
  updateText();
  setIntervalWhileConnected(element, 1000, updateText);
  return element;
}

/** Replaces the children of `element` with `content`, focuses it and scrolls it into view. */
export function showAndFocus(element, ...content) {
  setChildren(element, content).tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: element.getBoundingClientRect().top < 0 ? "start" : "nearest" });
}

/**
 * Shows a spinner in `element`, then the result of `renderContent` and calls `onLoad`, or shows the error with a retry
 * button. `keepContent` leaves existing content in place of the spinner. The latest call for an element wins.
 */
export async function loadInto(element, renderContent, { keepContent = false, onLoad } = {}) {
  const token = Symbol();
  latestLoads.set(element, token);
  if (!keepContent || !element.hasChildNodes()) setChildren(element, renderSpinner());
  const { content, error } = await renderContent().then(
    (content) => ({ content }),
    (error) => ({ error }),
  );
  if (latestLoads.get(element) !== token) return;
  setChildren(element, error ? renderError(error, () => loadInto(element, renderContent, { onLoad })) : content);
  if (!error) onLoad?.();
}

/** Returns an element that loads the result of `renderContent`. */
export function renderAsync(renderContent) {
  const element = createElement("div", { class: "stack" });
  loadInto(element, renderContent);
  return element;
}

/** Returns a section with `title` that calls `renderContent` when first expanded. It starts collapsed unless `open`. */
export function renderLazyDetails(title, renderContent, { open = false } = {}) {
  const details = createElement("details", { open }, createElement("summary", {}, title));
  details.addEventListener("toggle", () => details.append(renderAsync(renderContent)), { once: true });
  return details;
}
