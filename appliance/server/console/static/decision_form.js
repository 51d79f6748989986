// The form that approves or denies. A decision applies only to the displayed approval, and only after it has been
// displayed for `DECISION_DELAY_MS`.

import { tryCallApi } from "./api.js";
import { DECISION_DELAY_MS } from "./confirmation.js";
import { createElement, showNotification } from "./dom.js";

/** The only instance, so that a reason outlasts its approval and its section until a decision uses it. */
const reasonInput = createElement("input", {
  placeholder: "To deny, type a reason for the agent and press Enter",
  ariaLabel: "Reason",
  maxLength: 500,
});
const hasReason = () => Boolean(reasonInput.value.trim());

/** @param {(approvalId: string) => void} onDecided @param {AbortSignal} signal */
export function createDecisionForm(onDecided, signal) {
  /** @type {any} */
  let approval = null;
  let enableTimeoutId = 0;
  const denyButton = createElement(
    "button.danger",
    { type: "button", onclick: () => decide("deny") },
    "Deny",
  );
  const approveButton = createElement(
    "button.primary",
    {
      type: "button",
      ariaKeyShortcuts: "Control+Enter Meta+Enter",
      onclick: () => decide("approve"),
      onkeydown: preventKeyActivation,
      onkeyup: preventKeyActivation,
    },
    "Approve",
    createElement("kbd", { ariaHidden: "true" }, "Ctrl+Enter"),
  );
  const buttons = [denyButton, approveButton];

  /** @param {boolean} isEnabled */
  function setEnabled(isEnabled) {
    clearTimeout(enableTimeoutId);
    for (const button of buttons) button.disabled = !isEnabled;
  }

  /** @param {any} displayedApproval null while none is displayed */
  function setApproval(displayedApproval) {
    approval = displayedApproval;
    setEnabled(false);
    if (approval) enableTimeoutId = setTimeout(setEnabled, DECISION_DELAY_MS, true);
  }

  /** @param {"approve" | "deny"} action */
  async function decide(action) {
    const { id } = approval;
    const reason = reasonInput.value;
    setEnabled(false);
    const decision = await tryCallApi(
      "POST",
      `approvals/${id}/${action}`,
      action === "deny" ? { reason } : {},
    );
    if (!decision) return setApproval(approval);
    showNotification(`${decision.outcome === "approved" ? "Approved" : "Denied"}: ${decision.summary}`);
    if (reasonInput.value === reason) reasonInput.value = "";
    onDecided(id);
  }

  /** No unmodified key approves, wherever the focus is. @param {KeyboardEvent} event */
  function handleKeyDown(event) {
    const hasControlKey = event.ctrlKey || event.metaKey;
    if (event.isComposing || event.repeat) return;
    if (event.key === "Enter" && event.target === reasonInput && hasReason()) {
      denyButton.click();
    } else if (event.key === "Enter" && hasControlKey) {
      event.preventDefault();
      // A reason means that the operator intends to deny.
      if (hasReason()) showNotification("Clear the reason to approve with the keyboard.", true);
      else approveButton.click();
    } else if (/^\S$/u.test(event.key) && !hasControlKey) {
      // The browser inserts the character into the field that has the focus after this listener.
      reasonInput.focus();
    }
  }

  setEnabled(false);
  addEventListener("keydown", handleKeyDown, { signal });
  return { element: createElement("footer.buttons", {}, reasonInput, ...buttons), setApproval, hasReason };
}

/** Space and Enter are ordinary typing, so they must not approve. Space activates on keyup. @param {KeyboardEvent} event */
function preventKeyActivation(event) {
  if (event.key !== " " && event.key !== "Enter") return;
  event.preventDefault();
  if (event.type === "keydown" && !event.ctrlKey && !event.metaKey)
    showNotification("Press Ctrl+Enter to approve.");
}
