// Sorts the children of an element into the order in which CSS draws them.

import { isReversedByOverride, RTL_LETTER } from "./bidi_overrides.js";
import { getTextRects } from "./geometry.js";
import { getFlatText, getVirtualKey } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** One box of a container: an element, a pseudo-element, or adjacent text nodes, which have no `style`. */
/** @typedef {{ nodes: Node[], style: CSSStyleDeclaration | null, box?: DOMRect }} Item */

/** Above this, a snapshot may stop at a limit long before it needs the visibility of each child. */
const MAX_PREFETCHED_CHILDREN = 200;

/**
 * @param {Node[]} children @param {Visibility} visibility of their parent
 * @param {import("./occlusion.js").VisibilityGetter | null} [getVisibility] pass it if the caller needs each child's visibility anyway
 * @returns {Node[]}
 */
export function sortAsDrawn(children, visibility, getVisibility) {
  if (children.length < 2) return children;
  if (
    !visibility.isInlineBox &&
    visibility.element.getAttribute("role") === "row" &&
    hasPositionedCells(visibility.element)
  )
    return sortByInlineStart(listItems(children, visibility), visibility).flatMap(({ nodes }) => nodes);
  let container = visibility;
  while (container.display === "contents" && container.parent) container = container.parent;
  const { display } = container;
  const isFlex = display.endsWith("flex");
  if (isFlex || display.endsWith("grid")) {
    const items = listItems(children, visibility);
    if (items.length < 2) return children;
    return replaceItems(children, items, isFlex ? sortFlexItems : sortGridItems, container);
  }
  if (display.startsWith("table") && display !== "table-cell") return children;
  if (isReversedByOverride(visibility)) return reverseInlineRuns(children);
  const last = children.findLast((child) => !isBlank(child));
  const getter = children.length > MAX_PREFETCHED_CHILDREN ? null : getVisibility;
  const hasFloat = children.some(
    (child) => child !== last && child instanceof Element && isFloat(child, getter),
  );
  return hasFloat ? replaceItems(children, listItems(children, visibility), sortFloats, container) : children;
}

/** @param {Element} element @param {import("./occlusion.js").VisibilityGetter | null} [getVisibility] */
function isFloat(element, getVisibility) {
  if (!getVisibility) return getComputedStyle(element).float !== "none";
  const visibility = getVisibility(element);
  return visibility !== null && visibility.display !== "inline" && visibility.style.float !== "none";
}

/** @param {Element} row */
const hasPositionedCells = (row) =>
  row.childElementCount > 1 &&
  [...row.children].every((cell) => getComputedStyle(cell).position === "absolute");

/** @param {Item[]} items @param {Visibility} container */
function sortByInlineStart(items, container) {
  const isRtl = container.style.direction === "rtl";
  const getStart = (/** @type {Item} */ item) => (isRtl ? -getBox(item).right : getBox(item).left);
  return items.toSorted((first, second) => getStart(first) - getStart(second));
}

/** @param {Node} node */
const isBlank = (node) => !(node instanceof Element || (node instanceof Text && node.data.trim()));

/** Whitespace belongs to the preceding item. @param {Node[]} children @param {Visibility} parent */
function listItems(children, parent) {
  /** @type {Item[]} */
  const items = [];
  for (const node of children) {
    const last = items.at(-1);
    const pseudo = node instanceof Element ? undefined : getVirtualKey(node);
    if (node instanceof Element) items.push({ nodes: [node], style: getComputedStyle(node) });
    else if (pseudo) items.push({ nodes: [node], style: getComputedStyle(parent.element, pseudo) });
    else if (last && (!last.style || isBlank(node))) last.nodes.push(node);
    else if (!isBlank(node)) items.push({ nodes: [node], style: null });
  }
  return items;
}

/**
 * Applies `sortItems`. An item that is out of flow or not displayed keeps its index.
 * @param {Node[]} children @param {Item[]} items
 * @param {(items: Item[], container: Visibility) => Item[]} sortItems @param {Visibility} container
 */
function replaceItems(children, items, sortItems, container) {
  const allSorted = sortItems(items, container);
  if (allSorted.every((item, index) => item === items[index])) return children;
  const inFlow = new Set(items.filter(isInFlow));
  const sorted = allSorted.filter((item) => inFlow.has(item)).values();
  const leadingNodes = children.slice(0, children.indexOf(items[0].nodes[0]));
  return leadingNodes.concat(
    items.flatMap((item) => ((inFlow.has(item) && sorted.next().value) || item).nodes),
  );
}

/** @param {Item} item */
const isInFlow = ({ style }) =>
  !style || (style.display !== "none" && !/absolute|fixed/.test(style.position));

