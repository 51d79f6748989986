// Keeps the document's alerts and shadow roots up to date from its mutations, because searching a large
// document for each sample would block the page.

import { listShadowRoots, matchesSelector, queryDescendants } from "./tree.js";

const ALERT_SELECTOR = [
  "[role=alert], [role=alertdialog], [role=status], [aria-live=polite], [aria-live=assertive], output",
  ...["toast", "snackbar", "notif", "flash", "alert"].map((name) => `[class*=${name} i], [id*=${name} i]`),
].join();
/** Beyond this many changed elements, observation stops and the next update searches the whole document. */
const MAX_CHANGES = 500;
const OBSERVED = { subtree: true, childList: true, attributeFilter: ["role", "aria-live", "class"] };

/** @type {Set<Element>} */
const alerts = new Set();
/** @type {Set<ShadowRoot>} */
const shadowRoots = new Set();
/** Each changed element, and whether its descendants are new too. @type {Map<Element, boolean> | null} */
let changes = null;

/** @param {MutationRecord[]} records */
function recordChanges(records) {
  for (const { type, target, addedNodes } of records) {
    if (!changes) return;
    if (type === "attributes" && target instanceof Element && !changes.has(target))
      changes.set(target, false);
    for (const node of addedNodes) if (node instanceof Element) changes.set(node, true);
    if (changes.size > MAX_CHANGES) {
      changes = null;
      observer.disconnect();
    }
  }
}
const observer = new MutationObserver(recordChanges);

/** @param {Document | Element} parent */
function indexDescendants(parent) {
  const roots = listShadowRoots(parent);
  for (const root of roots) {
    shadowRoots.add(root);
    observer.observe(root, OBSERVED);
  }
  for (const scope of [parent, ...roots])
    for (const alert of queryDescendants(scope, ALERT_SELECTOR)) alerts.add(alert);
}

function updateIndex() {
  recordChanges(observer.takeRecords());
  if (!changes) {
    observer.observe(document, OBSERVED);
    indexDescendants(document);
  }
  for (const [element, isNew] of changes ?? []) {
    if (matchesSelector(element, ALERT_SELECTOR)) alerts.add(element);
    if (isNew) indexDescendants(element);
  }
  changes = new Map();
  for (const alert of alerts) if (!alert.isConnected) alerts.delete(alert);
  for (const root of shadowRoots) if (!root.isConnected) shadowRoots.delete(root);
}

export function listAlerts() {
  updateIndex();
  return [...alerts];
}

/** As `listRoots`, but may lack a root that was attached to an element already in the document. */
export function listIndexedRoots() {
  updateIndex();
  return [document, ...shadowRoots];
}
