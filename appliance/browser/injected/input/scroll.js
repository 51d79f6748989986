// Scrolls elements and measures their visible bounds.

import { findScrollbar, getEditorSurface } from "../dom/editor_surfaces.js";
import { isGraphic, isInputLayer } from "../dom/graphics.js";
import { FRAME_SELECTOR, getRole } from "../dom/roles.js";
import {
  containsNode,
  findClosest,
  findClosestBySelector,
  getElementAtPoint,
  getNodeId,
  getParent,
  matchesSelector,
} from "../dom/tree.js";
import { canScroll, getViewport, getVisibility, isViewportScroller, isVisible } from "../dom/visibility.js";
import { getBoxes } from "./pointer.js";
import { scrollIntoView } from "./scroll_into_view.js";

/** @type {Record<string, [x: number, y: number]>} */
const DIRECTIONS = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] };
const PAGE_SCROLL_FRACTION = 0.85;

/** @param {Element} element */
export function scrollToElement(element) {
  if (!isVisible(element)) return { problem: "hidden" };
  scrollIntoView(element);
  return {};
}

/**
 * The scroller of a canvas may be a layer above it, and that of a grid or a listbox may be inside it.
 * @param {Element} element @param {boolean} isHorizontal
 */
function findScrollStart(element, isHorizontal) {
  const surface = getEditorSurface(element);
  const scrollbar = surface && findScrollbar(surface, isHorizontal ? "overflowX" : "overflowY");
  if (scrollbar) return scrollbar;
  if (canScroll(element, isHorizontal)) return element;
  if (/^(grid|treegrid|table|listbox|tree)$/.test(getRole(element))) {
    const rows = element.querySelectorAll("tr, [role=row], [role=option], [role=treeitem]");
    return rows[rows.length - 1] ?? element;
  }
  if (!isGraphic(element)) return element;
  const findLayer = () => {
    const { left, top, width, height } = element.getBoundingClientRect();
    const hitElement = getElementAtPoint(left + width / 2, top + height / 2);
    return isInputLayer(element, hitElement) ? hitElement : null;
  };
  if (element instanceof HTMLCanvasElement && !findLayer()) scrollIntoView(element);
  return findLayer() ?? element;
}

/**
 * A drawing tool, a map or a chart pans or zooms itself on a `wheel` event, and cancels the event. The event is
 * synthetic, so that it scrolls nothing else if no listener cancels it.
 * @param {Element} graphic @param {Element} receiver `graphic` or a layer above it
 * @param {string} direction @param {number | null} amount
 */
function dispatchWheel(graphic, receiver, direction, amount) {
  const [x, y] = DIRECTIONS[direction];
  const { left, top, width, height } = graphic.getBoundingClientRect();
  const pixels = amount ?? PAGE_SCROLL_FRACTION * (x ? width : height);
  const event = new WheelEvent("wheel", {
    deltaX: x * pixels,
    deltaY: y * pixels,
    clientX: left + width / 2,
    clientY: top + height / 2,
    view: window,
    bubbles: true,
    cancelable: true,
    composed: true,
  });
  receiver.dispatchEvent(event);
  return event;
}

/**
 * Scrolls the nearest scrollable ancestor of `element`. If `element` is null, scrolls the page, or else the
 * container at the viewport's center. If the container is a frame, returns its id for the gateway to scroll.
 * @param {Element | null} element @param {string} direction @param {number | null} amount
 */
export function scrollContainer(element, direction, amount) {
  const [x, y] = DIRECTIONS[direction];
  const page = document.scrollingElement ?? document.documentElement;
  const start = element
    ? findScrollStart(element, x !== 0)
    : getElementAtPoint(innerWidth / 2, innerHeight / 2);
  const container = findClosest(
    start,
    (ancestor) =>
      matchesSelector(ancestor, FRAME_SELECTOR) ||
      (!isViewportScroller(ancestor) && canScroll(ancestor, x !== 0)),
  );
  const isPageScrollable = x ? page.scrollWidth > innerWidth : page.scrollHeight > innerHeight;
  const graphic = element ?? (container || isPageScrollable ? null : start);
  if (start && graphic && isGraphic(graphic) && (!container || containsNode(container, graphic))) {
    if (dispatchWheel(graphic, start, direction, amount).defaultPrevented) return { isWheelHandled: true };
  }
  const inDialog = container && findClosestBySelector(container, "dialog, [role=dialog]");
  const scroller = container && (element || inDialog || !isPageScrollable) ? container : page;
  if (matchesSelector(scroller, FRAME_SELECTOR)) return { frame: getNodeId(scroller) };
  const initialOffset = scroller.scrollLeft + scroller.scrollTop;
  const pixels = amount ?? PAGE_SCROLL_FRACTION * (x ? scroller.clientWidth : scroller.clientHeight);
  scroller.scrollBy({ left: x * pixels, top: y * pixels, behavior: "instant" });
  return scroller.scrollLeft + scroller.scrollTop === initialOffset
    ? { problem: "at-end", detail: direction }
    : {};
}

/**
 * Returns the bounds of `element` in viewport coordinates, clipped by its ancestors and its frame.
 * @param {Element} element
 */
export function getVisibleBounds(element) {
  const result = scrollToElement(element);
  if ("problem" in result) return result;
  const boxes = getBoxes(element);
  const clipRects = window === top ? [] : [getViewport()];
  for (
    let ancestor = getParent(element), visibility = getVisibility(element);
    ancestor && visibility;
    ancestor = getParent(ancestor)
  ) {
    const ancestorVisibility = getVisibility(ancestor);
    if (!ancestorVisibility || visibility.style.position === "fixed") break;
    // Statically positioned ancestors do not clip an absolutely positioned element.
    if (visibility.style.position === "absolute" && ancestorVisibility.style.position === "static") continue;
    const isClipping =
      ancestorVisibility.style.overflow !== "visible" &&
      !/^(inline|contents)$/.test(ancestorVisibility.display);
    if (isClipping && !isViewportScroller(ancestor)) clipRects.push(ancestor.getBoundingClientRect());
    visibility = ancestorVisibility;
  }
  /** @type {(side: "left" | "top" | "right" | "bottom", outermost: typeof Math.min, innermost: typeof Math.min) => number} */
  const computeEdge = (side, outermost, innermost) =>
    innermost(outermost(...boxes.map((box) => box[side])), ...clipRects.map((clipRect) => clipRect[side]));
  const [x, y] = [computeEdge("left", Math.min, Math.max), computeEdge("top", Math.min, Math.max)];
  const [width, height] = [
    computeEdge("right", Math.max, Math.min) - x,
    computeEdge("bottom", Math.max, Math.min) - y,
  ];
  return width > 0 && height > 0 ? { x, y, width, height } : { problem: "hidden" };
}