/** The box is empty for generated text, and for text on several lines. @param {Item} item */
function getBox(item) {
  const [node] = item.nodes;
  const rects = item.box || !(node instanceof Text) ? [] : getTextRects(node);
  item.box ??=
    node instanceof Element ? node.getBoundingClientRect() : rects.length === 1 ? rects[0] : new DOMRect();
  return item.box;
}

/** @param {Item[]} items */
function sortByOrderProperty(items) {
  const orders = items.map(({ style }) => Number(style?.order ?? 0));
  if (!orders.some(Boolean)) return items;
  return [...items.keys()]
    .sort((first, second) => orders[first] - orders[second])
    .map((index) => items[index]);
}

/** @param {Item[]} items @param {Visibility} container */
function sortFlexItems(items, { element, style, parent }) {
  const ordered = sortByOrderProperty(items);
  const { flexFlow } = style;
  const isColumn = flexFlow.startsWith("column");
  // In a left-to-right page, `direction: rtl` on left-to-right content only reverses the row.
  const isMirrored =
    !isColumn &&
    style.direction === "rtl" &&
    parent?.style.direction === "ltr" &&
    !RTL_LETTER.test(getFlatText(element));
  const reversesItems = /^(row|column)-reverse/.test(flexFlow) !== isMirrored;
  const reversesLines = flexFlow.includes("wrap-reverse");
  if (!reversesItems && !reversesLines) return ordered;
  const lines = style.flexWrap === "nowrap" ? [ordered] : splitFlexLines(ordered, isColumn);
  return (reversesLines ? lines.toReversed() : lines).flatMap((line) =>
    reversesItems ? line.toReversed() : line,
  );
}

/** A line ends before an item that is outside its extent on the cross axis. @param {Item[]} items @param {boolean} isColumn */
function splitFlexLines(items, isColumn) {
  /** @type {Item[][]} */
  const lines = [[]];
  let [lineStart, lineEnd] = [Infinity, -Infinity];
  for (const item of items) {
    const { left, right, top, bottom } = getBox(item);
    const [start, end] = isColumn ? [left, right] : [top, bottom];
    if (end > start && isInFlow(item)) {
      const isNewLine = lineEnd > lineStart && (start >= lineEnd - 1 || end <= lineStart + 1);
      if (isNewLine) lines.push([]);
      [lineStart, lineEnd] = isNewLine ? [start, end] : [Math.min(start, lineStart), Math.max(end, lineEnd)];
    }
    lines.at(-1)?.push(item);
  }
  return lines;
}

/** Explicit placement is followed within a row. Across rows, the source order keeps a label with its value. @param {Item[]} items @param {Visibility} container */
function sortGridItems(items, container) {
  const ordered = sortByOrderProperty(items);
  const isPlaced = ordered.some(({ style }) => style && style.gridColumnStart !== "auto");
  return isPlaced ? sortWithinLines(ordered, container, () => true) : ordered;
}

/** @param {Item[]} items @param {Visibility} container */
const sortFloats = (items, container) =>
  sortWithinLines(items, container, ({ style }) => style !== null && style.float !== "none");

/**
 * Sorts each run of consecutive items that are side by side, in the inline direction of `container`.
 * @param {Item[]} items @param {Visibility} container @param {(item: Item) => boolean} canStartLine
 */
function sortWithinLines(items, container, canStartLine) {
  /** @type {Item[][]} */
  const lines = [];
  /** @type {Item | null} */
  let first = null;
  /** @type {Item[]} */
  let line = [];
  for (const item of items) {
    if (!isInFlow(item)) lines.push([item]);
    else if (first && isEmptyElement(item)) {
      // It has no position of its own, so it stays after the preceding item.
      item.box = getBox(line[line.length - 1]);
      line.push(item);
    } else if (first && areSideBySide(getBox(first), getBox(item))) line.push(item);
    else {
      [first, line] = [canStartLine(item) ? item : null, [item]];
      lines.push(line);
    }
  }
  return lines.flatMap((members) => (members.length > 1 ? sortByInlineStart(members, container) : members));
}

/** @param {Item} item */
const isEmptyElement = (item) =>
  item.nodes[0] instanceof Element && !(getBox(item).width && getBox(item).height);

/** Whether each box contains the vertical center of the other. @param {DOMRect} first @param {DOMRect} second */
const areSideBySide = (first, second) =>
  Math.abs(first.top + first.bottom - second.top - second.bottom) < Math.min(first.height, second.height);

/** Reverses the nodes between line breaks and blocks. @param {Node[]} children */
function reverseInlineRuns(children) {
  /** @type {Node[][]} */
  const runs = [[]];
  for (const child of children) {
    const endsRun =
      child instanceof Element
        ? child instanceof HTMLBRElement || !/^(inline|contents|none)/.test(getComputedStyle(child).display)
        : getVirtualKey(child) === "::marker";
    if (endsRun) runs.push([child], []);
    else runs.at(-1)?.push(child);
  }
  return runs.flatMap((run) => run.reverse());
}
