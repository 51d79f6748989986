// Asks the operator to confirm an action that cannot be undone.

import { createElement, renderText } from "./dom.js";

/** A button that has just appeared stays disabled for this long, so that a double click cannot press it. */
export const DECISION_DELAY_MS = 600;

/**
 * Resolves to whether the operator confirmed. Without `input` it is a warning, and Cancel has the focus.
 * @param {string} title @param {string[]} paragraphs @param {string} confirmLabel @param {HTMLElement} [input]
 * @returns {Promise<boolean>}
 */
export function confirmAction(title, paragraphs, confirmLabel, input) {
  const cancelButton = createElement("button", { type: "button", autofocus: !input }, "Cancel");
  const confirmButton = createElement(
    input ? "button.primary" : "button.danger",
    { disabled: true },
    confirmLabel,
  );
  const form = createElement(
    "form",
    {},
    createElement("h2", {}, renderText(title)),
    ...paragraphs.map((text) => createElement("p", {}, renderText(text))),
    input,
    createElement("div.buttons", {}, cancelButton, confirmButton),
  );
  const dialog = createElement("dialog.confirmation", { ariaLabel: title }, form);
  cancelButton.onclick = () => dialog.close();
  form.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    dialog.close("confirmed");
  };
  if (input) input.oninput = () => confirmButton.removeAttribute("disabled");
  setTimeout(() => confirmButton.removeAttribute("disabled"), DECISION_DELAY_MS);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirmed");
    };
  });
}

/** @param {string} label @param {string} title @param {string} consequence @param {() => unknown} onConfirm */
export function createConfirmButton(label, title, consequence, onConfirm) {
  const onclick = async () => (await confirmAction(title, [consequence], label)) && onConfirm();
  return createElement("button.danger", { type: "button", onclick }, label);
}
