// Runs a selector in the document and in its shadow roots.

import { listRoots } from "./tree.js";

/** @param {string} selector @param {(Document | ShadowRoot)[]} roots saves listing them for each selector */
export const queryAll = (selector, roots = listRoots()) =>
  roots.flatMap((root) => [...root.querySelectorAll(selector)]);
