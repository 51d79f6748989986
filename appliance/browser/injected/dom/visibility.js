// Determines what a user could see at any scroll position. Invisible text is excluded from snapshots because
// it is a common vector for prompt injection.

import { clearCounterCaches } from "./counters.js";
import { clearEditorCaches, getEditorSurface } from "./editor_surfaces.js";
import { getDrawnChildren } from "./generated_text.js";
import { getRenderedElement } from "./image_maps.js";
import { getLabels } from "./names.js";
import { clearOcclusionCaches } from "./occlusion.js";
import { clearPseudoRuleCache } from "./pseudo_rules.js";
import { parseWordSet } from "./roles.js";
import { isInline } from "./text_gaps.js";
import { renderMarks } from "./text_marks.js";
import { TextReader } from "./text_reader.js";
import { getParent, getTag, matchesSelector } from "./tree.js";
import { clearGridCache } from "./virtual_grids.js";
import { applyEffects, getTextVisibility, Visibility } from "./visibility_state.js";

/** @typedef {import("./visibility_state.js").Area} Area */

/** Native controls that pages often hide and replace with a styled element. */
const RESTYLED_CONTROL_SELECTOR =
  "input:is([type=checkbox], [type=radio], [type=file], [type=range]), select";
export const SKIPPED_TAGS = parseWordSet("script style noscript template head textarea select");
/** Their content is rendered only where another element references it. */
const SVG_DEFINITION_TAGS = parseWordSet("defs symbol clipPath mask pattern marker");

export const getViewport = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

/** @returns {Visibility} */
export function getPageVisibility() {
  const root = document.documentElement;
  const box = new DOMRect(0, 0, innerWidth, innerHeight);
  const area = getScrollArea(document.scrollingElement ?? root, box, getComputedStyle(document.body ?? root));
  const visibility = new Visibility(root, null, getComputedStyle(root), "block", box);
  return Object.assign(visibility, { area, absoluteArea: area });
}

/** @param {Element} element @param {DOMRect} box @param {CSSStyleDeclaration} style @returns {Area} */
function getScrollArea(element, box, style) {
  const width = Math.max(element.scrollWidth, box.width);
  const height = Math.max(element.scrollHeight, box.height);
  const { flexDirection: flex } = style;
  const startsAtRight =
    style.direction === "rtl" || style.writingMode.endsWith("-rl") || flex === "row-reverse";
  const left = (startsAtRight ? box.right - width : box.left) - element.scrollLeft;
  const top = (flex === "column-reverse" ? box.bottom - height : box.top) - element.scrollTop;
  return { left, top, right: left + width, bottom: top + height };
}

/** @param {Area} area @param {DOMRect} box */
export const intersectsArea = (area, box) =>
  area !== null &&
  (box.width
    ? box.right > area.left && box.left < area.right
    : box.left >= area.left && box.left <= area.right + 1) &&
  (box.height ? box.bottom > area.top && box.top < area.bottom : box.top >= area.top);

/**
 * Whether a transform has scaled `element` to less than a pixel.
 * @param {Element} element @param {DOMRect} box
 */
const isScaledToZero = (element, box) =>
  (box.height < 1 || box.width < 1) &&
  element instanceof HTMLElement &&
  Math.min(element.offsetHeight, element.offsetWidth) > 4;

/**
 * Whether the element faces backwards and has `backface-visibility: hidden`.
 * @param {CSSStyleDeclaration} style @param {Visibility | null} parent
 */
function isBackfaceHidden(style, parent) {
  if (style.backfaceVisibility !== "hidden" || style.transformStyle === "preserve-3d") return false;
  const styles = [style];
  for (let ancestor = parent; ancestor?.style.transformStyle === "preserve-3d"; ancestor = ancestor.parent)
    styles.push(ancestor.style);
  if (styles.some((layerStyle) => layerStyle.rotate !== "none")) return false;
  const totalTransform = styles.reduce(
    (matrix, layerStyle) => matrix.preMultiplySelf(new DOMMatrix(layerStyle.transform)),
    new DOMMatrix(),
  );
  return totalTransform.inverse().m33 < 0;
}

