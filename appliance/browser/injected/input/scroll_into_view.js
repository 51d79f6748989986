// Scrolls an element into view, and a field out from under a sticky or fixed element.

import { containsBox } from "../dom/geometry.js";
import { getRenderedElement } from "../dom/image_maps.js";
import { containsNode, findClosest, getElementAtPoint } from "../dom/tree.js";
import { getViewport, intersectsArea } from "../dom/visibility.js";

/** Tried in order, since a sticky header or footer may cover the element. @type {ScrollLogicalPosition[]} */
export const SCROLL_ALIGNMENTS = ["center", "end", "start"];
const EDGE_INSET_PIXELS = 2;

/** @param {Element} element @param {ScrollLogicalPosition} block */
export const scrollIntoView = (element, block = "center") =>
  getRenderedElement(element).scrollIntoView({ block, inline: "center", behavior: "instant" });

/** Whether a sticky or fixed element covers the middle of any edge of `element`. @param {Element} element */
function isUnderStickyElement(element) {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  const [centerX, centerY] = [(left + right) / 2, (top + bottom) / 2];
  const points = [
    [centerX, Math.max(top, 0) + EDGE_INSET_PIXELS],
    [centerX, Math.min(bottom, innerHeight) - EDGE_INSET_PIXELS],
    [left + EDGE_INSET_PIXELS, centerY],
    [right - EDGE_INSET_PIXELS, centerY],
  ];
  return points.some(([x, y]) => {
    const cover = findClosest(
      getElementAtPoint(x, y),
      (ancestor) => containsNode(ancestor, element) || isPinned(ancestor),
    );
    // Scrolling cannot move the element out from under a backdrop.
    return (
      cover && !containsNode(cover, element) && !containsBox(cover.getBoundingClientRect(), getViewport())
    );
  });
}

/** @param {Element} element */
const isPinned = (element) => /^(sticky|fixed)$/.test(getComputedStyle(element).position);

/** Scrolls unless `field` is in the viewport and uncovered. Returns whether it scrolled. @param {Element} field */
export function scrollFieldClear(field) {
  if (intersectsArea(getViewport(), field.getBoundingClientRect()) && !isUnderStickyElement(field))
    return false;
  for (const block of SCROLL_ALIGNMENTS) {
    scrollIntoView(field, block);
    if (!isUnderStickyElement(field)) return true;
  }
  scrollIntoView(field);
  return true;
}
