// Selects elements that may host a declarative closed shadow root. The monitor cannot intercept those, so the
// gateway resolves them over CDP, at one round trip per candidate.

import { getFirstChild, getNodeId, getShadowRoot, registerClosedRoot } from "./tree.js";

const HOST_TAGS = new Set("article aside blockquote div footer header main nav p section span".split(" "));
const MAX_CANDIDATES = 32;

const checkedElements = new WeakSet();
/** By tag, whether the first custom element had a closed root. @type {Map<string, boolean>} */
const hasRootByTag = new Map();
/** @type {Element[]} */
let candidates = [];

/** @param {Element} element @param {string} tag @param {DOMRect} box */
export function recordHostCandidate(element, tag, box) {
  const isCustom = tag.includes("-");
  if (!(isCustom || (box.height && HOST_TAGS.has(tag) && !getFirstChild(element)))) return;
  if (checkedElements.has(element) || getShadowRoot(element) || candidates.length >= MAX_CANDIDATES) return;
  if (isCustom ? hasRootByTag.get(tag) === false : !hasUnexplainedHeight(element)) return;
  if (isCustom && !hasRootByTag.has(tag)) hasRootByTag.set(tag, false);
  checkedElements.add(element);
  candidates.push(element);
}

/** Whether the height of a childless element must come from shadow content. @param {Element} element */
const hasUnexplainedHeight = (element) =>
  String(element.computedStyleMap().get("height")) === "auto" &&
  ["::before", "::after"].every((pseudo) => getComputedStyle(element, pseudo).content === "none");

export function takeHostCandidates() {
  const ids = candidates.map(getNodeId);
  candidates = [];
  return ids;
}

/** @param {ShadowRoot} root */
export function adoptShadowRoot(root) {
  hasRootByTag.set(root.host.localName, true);
  registerClosedRoot(root);
}
