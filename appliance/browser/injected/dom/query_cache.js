// Keeps the matches of selectors between calls, and searches only the subtrees that the page has changed since.
// A query of a large document takes a millisecond or more, and each snapshot repeats the same ones.

import { matchesSelector, queryDescendants } from "./tree.js";

/** After more changes than this, the observer stops and the whole document is searched again. */
const MAX_CHANGED_ROOTS = 30;
/** The matches of these depend on siblings or on states, and can change outside a mutated subtree. */
const UNCACHEABLE_SELECTOR = /(?<!\\)[:+~]/;

/** @type {Map<string, { matches: Set<Element>, searchedCount: number }>} */
const resultsBySelector = new Map();
/** `searchedCount` is an index into this list. @type {Element[]} */
const changedRoots = [];
const observer = new MutationObserver(addRecords);

/** @param {MutationRecord[]} records */
function addRecords(records) {
  for (const { type, target, addedNodes } of records) {
    for (const node of type === "attributes" ? [target] : addedNodes) {
      if (node instanceof Element && changedRoots.push(node) > MAX_CHANGED_ROOTS) {
        observer.disconnect();
        resultsBySelector.clear();
        changedRoots.length = 0;
        return;
      }
    }
  }
}

/** Returns the matches in the document, outside shadow roots, in any order. @param {string} selector @returns {Element[]} */
export function queryCached(selector) {
  if (UNCACHEABLE_SELECTOR.test(selector)) return [...queryDescendants(document, selector)];
  addRecords(observer.takeRecords());
  if (!resultsBySelector.size)
    observer.observe(document, { subtree: true, childList: true, attributes: true });
  const previous = resultsBySelector.get(selector);
  const matches = previous?.matches ?? new Set(queryDescendants(document, selector));
  if (previous) {
    for (const root of new Set(changedRoots.slice(previous.searchedCount)))
      for (const element of [root, ...queryDescendants(root, selector)]) matches.add(element);
    for (const element of matches)
      if (!Node.prototype.contains.call(document, element) || !matchesSelector(element, selector))
        matches.delete(element);
  }
  resultsBySelector.set(selector, { matches, searchedCount: changedRoots.length });
  return [...matches];
}