/**
 * Derives the visibility of `element` from that of its parent. Returns null if the subtree is not rendered.
 * @param {Element} element @param {Visibility} parent @param {DOMRect} [box] @returns {Visibility | null}
 */
function computeVisibility(element, parent, box = element.getBoundingClientRect()) {
  const style = getComputedStyle(element);
  const { display } = style;
  if (display === "contents") return new Visibility(element, parent, style, display, parent.box);
  if (display === "none" || !element.checkVisibility()) return null;
  const visibility = new Visibility(element, parent, style, display, box);
  const { position } = style;
  visibility.position = position;
  let area = position === "absolute" ? parent.absoluteArea : parent.area;
  // A transformed ancestor is the containing block of its fixed descendants, which scroll with it.
  if (position === "fixed" && !(/** @type {HTMLElement} */ (element).offsetParent)) area = getViewport();
  // The effects and clipping of ancestors do not apply to the top layer.
  if (
    (position === "fixed" || position === "absolute") &&
    matchesSelector(element, ":modal, :popover-open")
  ) {
    Object.assign(visibility, {
      isInTopLayer: true,
      isSubtreeHidden: false,
      isShaped: false,
      opacity: 1,
      blur: 0,
    });
    if (position === "absolute") area = getPageVisibility().area;
  }
  applyEffects(visibility);
  const { isInlineBox } = visibility;
  visibility.isSubtreeHidden ||=
    (element instanceof SVGElement && SVG_DEFINITION_TAGS.has(getTag(element))) ||
    (!isInlineBox && isBackfaceHidden(style, parent)) ||
    isScaledToZero(element, box);
  let isRendered = intersectsArea(area, box);
  const overflow = isInlineBox ? "visible" : style.overflow;
  if (element instanceof HTMLIFrameElement) {
    isRendered &&= element.clientWidth > 1 && element.clientHeight > 1;
  } else if (overflow === "visible") {
    if (!box.height && display !== "inline" && /paint|strict|content/.test(style.contain)) area = null;
  } else if (display !== "inline" && !isViewportScroller(element)) {
    const { overflowX, overflowY } = style;
    isRendered &&= (box.width > 1 || overflowX === "visible") && (box.height > 1 || overflowY === "visible");
    if (!isRendered) area = null;
    else if (overflow.includes("clip"))
      area = clipArea(area, box, overflowX === "clip", overflowY === "clip");
    else if (overflowX !== "visible" && overflowY !== "visible") area = getScrollArea(element, box, style);
    visibility.hasOverflowClip = true;
    visibility.isScrollable = canScroll(element, false, style) || canScroll(element, true, style);
    if (visibility.isScrollable) scrollers.add(element);
  }
  // A cell in a column with `visibility: collapse` has no width, but its own `visibility` is unchanged.
  if (display === "table-cell" && !box.width && isInCollapsedColumn(element))
    visibility.isSubtreeHidden = true;
  visibility.area = area;
  if (position !== "static") visibility.absoluteArea = area;
  visibility.isVisible = isRendered && !visibility.isSubtreeHidden && style.visibility === "visible";
  return visibility;
}

/** @param {Element} cell has no width */
const isInCollapsedColumn = (cell) =>
  [...(cell.closest("table")?.querySelectorAll(":scope > colgroup > col") ?? [])].some(
    (column) => getComputedStyle(column).visibility === "collapse",
  );

/**
 * Content outside an `overflow: clip` box cannot be scrolled into view.
 * @param {Area} area @param {DOMRect} box @param {boolean} clipsX @param {boolean} clipsY @returns {Area}
 */
const clipArea = (area, { left, right, top, bottom }, clipsX, clipsY) =>
  area && { ...area, ...(clipsX && { left, right }), ...(clipsY && { top, bottom }) };

/**
 * Whether the overflow of `element` propagates to the viewport. That of the body does unless the root sets
 * its own.
 * @param {Element} element
 */
export const isViewportScroller = (element) =>
  element === document.documentElement ||
  (element === document.body && getComputedStyle(document.documentElement).overflow === "visible");

/** @param {Element} element @param {boolean} isHorizontal @param {CSSStyleDeclaration} style */
export const canScroll = (element, isHorizontal, style = getComputedStyle(element)) =>
  isHorizontal
    ? /auto|scroll/.test(style.overflowX) && element.scrollWidth > element.clientWidth + 1
    : /auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 1;

