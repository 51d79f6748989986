// Resolves `aria-owns`, which moves elements to another parent in the accessibility tree.

import { getRole } from "./roles.js";
import { containsNode, findClosest, getChildren, matchesSelector } from "./tree.js";

/** @typedef {{ ownedByOwner: Map<Element, Element[]>, owned: Set<Node> }} OwnershipIndex */

/** Elements that have no children in the accessibility tree, or only the browser's own. */
const NON_OWNER_SELECTOR = "img, input, textarea, [contenteditable], [role=textbox], [role=searchbox]";

/** @type {Map<Node, OwnershipIndex>} */
const indexByRoot = new Map();

export const clearOwnershipCache = () => indexByRoot.clear();

/** Whether CSS displays `element`, even if outside the page or with no size. @param {Element} element */
export function isDisplayed(element) {
  const { display, visibility } = getComputedStyle(element);
  return visibility === "visible" && (display === "contents" || element.checkVisibility());
}

/** @param {Element} element */
const canOwnElements = (element) =>
  !matchesSelector(element, NON_OWNER_SELECTOR) &&
  isDisplayed(element) &&
  !findClosest(element, (ancestor) => ancestor.ariaHidden === "true");

/** @param {Document | ShadowRoot} root */
function buildIndex(root) {
  /** @type {OwnershipIndex} */
  const index = { ownedByOwner: new Map(), owned: new Set() };
  for (const owner of [...root.querySelectorAll("[aria-owns]")].filter(canOwnElements)) {
    const elements = [];
    for (const id of owner.getAttribute("aria-owns")?.split(/\s+/) ?? []) {
      const element = root.getElementById(id);
      // An element has at most one owner, which is not its own descendant.
      if (!element || index.owned.has(element) || !isDisplayed(element) || containsNode(element, owner))
        continue;
      index.owned.add(element);
      elements.push(element);
    }
    index.ownedByOwner.set(owner, elements);
  }
  return index;
}

/** @param {Element} element */
function getIndex(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const index = indexByRoot.get(root) ?? buildIndex(root);
  indexByRoot.set(root, index);
  return index;
}

/** @param {Node} node */
export const isOwned = (node) =>
  node instanceof Element && node.hasAttribute("id") && getIndex(node).owned.has(node);

/** Returns the elements that `aria-owns` appends to the children of `element`. @param {Element} element */
export const listOwnedElements = (element) =>
  (element.hasAttribute("aria-owns") && getIndex(element).ownedByOwner.get(element)) || [];

/**
 * Returns the children in the accessibility tree, in which an element without a role is replaced by its own.
 * @param {Element} element @param {Set<Element>} visited ends a cycle of owners @returns {Element[]}
 */
export function listRoleChildren(element, visited = new Set()) {
  if (visited.has(element)) return [];
  visited.add(element);
  const children = getChildren(element)
    .filter((child) => child instanceof Element)
    .filter((child) => !isOwned(child));
  return [...children, ...listOwnedElements(element)].flatMap((child) =>
    getRole(child) === "generic" ? listRoleChildren(child, visited) : [child],
  );
}
