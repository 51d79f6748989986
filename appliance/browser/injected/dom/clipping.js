// Finds text that `overflow: hidden`, `clip-path` or a mask cuts off. A user cannot scroll to it, although a
// script can, so the controls there remain valid targets.

import { containsBox, getTextRects } from "./geometry.js";
import { listOwnShapes, multiplyAlphas } from "./shapes.js";
import { classifyRects } from "./text_samples.js";
import { getTag, matchesSelector } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./geometry.js").Edges} Edges */

/** @type {Edges} */
export const UNCLIPPED = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
/** @type {Edges} */
const FULLY_CLIPPED = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
/** Libraries that draw their own scrollbars hide the overflow, and scroll it from a `wheel` listener. */
const SCRIPTED_SCROLLER_SELECTOR =
  "[class*=scrollbar i], [class*=scroller i], [class*=scrollable i], [class*=virtual i], .ps, [role=scrollbar]";
const GRID_SELECTOR = "[role=grid], [role=treegrid], [role=table]";
/** A line is readable if this fraction of its height is inside the clip. */
const MIN_VISIBLE_FRACTION = 0.3;
const MAX_MASKED_ALPHA = 0.1;

/** Returns the nearest ancestor whose `overflow` applies to the element. @param {Visibility} visibility */
export function getContainer({ position, isInTopLayer, parent }) {
  let container = position === "fixed" || isInTopLayer ? null : parent;
  while (position === "absolute" && container?.position === "static") container = container.parent;
  return container;
}

/** The region outside which an element's content is cut off. @param {Visibility} visibility @returns {Edges} */
export function getClip(visibility) {
  if (!visibility.clip) {
    const { hasOverflowClip, clipPath } = visibility;
    const container = getContainer(visibility);
    let clip = container ? getClip(container) : UNCLIPPED;
    if (hasOverflowClip) clip = applyOverflow(clip, visibility);
    visibility.clip = clipPath.startsWith("inset(") ? applyInset(clip, visibility) : clip;
  }
  return visibility.clip;
}

/** @param {Edges} first @param {Edges} second @returns {Edges} */
export const intersectEdges = (first, second) => ({
  left: Math.max(first.left, second.left),
  top: Math.max(first.top, second.top),
  right: Math.min(first.right, second.right),
  bottom: Math.min(first.bottom, second.bottom),
});

/** @param {Edges} inherited @param {Visibility} visibility @returns {Edges} */
function applyOverflow(inherited, visibility) {
  const { element, style, box, isScrollable } = visibility;
  const own = intersectEdges(inherited, box);
  if (box.width && box.height && (own.left >= own.right || own.top >= own.bottom)) return FULLY_CLIPPED;
  if (isScrolledByScript(visibility)) return UNCLIPPED;
  /** @type {(overflow: string, isReachable: boolean) => Edges} */
  const selectEdges = (overflow, isReachable) => {
    if (overflow !== "hidden" && overflow !== "clip") return isScrollable ? UNCLIPPED : inherited;
    return isReachable ? UNCLIPPED : own;
  };
  // A grid's header scrolls with its body.
  const isGridPart = Boolean(
    Element.prototype.closest.call(element, GRID_SELECTOR) ||
      (element.scrollWidth > box.width + 1 && element.querySelector("th, [role=columnheader]")),
  );
  const { left, right } = selectEdges(style.overflowX, style.textOverflow !== "clip" || isGridPart);
  const { top, bottom } = selectEdges(style.overflowY, style.webkitLineClamp !== "none");
  return { left, top, right, bottom };
}

/** @param {Visibility} visibility */
function isScrolledByScript({ element, position, box }) {
  if (getTag(element) === "marquee") return true;
  // A smooth-scrolling library moves the page's content inside a fixed wrapper.
  if (position === "fixed" && box.height >= innerHeight && box.width >= 0.9 * innerWidth) return true;
  return [element, element.lastElementChild, element.nextElementSibling].some(
    (part) => part instanceof Element && matchesSelector(part, SCRIPTED_SCROLLER_SELECTOR),
  );
}