/** @type {Map<Element, Visibility | null>} */
const visibilityCache = new Map();
/** The text of each block-level element, before `renderMarks`. @type {Map<Element, string>} */
const blockTextCache = new Map();

/** @type {Set<Element>} */
const scrollers = new Set();

/** Returns the scrollable elements whose visibility has been computed in this call. */
export const listScrollers = () => [...scrollers];

export function clearVisibilityCache() {
  scrollers.clear();
  visibilityCache.clear();
  blockTextCache.clear();
  clearCounterCaches();
  clearGridCache();
  clearEditorCaches();
  clearOcclusionCaches();
  clearPseudoRuleCache();
}

/**
 * A caller that has the visibility of the parent and the box passes them, to save their computation.
 * @param {Element | null} element @param {Visibility | null} [parent] @param {DOMRect} [box]
 * @returns {Visibility | null}
 */
export function getVisibility(element, parent, box) {
  if (!element) return getPageVisibility();
  let visibility = visibilityCache.get(element);
  if (visibility === undefined) {
    const inherited = parent ?? getVisibility(getParent(element));
    visibility = inherited && computeVisibility(element, inherited, box);
    visibilityCache.set(element, visibility);
  }
  return visibility;
}

/** Whether `element`, or the styled element that replaces it, is visible. @param {Element} element */
export function isVisible(
  element,
  visibility = getVisibility(element),
  parent = getVisibility(getParent(element)),
) {
  if (element instanceof HTMLAreaElement)
    return getVisibility(getRenderedElement(element))?.isVisible ?? false;
  const surface = getEditorSurface(element);
  if (surface) return getVisibility(surface)?.isVisible ?? false;
  if (visibility?.isVisible) return true;
  if (!parent || !matchesSelector(element, RESTYLED_CONTROL_SELECTOR) || element.ariaHidden === "true")
    return false;
  if (getTag(element) !== "select" && getLabels(element).some((label) => getVisibility(label)?.isVisible))
    return true;
  if (findSliderThumb(element)) return true;
  return (
    parent.isVisible &&
    visibility !== null &&
    visibility.box.width > 1 &&
    visibility.style.visibility === "visible"
  );
}

/**
 * Returns the visible element that contains a range input which is rendered only for screen readers.
 * @param {Element} element
 */
export function findSliderThumb(element) {
  let hidden = matchesSelector(element, "input[type=range]") ? getVisibility(element) : null;
  if (hidden?.style.visibility !== "visible") return null;
  if (hidden.parent && !hidden.parent.isVisible) hidden = hidden.parent;
  const { box, parent } = hidden;
  const isDrawn = parent?.isVisible && parent.box.width > 1 && parent.box.height > 1;
  return isDrawn && box.width <= 1 && box.height <= 1 ? parent.element : null;
}

/** Returns the text of `element` as a snapshot shows it. @param {Element} element */
export const getVisibleText = (element) => renderMarks(readElement(element, new TextReader(getVisibility)));

/** @param {Element} element @param {TextReader} reader @returns {string} */
function readElement(element, reader) {
  const visibility = SKIPPED_TAGS.has(getTag(element)) ? null : getVisibility(element);
  if (!visibility) return "";
  const readChild = (/** @type {Node} */ child) => {
    if (child instanceof Element) return readElement(child, reader);
    return child instanceof Text ? reader.readText(child, getTextVisibility(child, visibility)) : "";
  };
  const readChildren = () =>
    reader.arrangeChildren(getDrawnChildren(element), visibility).map(readChild).join("");
  if (isInline(visibility) && getTag(element) !== "br") return readChildren();
  reader.endRun();
  const text = blockTextCache.get(element) ?? ` ${readChildren()} `;
  blockTextCache.set(element, text);
  reader.endRun();
  return text;
}

/** Whether neither `option` nor its group has `display: none`. @param {HTMLOptionElement} option */
export const isOptionDisplayed = (option) =>
  [option, option.closest("optgroup")].every((part) => !part || getComputedStyle(part).display !== "none");
