// Detects a page that shows nothing yet, apart from images such as a spinner or a logo.

import { getChildren, getTag, matchesSelector } from "./tree.js";
import { clearVisibilityCache, getVisibility, SKIPPED_TAGS } from "./visibility.js";

const CONTENT_SELECTOR =
  "a[href], input, button, select, textarea, [role=button], [role=link], iframe, frame, canvas, video, embed, object";

/** @param {Element} element @returns {boolean} */
function hasContent(element) {
  const visibility = getVisibility(element);
  if (!visibility) return false;
  if (visibility.isVisible && matchesSelector(element, CONTENT_SELECTOR)) return true;
  const isContent = (/** @type {Node} */ child) =>
    child instanceof Element
      ? hasContent(child)
      : child instanceof Text && visibility.isVisible && /\S/.test(child.data);
  return !SKIPPED_TAGS.has(getTag(element)) && getChildren(element).some(isContent);
}

export function isPageEmpty() {
  clearVisibilityCache();
  return !document.documentElement || !hasContent(document.documentElement);
}