/** @param {Edges} clip @param {Visibility} visibility @returns {Edges} */
function applyInset(clip, { clipPath, box, isScrollable }) {
  const lengths = /^inset\(((?:-?[\d.]+(?:px|%) ?){1,4})(?:round|\))/.exec(clipPath)?.[1].trim().split(" ");
  if (!lengths || isScrollable) return clip;
  const [top, right = top, bottom = top, left = right] = lengths;
  /** @type {(length: string, size: number) => number} */
  const toPixels = (length, size) => Number.parseFloat(length) * (length.endsWith("%") ? size / 100 : 1);
  return intersectEdges(clip, {
    left: box.left + toPixels(left, box.width),
    top: box.top + toPixels(top, box.height),
    right: box.right - toPixels(right, box.width),
    bottom: box.bottom - toPixels(bottom, box.height),
  });
}

/** @param {Visibility} visibility */
export const isAwaitingLayout = ({ element, display }) =>
  display !== "contents" && !element.checkVisibility({ contentVisibilityAuto: true });

/** @param {Edges} clip @param {DOMRect} rect */
export function isInClip(clip, rect) {
  const { left, top, right, bottom } = intersectEdges(clip, rect);
  const minHeight = MIN_VISIBLE_FRACTION * Math.min(rect.height, Math.max(clip.bottom - clip.top, 0));
  return right - left >= Math.min(rect.width, 2) && bottom - top >= minHeight;
}

/**
 * Returns the parts of a text's `rects` that are drawn, since a line continues beyond an ellipsis.
 * @param {DOMRect[]} rects @param {Visibility} visibility @param {(container: Visibility) => boolean} [isLimit] ends the search for clips
 */
export function clipRects(rects, visibility, isLimit = () => false) {
  let edges = UNCLIPPED;
  /** @type {Visibility | null} */
  let container = visibility;
  for (; container && !container.isScrollable && !isLimit(container); container = getContainer(container))
    if (container.hasOverflowClip) edges = intersectEdges(edges, container.box);
  return rects.flatMap((rect) => {
    const { left, top, right, bottom } = intersectEdges(edges, rect);
    return left < right && top < bottom ? [new DOMRect(left, rect.top, right - left, rect.height)] : [];
  });
}

/** Sets `uncertainText` if only a part is hidden, or a shape cannot be evaluated. @param {Text} node @param {Visibility} visibility */
function isHiddenByShape(node, visibility) {
  const shapes = [];
  // Scrolling moves the text into the shapes of a scroller and of its ancestors.
  /** @type {Visibility | null} */
  let ancestor = visibility;
  for (; ancestor?.isShaped && !ancestor.isScrollable; ancestor = ancestor.parent) {
    if (ancestor.hasOverflowClip && isScrolledByScript(ancestor)) break;
    if (!ancestor.pseudo) shapes.push(...listOwnShapes(ancestor));
  }
  if (!shapes.length) return false;
  const getAlpha = multiplyAlphas(shapes);
  const rects = visibility.pseudo ? [visibility.box] : [...getTextRects(node)];
  const result = classifyRects(clipRects(rects, visibility), (point) => {
    const alpha = getAlpha(point);
    return Number.isNaN(alpha) ? alpha : Number(alpha <= MAX_MASKED_ALPHA);
  });
  if (result === "uncertain") visibility.uncertainText = node.data;
  return result === "hidden";
}

/**
 * Returns the text of `node` up to its last word inside the clip, or "" if no part of it is inside.
 * @param {Text} node @param {Visibility} visibility
 */
export function clipText(node, visibility) {
  const [clip, text] = [getClip(visibility), node.data];
  if (visibility.isShaped && isHiddenByShape(node, visibility)) return "";
  if (clip === UNCLIPPED) return text;
  const rects = visibility.pseudo ? [visibility.box] : [...getTextRects(node)];
  if (rects.every((rect) => containsBox(clip, rect))) return text;
  if (!rects.some((rect) => isInClip(clip, rect))) return "";
  if (visibility.pseudo) return text;
  const words = [...text.matchAll(/\S+/g)].map(({ index, 0: word }) => [index, index + word.length]);
  const isWordInClip = (/** @type {number} */ index) =>
    [...getTextRects(node, words[index][0], words[index][1])].some((rect) => isInClip(clip, rect));
  if (!isWordInClip(0) || isWordInClip(words.length - 1)) return text;
  let [low, high] = [0, words.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (isWordInClip(middle)) low = middle;
    else high = middle;
  }
  return `${text.slice(0, words[low][1])}… `;
}
