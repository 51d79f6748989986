// Detects text that opaque elements cover at every scroll position. It compares boxes and paint order, because
// a hit test works only in the viewport and ignores `pointer-events: none`.

import { clipRects, getClip, getContainer, intersectEdges, UNCLIPPED } from "./clipping.js";
import { isOpaqueColor } from "./contrast.js";
import { getCoverAlpha, MEDIA_TAG } from "./cover_paint.js";
import { findDisplacedElements, recordShadowRoot } from "./displaced_elements.js";
import { BandIndex, containsBox, getTextRects } from "./geometry.js";
import { isPaintedAbove } from "./paint_order.js";
import { parseWordSet } from "./roles.js";
import { classifyRects } from "./text_samples.js";
import {
  containsNode,
  findClosestBySelector,
  getChildren,
  getFirstChild,
  getShadowRoot,
  getTag,
  matchesSelector,
} from "./tree.js";
import { getPseudoVisibility } from "./visibility_state.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./geometry.js").Edges} Edges */
/** @typedef {(element: Element) => Visibility | null} VisibilityGetter */

/**
 * The number of elements that are searched for covers, breadth first, from the root and from each ancestor of
 * a text. A cover that is farther away is in a displaced element, which is searched too.
 */
const ROOT_SCAN_SIZE = 400;
const ANCESTOR_SCAN_SIZE = 40;
const POPUP_SELECTOR = `dialog, [popover], [role=dialog], [role=alertdialog], [role=menu], [role=listbox],
  [role=tooltip], [role=alert], [role=status], [role=banner]`;
/** With content and no `style` attribute, these are a part of a line and not a cover. */
const PHRASING_TAGS = parseWordSet("a abbr b button code em i kbd label small span strong sub sup time");
const MIN_COVER_ALPHA = 0.95;

/** @type {BandIndex<Visibility> | null} */
let covers = null;
/** @type {Set<Element>} */
const scannedElements = new Set();

export function clearOcclusionCaches() {
  covers = null;
  scannedElements.clear();
}

/**
 * Returns one of the elements that together hide all of `node`. Sets `uncertainText` if they hide a part of it, or
 * their pixels cannot be read.
 * @param {Text} node @param {Visibility} visibility @param {VisibilityGetter} getVisibility
 */
export function findCover(node, visibility, getVisibility) {
  if (!covers) {
    covers = new BandIndex();
    scanSubtree(document.documentElement, ROOT_SCAN_SIZE, getVisibility);
    scanDisplacedElements(getVisibility);
  }
  /** @type {Visibility | null} */
  let ancestor = visibility;
  for (; ancestor && !ancestor.isScanned; ancestor = ancestor.parent) {
    ancestor.isScanned = true;
    if (ancestor.position !== "static" && !ancestor.pseudo) addPseudoCovers(ancestor);
    if (ancestor.element.firstElementChild || getShadowRoot(ancestor.element))
      scanSubtree(ancestor.element, ANCESTOR_SCAN_SIZE, getVisibility);
  }
  if (!covers.bands.size) return undefined;
  const { box, element } = visibility;
  /** @type {DOMRect[] | undefined} */
  let rects;
  /** @type {{ cover: Visibility, edges: Edges }[]} */
  const overlapping = [];
  const addIfOverlapping = (/** @type {Visibility} */ cover) => {
    // Generated text has no rect of its own to compare with the other content of its element.
    if (visibility.pseudo && containsNode(element, cover.element)) return false;
    if (cover === visibility || !isPaintedAbove(cover, visibility)) return false;
    if (overlapping.some((entry) => entry.cover === cover)) return false;
    rects ??= visibility.pseudo ? [box] : [...getTextRects(node)];
    const edges = getCoverEdges(cover, element);
    if (rects.some((rect) => isOverlapping(edges, rect)) && isPermanent(cover, visibility))
      overlapping.push({ cover, edges });
    return false;
  };
  // The text of a tall element may be far from the element's top.
  if (box.height > 100 && !visibility.pseudo) rects = [...getTextRects(node)];
  for (const rect of rects ?? [box]) covers.findItem(rect, addIfOverlapping);
  if (!overlapping.length || !rects) return undefined;
  const containsCover = (/** @type {Visibility} */ container) =>
    overlapping.some(({ cover }) => containsNode(container.element, cover.element));
  const result = classifyRects(clipRects(rects, visibility, containsCover), (point) => {
    const alphas = overlapping.map(({ cover, edges }) => getAlphaAt(cover, edges, point));
    if (alphas.some((alpha) => alpha >= MIN_COVER_ALPHA)) return 1;
    return alphas.some(Number.isNaN) ? Number.NaN : 0;
  });
  if (result === "uncertain") visibility.uncertainText = node.data;
  if (result !== "hidden") return undefined;
  return (overlapping.find(({ cover }) => cover.position === "fixed") ?? overlapping[0]).cover;
}

