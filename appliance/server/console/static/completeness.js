// Whether the overview's lists are complete. An incomplete one is never presented as empty.

import { renderEmptyState } from "./dom.js";

/** Returns why the lists may lack items, or "" if they are complete. @param {any} overview */
export function describeIncompleteness({ isDisconnected, unresponsiveAppliances }) {
  if (isDisconnected) return "not connected";
  if (!unresponsiveAppliances) return "";
  return `${unresponsiveAppliances} ${unresponsiveAppliances > 1 ? "appliances are" : "appliance is"} not responding`;
}

/** @param {any} overview @param {string} itemName @param {string} title @param {import("./dom.js").Child[]} description */
export function renderEmptyList(overview, itemName, title, ...description) {
  const cause = describeIncompleteness(overview);
  return cause
    ? renderEmptyState(`There may be ${itemName}`, `The list is unknown: ${cause}.`)
    : renderEmptyState(title, ...description);
}
