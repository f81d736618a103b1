// The confirmation dialog for irreversible changes.

import { createElement, setChildren } from "../dom.js";
import { renderError, renderSpinner } from "./feedback.js";
import { renderButton } from "./layout.js";

/**
 * Shows `title`, an optional `illustration` and `text`, with the buttons `cancelLabel` and `label`. Resolves to whether
 * the user confirmed. It cannot be closed while `action` runs, because a sent request cannot be cancelled.
 */
export function confirmAction({ title, illustration, text, label, cancelLabel = "Cancel", action = async () => {} }) {
  const [errorSlot, actions] = [createElement("div"), createElement("div", { class: "actions even" })];
  const question = [createElement("h2", { id: "question" }, title), illustration, createElement("p", {}, text)];
  const dialog = createElement("dialog", { "aria-labelledby": "question", tabindex: -1 });
  const preventClose = (event) => (event.type === "cancel" || event.key === "Escape") && event.preventDefault();

  function showButtons(cancelText, confirmText) {
    const cancelButton = renderButton({ onclick: () => dialog.close() }, cancelText);
    setChildren(actions, cancelButton, renderButton({ class: "primary danger", onclick: runAction }, confirmText));
    dialog.oncancel = dialog.onkeydown = null;
    cancelButton.focus();
  }

  async function runAction() {
    dialog.oncancel = dialog.onkeydown = preventClose;
    dialog.focus();
    setChildren(errorSlot);
    setChildren(actions, renderSpinner("Working…"));
    try {
      await action();
      dialog.close("agreed");
    } catch (error) {
      setChildren(errorSlot, renderError(error));
      showButtons("Close", "Try again");
    }
  }

  // A child of the view, so that navigation removes it.
  document
    .getElementById("view")
    .append(setChildren(dialog, createElement("div", { class: "card" }, question, errorSlot, actions)));
  dialog.showModal();
  showButtons(cancelLabel, label);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    };
  });
}
