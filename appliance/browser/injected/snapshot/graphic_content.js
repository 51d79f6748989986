// Reads the text alternatives of a graphic: a canvas's fallback content and the labels in an SVG. A person
// does not see them, so they are bounded and marked.

import { isOutermostSvg } from "../dom/graphics.js";
import { getGraphicConcealment } from "../dom/legibility.js";
import { hasClickListener } from "../dom/monitor_client.js";
import { getAccessibleName } from "../dom/names.js";
import { getRole, TRANSPARENT_ROLES } from "../dom/roles.js";
import { formatStates, getElementValue, isMasked } from "../dom/states.js";
import { getChildren, getTag, getVirtualNode, normalizeWhitespace, truncateText } from "../dom/tree.js";
import { sortByRowIndex } from "../dom/virtual_grids.js";
import { getVisibility, SKIPPED_TAGS } from "../dom/visibility.js";

/** @typedef {import("./walker.js").Walker} Walker */
/** @typedef {{ node: Node, depth: number, role: string, name: string, states: string, text: string }} Item */

/** For each graphic, unless it is the snapshot's target. */
const MAX_CONTENT_BYTES = 4000;
const ITEM_OVERHEAD_BYTES = 16;
const MAX_TEXT_LENGTH = 1500;
const MAX_FALLBACK_DEPTH = 100;
const MAX_ICON_PIXELS = 48;
const MIN_DRAWING_PIXELS = 100;

/**
 * Whether the element gets a line and a ref: a canvas, or an SVG that is large, or has labels and is no icon.
 * @param {import("../dom/visibility_state.js").Visibility} visibility
 */
export function isListedGraphic(visibility) {
  const { element, box } = visibility;
  const isListed =
    element instanceof HTMLCanvasElement ||
    (isOutermostSvg(element) &&
      (Math.min(box.width, box.height) >= MIN_DRAWING_PIXELS ||
        (Math.max(box.width, box.height) > MAX_ICON_PIXELS && !generateLabels(element).next().done)));
  return isListed && visibility.isVisible && !getGraphicConcealment(visibility);
}

/** The range of a `position`. @param {DOMRect} box */
export const formatSize = ({ width, height }) => ` [size=${Math.round(width)}x${Math.round(height)}]`;

/** A shape with a click listener, or a role that snapshots know, has its own line. @param {Element} svg @returns {Generator<Item>} */
function* generateLabels(svg) {
  for (const shape of svg.querySelectorAll("[aria-label], [aria-labelledby], :has(> title)")) {
    if (!(shape instanceof SVGElement) || getRole(shape) !== "generic" || hasClickListener(shape)) continue;
    if (!getVisibility(shape)?.isVisible || svg.contains(shape.closest("[aria-hidden=true]"))) continue;
    const text = getAccessibleName(shape, "generic") || shape.querySelector(":scope > title")?.textContent;
    if (text?.trim()) yield createTextItem(getVirtualNode(shape, "label"), 0, text);
  }
}

/** @param {Node} node @param {number} depth @param {string} text @returns {Item} */
function createTextItem(node, depth, text) {
  const truncated = truncateText(normalizeWhitespace(text), MAX_TEXT_LENGTH);
  return { node, depth, role: "text", name: "", states: "", text: truncated };
}

/** @param {Element} element */
function isExcluded(element) {
  const style = getComputedStyle(element);
  return (
    element.ariaHidden === "true" ||
    style.display === "none" ||
    style.visibility !== "visible" ||
    (isMasked(style) && getTag(element) !== "input")
  );
}

/**
 * Fallback content has no boxes, so the walkers cannot read it.
 * @param {Element} parent @param {number} depth in the snapshot @param {number} domDepth
 * @returns {Generator<Item>}
 */
function* generateFallback(parent, depth, domDepth) {
  if (SKIPPED_TAGS.has(getTag(parent)) || domDepth > MAX_FALLBACK_DEPTH) return;
  for (const node of sortByRowIndex(getChildren(parent))) {
    if (node instanceof Text && node.data.trim()) yield createTextItem(node, depth, node.data);
    if (!(node instanceof Element) || isExcluded(node)) continue;
    const role = getRole(node);
    if (TRANSPARENT_ROLES.has(role)) {
      yield* generateFallback(node, depth, domDepth + 1);
      continue;
    }
    const isLeaf = !node.firstElementChild && !SKIPPED_TAGS.has(getTag(node));
    const ownText = isLeaf ? normalizeWhitespace(node.textContent) : "";
    const name = getAccessibleName(node, role, { fromContent: false });
    const text = truncateText(
      getElementValue(node, role) || (name === ownText ? "" : ownText),
      MAX_TEXT_LENGTH,
    );
    yield { node, depth, role, name, states: formatStates(node, role), text };
    if (!isLeaf) yield* generateFallback(node, depth + 1, domDepth + 1);
  }
}

/** Yields each row with its descendants, and each other item alone. @param {Element} graphic @returns {Generator<Item[]>} */
function* generateRecords(graphic) {
  /** @type {Item[]} */
  let record = [];
  for (const item of graphic instanceof HTMLCanvasElement
    ? generateFallback(graphic, 0, 0)
    : generateLabels(graphic)) {
    if (record.length && !(record[0].role === "row" && item.depth > record[0].depth)) {
      yield record;
      record = [];
    }
    record.push(item);
  }
  if (record.length) yield record;
}

/** @param {Item[]} record @param {string} query in lower case */
const containsQuery = (record, query) =>
  record.some(({ name, text }) => `${name} ${text}`.toLowerCase().includes(query));

/** @param {Element} graphic @param {string} query in lower case */
export function hasMatchingContent(graphic, query) {
  const visibility = getVisibility(graphic);
  return (
    visibility !== null &&
    isListedGraphic(visibility) &&
    generateRecords(graphic).some((record) => containsQuery(record, query))
  );
}

/**
 * Yields the records that `walker` includes. With `find`, these are the matches, their containers and the
 * column headers.
 * @param {Walker} walker @param {Element} graphic @returns {Generator<Item[]>}
 */
export function* selectRecords(walker, graphic) {
  const query = walker.scope && hasMatchingContent(graphic, walker.scope.query) ? walker.scope.query : "";
  const isContext = (/** @type {Item[]} */ [first, ...rest]) =>
    first.role === "row"
      ? rest.some((item) => item.role === "columnheader")
      : first.node instanceof Element && first.node.firstElementChild !== null;
  let remainingBytes = walker.root === graphic ? Infinity : MAX_CONTENT_BYTES;
  for (const record of generateRecords(graphic)) {
    if (query && !containsQuery(record, query) && !isContext(record)) continue;
    for (const { name, text } of record) remainingBytes -= name.length + text.length + ITEM_OVERHEAD_BYTES;
    if (remainingBytes < 0) {
      const text = "… truncated. For the rest, take a snapshot with this graphic as the target";
      yield [createTextItem(getVirtualNode(graphic, "truncated"), 0, text)];
      return;
    }
    yield record;
  }
}
