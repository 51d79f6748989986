// Identifies decorations, such as a button's ripple: elements that the action added, that contain no text,
// image or control, and that the pointer ignores. Their animations are reported, not awaited.

import { findClosest, getFlatText, getShadowRoot, matchesSelector } from "./tree.js";

/** Beyond this many added nodes, observation stops and further elements are not decorations. */
const MAX_ADDED_NODES = 200;
const MAX_DESCENDANTS = 10;
const EMPTY_BOX_SELECTOR = ":is(div, span):not([role], [aria-label], [tabindex], [contenteditable])";

/** @type {Set<Node>} */
const addedNodes = new Set();

/** @param {MutationRecord[]} records */
function recordAddedNodes(records) {
  for (const record of records) {
    for (const node of record.addedNodes) {
      if (addedNodes.size >= MAX_ADDED_NODES) return observer.disconnect();
      addedNodes.add(node);
    }
  }
}
const observer = new MutationObserver(recordAddedNodes);

export function watchDecorations() {
  observer.disconnect();
  addedNodes.clear();
  observer.observe(document, { subtree: true, childList: true });
}

/** @param {Element} element */
const isEmptyBox = (element) =>
  matchesSelector(element, EMPTY_BOX_SELECTOR) &&
  !getShadowRoot(element) &&
  getComputedStyle(element).pointerEvents === "none" &&
  ["::before", "::after"].every((pseudo) => /^(none|"")$/.test(getComputedStyle(element, pseudo).content));

/** @param {Element} element */
export function isInDecoration(element) {
  const root = addedNodes.size ? findClosest(element, (ancestor) => addedNodes.has(ancestor)) : null;
  if (!root || getFlatText(root).trim()) return false;
  const descendants = root.querySelectorAll("*");
  return descendants.length <= MAX_DESCENDANTS && [root, ...descendants].every(isEmptyBox);
}