/** @param {Edges} first @param {Edges} second */
function isOverlapping(first, second) {
  const { left, top, right, bottom } = intersectEdges(first, second);
  return left < right && top < bottom;
}

/** @param {Visibility} cover @param {Edges} edges @param {import("./local_space.js").Point} point */
function getAlphaAt(cover, edges, { x, y }) {
  if (!containsBox(edges, { left: x, top: y, right: x, bottom: y })) return 0;
  // A text outside the viewport can be scrolled under any part of a full-screen cover.
  const isOffscreen = edges === UNCLIPPED && (x < 0 || y < 0 || x > cover.box.right || y > cover.box.bottom);
  return getCoverAlpha(cover)(isOffscreen ? { x: innerWidth / 2, y: innerHeight / 2 } : { x, y });
}

/** @param {VisibilityGetter} getVisibility */
function scanDisplacedElements(getVisibility) {
  for (const [element, isPseudoHost] of findDisplacedElements()) {
    if (element instanceof SVGElement || !Element.prototype.checkVisibility.call(element)) continue;
    addIfPainted(element, getVisibility);
    if (element.firstElementChild || getShadowRoot(element))
      scanSubtree(element, ANCESTOR_SCAN_SIZE, getVisibility);
    const host = isPseudoHost ? getVisibility(element) : null;
    if (host && host.position !== "static") addPseudoCovers(host);
  }
}

/** @param {Element} element @param {VisibilityGetter} getVisibility */
function addIfPainted(element, getVisibility) {
  const tag = getTag(element);
  if (tag === "body" || tag === "html") return;
  const style = getComputedStyle(element);
  if (!MEDIA_TAG.test(tag) && !isOpaqueColor(style.backgroundColor) && style.backgroundImage === "none")
    return;
  const cover = getVisibility(element);
  if (cover?.isVisible && cover.display !== "contents")
    covers?.addItem(isFullScreen(cover) ? UNCLIPPED : cover.box, cover);
}

/** @param {Visibility} host is the containing block of its absolutely positioned pseudo-elements */
function addPseudoCovers(host) {
  for (const pseudo of ["::before", "::after"]) {
    const style = getComputedStyle(host.element, pseudo);
    if (style.content === "none" || style.position !== "absolute" || style.display === "none") continue;
    const isTransformed = [style.transform, style.scale, style.translate].some((value) => value !== "none");
    if (isTransformed || !isOpaqueColor(style.backgroundColor) || host.isScrollable) continue;
    const cover = getPseudoVisibility(host, pseudo);
    const [left, top, width, height, marginLeft, marginTop] = "left top width height margin-left margin-top"
      .split(" ")
      .map((property) => Number.parseFloat(style.getPropertyValue(property)));
    const [clientLeft, clientTop] = [host.element.clientLeft, host.element.clientTop];
    const [x, y] = [
      host.box.left + clientLeft + left + marginLeft,
      host.box.top + clientTop + top + marginTop,
    ];
    cover.box = new DOMRect(x, y, width, height);
    if (cover.isVisible && cover.box.bottom > y) covers?.addItem(cover.box, cover);
  }
}

