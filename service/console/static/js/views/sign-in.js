// The API key form.

import { callApi, storeKey } from "../api.js";
import { renderError } from "../components/feedback.js";
import { renderField, renderLockingForm } from "../components/forms.js";
import { createElement, setChildren } from "../dom.js";

/** Returns the sign-in form, showing `reason` if given. Calls `onSignedIn` once a valid key is stored. */
export function renderSignInView(onSignedIn, reason) {
  const input = createElement("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const errorSlot = createElement("div", {}, reason && renderError({ message: reason }));

  async function signIn() {
    const key = input.value.trim();
    try {
      if (!/^[!-~]+$/.test(key)) throw new Error("A key has only ASCII characters, and no spaces. Copy it again.");
      await callApi("GET", "key", { key });
      storeKey(key);
      onSignedIn();
    } catch (error) {
      setChildren(errorSlot, renderError(error.status === 401 ? { message: "This key is wrong or revoked." } : error));
      input.select();
    }
  }

  return renderLockingForm(
    { class: "card sign-in" },
    signIn,
    createElement("img", { src: "console/icon.svg", alt: "", width: 52, height: 52 }),
    createElement("h1", {}, "Welcome to Evenlight"),
    createElement(
      "p",
      {},
      "Enter the API key that the service printed at its first start. It stays in this tab until you close it.",
    ),
    renderField("API key", input),
    errorSlot,
    createElement("button", { class: "primary" }, "Sign in"),
    createElement(
      "small",
      {},
      "Lost it? This makes another:",
      createElement("code", {}, "evenlight keys create me --scope admin"),
    ),
  );
}
