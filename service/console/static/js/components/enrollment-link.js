// An enrollment session that the user runs on their own device, through the hosted page.

import { createSession, fetchSession, getSessionResult } from "../capture/index.js";
import { createElement, setChildren } from "../dom.js";
import { sleep } from "../time.js";
import { renderCountdown, renderHint, showAndFocus } from "./feedback.js";
import { renderField } from "./forms.js";
import { renderButton } from "./layout.js";

const POLL_MILLISECONDS = 2000;

/**
 * Creates a session with `fields`, and shows its link in `slot` until it finishes. Resolves or rejects as
 * `getSessionResult`, or resolves to null if the operator stops waiting or `signal` aborts.
 */
export async function runEnrollmentLink(slot, fields, signal) {
  const session = await createSession(fields);
  const closeController = new AbortController();
  const closeSignal = AbortSignal.any([signal, closeController.signal]);
  showAndFocus(slot, renderLink(session, closeController));
  try {
    for (;;) {
      await sleep(POLL_MILLISECONDS, closeSignal);
      const state = await fetchSession(session).catch((error) => {
        if (error.status < 500) throw error; // Otherwise the next poll is the retry.
      });
      if (state && state.status !== "running") return getSessionResult(state);
    }
  } catch (error) {
    if (!closeSignal.aborted) throw error;
    return null;
  } finally {
    setChildren(slot);
  }
}

function renderLink({ url, expires_at: expiresAt }, closeController) {
  const input = createElement("input", { readonly: true, value: url, onfocus: () => input.select() });
  const copyUrl = () => navigator.clipboard.writeText(url).then(() => setChildren(copyButton, "Copied"));
  const copyButton = renderButton({ hidden: !navigator.clipboard, onclick: copyUrl }, "Copy the link");
  const describeExpiry = (remaining) => (remaining ? `It works for ${remaining} more.` : "It has expired.");
  return createElement(
    "div",
    { class: "stack" },
    renderField("Link", input),
    renderHint(
      "Send it to this person alone, for their own phone: whoever opens it is enrolled. ",
      renderCountdown(Date.parse(expiresAt), describeExpiry),
    ),
    createElement(
      "div",
      { class: "actions even" },
      copyButton,
      renderButton({ onclick: () => closeController.abort() }, "Stop waiting"),
    ),
  );
}
