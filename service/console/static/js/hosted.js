// Entry point of the hosted page: runs the session in the URL fragment, which browsers send to no server.

import "../../sdk/evenlight-capture.js";
import { renderError, renderHint } from "./components/feedback.js";
import { renderButton } from "./components/layout.js";
import { createElement, setChildren } from "./dom.js";

const INSTRUCTIONS = "Face the camera in good light, and follow the prompts. It takes under a minute.";
const WARNING = "Go on only if you asked for this check or expected this link. It can sign someone in as you.";
const view = document.getElementById("view");

function showSession() {
  // The token moves from the address bar to the history entry, where it survives a reload but is not shared or synced.
  if (location.hash) {
    history.replaceState(Object.fromEntries(new URLSearchParams(location.hash.slice(1))), "", location.pathname);
  }
  const { session, token } = history.state ?? {};
  if (!session || !token) {
    return setChildren(view, renderError({ message: "This link is incomplete. Open the whole link again." }));
  }
  // A click is required: with a remembered camera permission, opening someone else's link could otherwise pass a check.
  const startButton = renderButton({ class: "primary", onclick: () => startSession(session, token) }, "Start");
  setChildren(
    view,
    createElement("div", { class: "card" }, createElement("p", {}, INSTRUCTIONS), renderHint(WARNING), startButton),
  );
}

function startSession(sessionId, token) {
  const capture = createElement("evenlight-capture", { "session-id": sessionId, token });
  capture.texts = { succeeded: "Done. You can close this page." };
  setChildren(view, capture);
}

addEventListener("hashchange", showSession);
showSession();
