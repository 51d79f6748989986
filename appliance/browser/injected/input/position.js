// Converts a `position` in a canvas, an image or an SVG to a point in the viewport.

import { isGraphic, isInputLayer } from "../dom/graphics.js";
import { CONTROL_ROLES, getRole } from "../dom/roles.js";
import { isDisabled } from "../dom/states.js";
import { findClosest, getElementAtPoint, getParent } from "../dom/tree.js";
import { canScroll, isViewportScroller, isVisible } from "../dom/visibility.js";
import { armGuard } from "./event_guard.js";
import { reportObstruction } from "./pointer.js";
import { scrollIntoView } from "./scroll_into_view.js";

/** @typedef {{ x: number, y: number }} Point */

/** @param {Element} element @param {Point} position */
export function checkPosition(element, { x, y }) {
  if (!isGraphic(element)) return { problem: "not-graphic" };
  if (!isVisible(element)) return { problem: "hidden" };
  const { width, height } = element.getBoundingClientRect();
  return x < width && y < height
    ? {}
    : { problem: "outside", detail: `${Math.round(width)}x${Math.round(height)}` };
}

/** @param {Element} graphic @param {Point} position */
function mapPositionToViewport(graphic, { x, y }) {
  const { left, top } = graphic.getBoundingClientRect();
  return { x: left + x, y: top + y };
}

/**
 * Policy evaluated `graphic`, so a control or HTML content inside an SVG must not receive the input.
 * @param {Element} graphic @param {Element | null} hitElement
 */
const isHitOnGraphic = (graphic, hitElement) =>
  findClosest(
    hitElement,
    (ancestor) =>
      ancestor === graphic || !(ancestor instanceof SVGElement) || CONTROL_ROLES.has(getRole(ancestor)),
  ) === graphic || isInputLayer(graphic, hitElement);

/** Centers `position` in each scroller, since a graphic may be larger than it. @param {Element} graphic @param {Point} position */
function scrollToPosition(graphic, position) {
  // Only this call scrolls the ancestor frames.
  const third = Math.floor((3 * position.y) / graphic.getBoundingClientRect().height);
  scrollIntoView(graphic, /** @type {const} */ (["start", "center", "end"])[third]);
  /** @type {(scroller: Element | Window, box: DOMRect) => void} */
  const centerInScroller = (scroller, box) => {
    const { x, y } = mapPositionToViewport(graphic, position);
    const [left, top] = [x - box.left - box.width / 2, y - box.top - box.height / 2];
    scroller.scrollBy({ left, top, behavior: "instant" });
  };
  for (let ancestor = getParent(graphic); ancestor; ancestor = getParent(ancestor)) {
    if (!isViewportScroller(ancestor) && (canScroll(ancestor, true) || canScroll(ancestor, false)))
      centerInScroller(ancestor, ancestor.getBoundingClientRect());
  }
  centerInScroller(window, new DOMRect(0, 0, innerWidth, innerHeight));
}

/**
 * As `findClickPoint`, for exactly one point. `position` is relative to the bounding box of `graphic`.
 * @param {Element} graphic @param {"pointer" | "hover" | "drop"} purpose @param {boolean} shouldCenter
 * @param {Point} position @param {boolean} isDragging the dragged element may cover the point
 */
export function findPositionPoint(graphic, purpose, shouldCenter, position, isDragging) {
  const result = checkPosition(graphic, position);
  if ("problem" in result) return result;
  if (purpose === "pointer" && isDisabled(graphic)) return { problem: "disabled" };
  const runHitTest = () => {
    const { x, y } = mapPositionToViewport(graphic, position);
    return getElementAtPoint(x, y);
  };
  const isReached = (/** @type {Element | null} */ hitElement) =>
    isHitOnGraphic(graphic, hitElement) ||
    (isDragging && hitElement !== null && isInScrollport(graphic, mapPositionToViewport(graphic, position)));
  const scrolled = shouldCenter || !isReached(runHitTest());
  if (scrolled) scrollToPosition(graphic, position);
  const hitElement = runHitTest();
  if (!isReached(hitElement))
    return hitElement ? reportObstruction(hitElement, graphic) : { problem: "hidden" };
  const point = mapPositionToViewport(graphic, position);
  // If the graphic moves before the input arrives, the point is another position.
  const hasMoved = () => {
    const { x, y } = mapPositionToViewport(graphic, position);
    return Math.hypot(x - point.x, y - point.y) >= 1;
  };
  if (purpose !== "drop")
    armGuard(graphic, purpose, (target) => isHitOnGraphic(graphic, target) && !hasMoved());
  return { ...point, scrolled };
}

/** Whether no ancestor of `graphic` clips `point`. @param {Element} graphic @param {Point} point */
const isInScrollport = (graphic, { x, y }) =>
  !findClosest(getParent(graphic), (ancestor) => {
    if (isViewportScroller(ancestor) || getComputedStyle(ancestor).overflow === "visible") return false;
    const { left, top, right, bottom } = ancestor.getBoundingClientRect();
    return x < left || x >= right || y < top || y >= bottom;
  });
