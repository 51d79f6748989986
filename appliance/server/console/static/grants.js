// Write grants: the button that creates one from a pending approval, and the list of a run's active ones.

import { tryCallApi } from "./api.js";
import { createElement, renderText, renderTime, renderUrl, showNotification } from "./dom.js";

/**
 * Returns null unless `approval` can be approved with scope `run`.
 * @param {any} approval @param {number} enableDelayMs @param {() => void} onGranted
 */
export function renderGrantOffer(approval, enableDelayMs, onGranted) {
  if (!approval.grantOrigin) return null;
  const button = createElement(
    "button",
    { type: "button", disabled: true, onclick: createGrant, onkeydown: filterKey, onkeyup: filterKey },
    "Allow all writes to ",
    renderUrl(approval.grantOrigin),
    " for the rest of this run",
  );
  const enableAfterDelay = () => setTimeout(() => button.removeAttribute("disabled"), enableDelayMs);

  async function createGrant() {
    button.disabled = true;
    if (!(await tryCallApi("POST", `approvals/${approval.id}/approve`, { scope: "run" })))
      return void enableAfterDelay();
    showNotification(`Allowed writes to ${approval.grantOrigin}. Withdraw that under Runs.`);
    onGranted();
  }

  /** Space and Enter are ordinary typing, so only Ctrl+Enter activates the button. @param {KeyboardEvent} event */
  function filterKey(event) {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    // Elsewhere, Ctrl+Enter approves one request.
    event.stopPropagation();
    if (event.type !== "keydown" || event.repeat) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) button.click();
    else showNotification("Press Ctrl+Enter to allow these writes.");
  }

  enableAfterDelay();
  const description =
    "Sends this request, and this run's other pending and later writes to that origin without showing them" +
    " to you. Its ask paths, your own rules, files and scripts still need approval.";
  return createElement("div.grant.offer", {}, button, createElement("small", {}, description));
}

/** @param {any[]} grants @returns {HTMLElement[]} */
export const renderGrants = (grants) => grants.map(renderGrant);

/** @param {any} grant */
function renderGrant(grant) {
  const withdrawGrant = async () =>
    (await tryCallApi("DELETE", `approvals/${grant.id}/grant`)) &&
    showNotification(`Writes to ${grant.origin} need approval again.`);
  return createElement(
    "li.grant.spread",
    {},
    createElement(
      "div",
      {},
      createElement("p", {}, "This run may write to ", renderUrl(grant.origin), " without approval."),
      createElement("small", {}, "Allowed by ", renderText(grant.by), " at ", renderTime(grant.created)),
    ),
    createElement("button", { type: "button", onclick: withdrawGrant }, "Withdraw"),
  );
}
