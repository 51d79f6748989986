// Finds lists that render only the items near their scroll position, and keep empty space for the others.

import { isEditorSurface } from "./editor_surfaces.js";
import { queryCached } from "./query_cache.js";
import { findTable, isEditingHost } from "./roles.js";
import { containsNode, findClosest, getChildren, getParent, getShadowRoot, getTag } from "./tree.js";
import { formatGridStates } from "./virtual_grids.js";
import { getVisibility, isViewportScroller, listScrollers } from "./visibility.js";

/** @typedef {{ element: Element, start: number, end: number }} Span The extent of an element along one axis. */
/** @typedef {{ firstItem: Element, renderedCount: number, totalCount: number }} VirtualList */
/** @typedef {typeof AXES[number]} Axis */

const AXES = /** @type {const} */ ([
  {
    start: "top",
    size: "height",
    scrollSize: "scrollHeight",
    clientSize: "clientHeight",
    offset: "scrollTop",
    overflow: "overflowY",
  },
  {
    start: "left",
    size: "width",
    scrollSize: "scrollWidth",
    clientSize: "clientWidth",
    offset: "scrollLeft",
    overflow: "overflowX",
  },
]);
/** Libraries reserve the space in a `style` attribute. */
const SPACER_DECLARATION =
  /(?:^|[;\s])(?:(?:min-)?height|padding(?:-top|-bottom)?):[^;]*?(?<![\d.])(?:\d{3,}|[\d.]+e\+\d+)(?:\.\d+)?px/;
const MIN_ITEMS = 2;
/** Less empty space than this may be padding. */
const MIN_MISSING_ITEMS = 2;
const MIN_MISSING_PX = 100;
/** A scroller with more rendered blocks than this is assumed to have all of its content. */
const MAX_SPANS = 500;
const REPLACED_TAG = /^(img|svg|canvas|video|iframe|object|embed|input|textarea|select)$/;

/** @param {Element} root @returns {VirtualList[]} */
export function listVirtualLists(root) {
  const scrollers = new Set(listScrollers());
  const page = document.scrollingElement ?? document.documentElement;
  for (const element of queryCached("[style]")) {
    if (!SPACER_DECLARATION.test(Element.prototype.getAttribute.call(element, "style") ?? "")) continue;
    scrollers.add(findClosest(element, (ancestor) => isScroller(ancestor, AXES[0])) ?? page);
  }
  return [...scrollers]
    .flatMap((scroller) => AXES.flatMap((axis) => findVirtualLists(scroller, axis, scroller === page)))
    .filter(
      ({ firstItem }) =>
        containsNode(root, firstItem) && getVisibility(firstItem)?.isVisible && !isAnnounced(firstItem),
    );
}

/** An editor marks its missing lines, and a grid has states for its rows. @param {Element} item */
function isAnnounced(item) {
  const isEditor = (/** @type {Element} */ ancestor) => isEditingHost(ancestor) || isEditorSurface(ancestor);
  const grid = findTable(item);
  return findClosest(item, isEditor) !== null || (grid !== null && /\[row/.test(formatGridStates(grid)));
}

/** @param {Element} scroller @param {Axis} axis @param {boolean} isPage @returns {VirtualList[]} */
function findVirtualLists(scroller, axis, isPage) {
  const [viewSize, scrollSize] = [scroller[axis.clientSize], scroller[axis.scrollSize]];
  if (!viewSize || scrollSize < viewSize + MIN_MISSING_PX) return [];
  const spans = listSpans(scroller, axis, viewSize);
  const viewStart = isPage ? 0 : scroller.getBoundingClientRect()[axis.start];
  const contentStart = viewStart - scroller[axis.offset];
  const groups = Map.groupBy(spans, ({ element }) => getParent(element));
  return [...groups.values()].flatMap((siblings) => {
    if (siblings.length < MIN_ITEMS) return [];
    const items = siblings.filter(
      ({ element }) => getTag(element) === getTag(siblings[siblings.length >> 1].element),
    );
    const [start, end] = [
      Math.min(...items.map((item) => item.start)),
      Math.max(...items.map((item) => item.end)),
    ];
    // A virtual list leaves no space empty inside the view, and none between its items.
    const isFilled = items.reduce((sum, item) => sum + item.end - item.start, 0) >= (end - start) / 2;
    if (items.length < MIN_ITEMS || !isFilled || end <= start) return [];
    const previousEnd = Math.max(
      contentStart,
      ...spans.map((span) => (span.start < start ? span.end : -Infinity)),
    );
    const nextStart = Math.min(
      contentStart + scrollSize,
      ...spans.map((span) => (span.end > end ? span.start : Infinity)),
    );
    const itemSize = (end - start) / items.length;
    const gaps = [
      [previousEnd, start],
      [end, nextStart],
    ].map(([gapStart, gapEnd]) => {
      const visibleSize = Math.min(gapEnd, viewStart + viewSize) - Math.max(gapStart, viewStart);
      return visibleSize > itemSize ? 0 : Math.max(gapEnd - gapStart, 0);
    });
    const missingSize = gaps[0] + gaps[1];
    if (missingSize < Math.max(MIN_MISSING_ITEMS * itemSize, isPage ? viewSize : MIN_MISSING_PX)) return [];
    const firstItem = (items.find((item) => item.start === start) ?? items[0]).element;
    return [
      {
        firstItem,
        renderedCount: items.length,
        totalCount: items.length + Math.round(missingSize / itemSize),
      },
    ];
  });
}

/** Lists the blocks with content, looking into those that are larger than the view. @param {Element} scroller @param {Axis} axis @param {number} viewSize */
function listSpans(scroller, axis, viewSize) {
  /** @type {Span[]} */
  const spans = [];
  const parents = [scroller];
  for (const parent of parents) {
    if (spans.length + parents.length + parent.childElementCount > MAX_SPANS) return [];
    const children = getChildren(parent).filter((child) => child instanceof Element);
    for (const element of children) {
      const box = Element.prototype.getBoundingClientRect.call(element);
      const [start, size] = [box[axis.start], box[axis.size]];
      const isLarge = !size || children.length === 1 || Math.max(size, element[axis.scrollSize]) > viewSize;
      const hasOwnText = () =>
        getChildren(element).some((child) => child instanceof Text && child.data.trim());
      if (!size && !element.firstElementChild) continue;
      const isMedia = REPLACED_TAG.test(getTag(element));
      if (isLarge && !isMedia && !hasOwnText() && !isScroller(element, axis)) parents.push(element);
      else if (size && (isMedia || element.firstElementChild || getShadowRoot(element) || hasOwnText()))
        spans.push({ element, start, end: start + size });
    }
  }
  return spans;
}

/** @param {Element} element @param {Axis} axis */
const isScroller = (element, axis) =>
  element[axis.scrollSize] > element[axis.clientSize] + 1 &&
  /auto|scroll|hidden/.test(getComputedStyle(element)[axis.overflow]) &&
  !isViewportScroller(element);
