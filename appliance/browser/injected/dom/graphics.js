// Identifies graphics (canvases, images and SVGs), and the transparent layers that receive their input.

import { CONTROL_ROLES, FRAME_SELECTOR, getRole } from "./roles.js";
import { containsNode, findClosest, getParent, matchesSelector } from "./tree.js";

/** A widget's area is at most this multiple of its graphic's. The rest is scrollbars, axes or padding. */
const MAX_WIDGET_AREA_RATIO = 1.5;
const TRANSPARENT_BACKGROUND = "rgba(0, 0, 0, 0)";

/** @param {Element} element */
export const isOutermostSvg = (element) => element instanceof SVGSVGElement && !element.ownerSVGElement;

/** @param {Element} element */
export const isGraphic = (element) =>
  element instanceof HTMLCanvasElement || element instanceof HTMLImageElement || isOutermostSvg(element);

/** @param {Element} element */
function getArea(element) {
  const { width, height } = element.getBoundingClientRect();
  return width * height;
}

/** Whether `element` has no control role or name, and draws no background or text of its own. @param {Element} element */
function isTransparentLayer(element) {
  const { backgroundColor, backgroundImage, position } = getComputedStyle(element);
  return (
    backgroundColor === TRANSPARENT_BACKGROUND &&
    backgroundImage === "none" &&
    position !== "fixed" &&
    !CONTROL_ROLES.has(getRole(element)) &&
    !matchesSelector(
      element,
      `${FRAME_SELECTOR}, img, video, [aria-label], [title], dialog, [role=dialog], [role=alertdialog]`,
    ) &&
    (isGraphic(element) ||
      ![...element.childNodes].some((child) => child instanceof Text && child.data.trim()))
  );
}

/**
 * Whether `hitElement` is a layer of the widget that `graphic` draws. Data grids, terminals and drawing tools
 * stack a transparent scroller or a second canvas on their canvas, and listen for input there.
 * @param {Element} graphic @param {Element | null} hitElement
 */
export function isInputLayer(graphic, hitElement) {
  if (!hitElement || !isGraphic(graphic) || containsNode(hitElement, graphic)) return false;
  const widget = findClosest(
    hitElement,
    (ancestor) => containsNode(ancestor, graphic) || !isTransparentLayer(ancestor),
  );
  return (
    widget !== null &&
    widget !== graphic &&
    widget !== document.body &&
    getParent(widget) !== null &&
    containsNode(widget, graphic) &&
    getArea(widget) <= MAX_WIDGET_AREA_RATIO * getArea(graphic)
  );
}