/** @param {Element} root @param {number} maxCount @param {VisibilityGetter} getVisibility */
function scanSubtree(root, maxCount, getVisibility) {
  const queue = [root];
  for (const parent of queue) {
    // An expanded element's subtree is searched further only from a text inside it.
    if (scannedElements.has(parent)) continue;
    if (queue.length > maxCount) return;
    scannedElements.add(parent);
    if (getShadowRoot(parent)) recordShadowRoot();
    for (const child of listCandidates(parent)) {
      const tag = getTag(child);
      if (PHRASING_TAGS.has(tag) && getFirstChild(child) && !child.hasAttribute("style")) continue;
      addIfPainted(child, getVisibility);
      if (tag !== "svg" && tag !== "head" && tag !== "select") queue.push(child);
    }
  }
}

/** A fixed element that fills the viewport covers the page at every scroll position. @param {Visibility} cover */
function isFullScreen({ position, box }) {
  return (
    position === "fixed" &&
    containsBox(box, { left: 0, top: 0, right: document.documentElement.clientWidth, bottom: innerHeight })
  );
}

/** The parts of a table do not overlap, so they are not candidates. @param {Element} parent */
function listCandidates(parent) {
  if (/^(table|thead|tbody|tfoot|tr)$/.test(getTag(parent))) return [];
  const children = getChildren(parent).filter((child) => child instanceof Element);
  if (children.length > ROOT_SCAN_SIZE) children.splice(ROOT_SCAN_SIZE / 2, children.length - ROOT_SCAN_SIZE);
  return children;
}

/** The region outside which `cover` hides nothing. @param {Visibility} cover @param {Element} textParent @returns {Edges} */
function getCoverEdges(cover, textParent) {
  if (isFullScreen(cover)) return UNCLIPPED;
  const { box } = cover;
  let edges = intersectEdges(box, getClip(cover.position === "fixed" ? cover : (cover.parent ?? cover)));
  // `getClip` includes what scrolling reveals, but a scroller paints nothing outside its own box.
  for (let outer = getContainer(cover); outer; outer = getContainer(outer))
    if (outer.hasOverflowClip && !containsNode(outer.element, textParent))
      edges = intersectEdges(edges, outer.box);
  // The bounding box of a wrapped inline includes the other text on its lines.
  return cover.display === "inline" && cover.element.getClientRects().length > 1 ? new DOMRect() : edges;
}

/** False if scrolling, or dismissing a popup, uncovers the text. @param {Visibility} cover @param {Visibility} text */
function isPermanent(cover, text) {
  const { element, box } = cover;
  const popup = findClosestBySelector(element, POPUP_SELECTOR);
  if ((popup && !popup.contains(text.element)) || element.querySelector(POPUP_SELECTOR)) return false;
  const [coverLayer, textLayer] = [cover, text].map((start) =>
    findAncestor(start, ({ position, isScrollable }) => isScrollable || /fixed|sticky/.test(position)),
  );
  if (coverLayer?.element !== textLayer?.element) {
    if (coverLayer?.position === "fixed") return isFullScreen(coverLayer) && containsBox(box, coverLayer.box);
    // Scrolling moves a text only within its container.
    const isContainerCovered =
      textLayer?.isScrollable && !element.contains(text.element) && containsBox(box, textLayer.box);
    if (!isContainerCovered) return false;
  }
  return !isDropdown(cover, text);
}

/** A popup without a role has content and an outline, unlike a stack of slides. @param {Visibility} cover @param {Visibility} text */
function isDropdown(cover, text) {
  const findOwnLayer = (/** @type {Visibility} */ start, /** @type {Visibility} */ other) =>
    findAncestor(
      start,
      ({ position, element }) => position === "absolute" && !element.contains(other.element),
    );
  const layer = findOwnLayer(cover, text);
  if (!layer?.element.textContent.trim() || findOwnLayer(text, cover)) return false;
  const hasOutline = (/** @type {Visibility} */ { style }) =>
    style.boxShadow !== "none" || Number.parseFloat(style.borderBottomWidth) > 0;
  const outlined = findAncestor(cover, (ancestor) => ancestor === layer || hasOutline(ancestor));
  return hasOutline(outlined ?? layer) || matchesSelector(layer.element, "ul, :has(li)");
}

/** @param {Visibility} start @param {(visibility: Visibility) => boolean} predicate @returns {Visibility | null} */
const findAncestor = (start, predicate) =>
  predicate(start) ? start : start.parent && findAncestor(start.parent, predicate);
