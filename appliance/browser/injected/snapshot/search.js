// Selects the nodes for a snapshot's `find` option: each match, with its row or section.

import { getDrawnName } from "../dom/drawn_names.js";
import { findHiddenInput } from "../dom/editor_surfaces.js";
import { getVisibleValue, readEditorText } from "../dom/editor_text.js";
import { queryAll } from "../dom/queries.js";
import { FRAME_SELECTOR, findTable, getRole, isEditingHost } from "../dom/roles.js";
import { getHeadingLevel } from "../dom/states.js";
import {
  findClosest,
  findClosestBySelector,
  getChildren,
  getNextSibling,
  getParent,
  getTag,
  listRoots,
  matchesSelector,
  normalizeWhitespace,
  sliceText,
} from "../dom/tree.js";
import { isVisible } from "../dom/visibility.js";
import { hasMatchingContent } from "./graphic_content.js";
import { getCachedText } from "./row_values.js";
import { getRowElement, HEADING_SELECTOR } from "./rows.js";
import { buildPrefilter, findByText } from "./text_search.js";

const NAMED_SELECTOR =
  "input, select, textarea, img[alt], [aria-label], [title], button:has(svg), a:has(svg)";
const MAX_ROW_TEXT = 1500;
const MAX_BLOCK_TEXT = 4000;
const EXCERPT_RADIUS = 200;
const MAX_LINE_SIBLINGS = 4;
const MAX_HEADER_ROWS = 4;

/** @param {string} text @returns {import("./walker.js").SearchScope} */
export function buildSearchScope(text) {
  const query = normalizeWhitespace(text).toLowerCase();
  const searchRoots = listRoots();
  const mayContainQuery = buildPrefilter(query);
  const matchesQuery = (/** @type {Element} */ element, role = getRole(element)) =>
    `${getDrawnName(element, role)} ${normalizeWhitespace(getVisibleValue(element, role))}`
      .toLowerCase()
      .includes(query) && isVisible(element);
  /** @type {Element[]} */
  const concealed = [];
  const textMatches = findByText(searchRoots, query, concealed).filter(([, distance]) => distance < Infinity);
  const matches = [
    ...textMatches.map(([element]) => element),
    ...queryAll(NAMED_SELECTOR, searchRoots).filter(
      (element) => mayMatch(element, mayContainQuery) && matchesQuery(element),
    ),
  ];
  const findHeading = createHeadingFinder();
  /** @type {Set<Node>} */
  const selected = new Set([
    ...matches.flatMap((match) => listContextNodes(match, findHeading, query)),
    ...queryAll(FRAME_SELECTOR, searchRoots),
    ...queryAll("canvas, svg", searchRoots).filter((graphic) => hasMatchingContent(graphic, query)),
  ]);
  /** @type {Set<Node>} */
  const ancestors = new Set();
  for (const node of selected)
    findClosest(getParent(node), (ancestor) => ancestors.has(ancestor) || !ancestors.add(ancestor));
  return {
    selected,
    ancestors,
    query,
    excerpt: (textRun) => excerptMatches(textRun, query),
    // The walk counts those in the selected nodes.
    concealed: concealed.filter((element) => !findClosest(element, (ancestor) => selected.has(ancestor))),
  };
}

/**
 * A fast filter: name computation is slow, and a long page has thousands of plain links with a title.
 * @param {Element} element @param {(text: string) => boolean} mayContainQuery
 */
function mayMatch(element, mayContainQuery) {
  const isPlainLink =
    matchesSelector(element, "a:not([role], [aria-label], [aria-labelledby])") &&
    !element.querySelector(`${NAMED_SELECTOR}, svg, [aria-labelledby]`);
  const text = isPlainLink && element.textContent;
  return !text || mayContainQuery(`${text} ${element.getAttribute("title")}`);
}

/** @param {Element} match @param {ReturnType<typeof createHeadingFinder>} findHeading @param {string} query @returns {Node[]} */
function listContextNodes(match, findHeading, query) {
  const editor = findClosest(match, isEditingHost) ?? findHiddenInput(match);
  // A short editor is shown whole, with its ref and its indentation.
  const isShort = (/** @type {Element} */ field) =>
    (isEditingHost(field) && field.contains(match) ? getCachedText(field) : readEditorText(field)).length <
    MAX_ROW_TEXT;
  if (editor && editor !== match && isShort(editor)) return listContextNodes(editor, findHeading, query);
  const heading = findClosestBySelector(match, HEADING_SELECTOR);
  if (heading) return listSectionNodes(heading);
  const term = findClosestBySelector(match, "dt");
  if (term) return collectSiblings(term, (next, last) => getTag(next) === "dt" && getTag(last) !== "dt");
  const row = findClosestBySelector(match, "tr, [role=row]") ?? getRowElement(match);
  const isWithinRowLimit = (/** @type {Element} */ container) =>
    getCachedText(container).length < MAX_ROW_TEXT;
  const block =
    findClosest(match, (ancestor) => !/^(inline|contents|math)/.test(getComputedStyle(ancestor).display)) ??
    match;
  if (
    !(row && isWithinRowLimit(row)) &&
    getCachedText(block).length > MAX_BLOCK_TEXT &&
    block.firstElementChild
  ) {
    const matchesQuery = (/** @type {Node} */ node) =>
      normalizeWhitespace(node.textContent ?? "")
        .toLowerCase()
        .includes(query);
    const matchingNodes = match === block ? getChildren(block).filter(matchesQuery) : [match];
    if (matchingNodes.length)
      return [...matchingNodes.flatMap(listLineNodes), findHeading(match)].filter((node) => !!node);
  }
  const contextElement =
    row && isWithinRowLimit(row)
      ? row
      : isWithinRowLimit(block) || !block.querySelector("p, div, li, tr")
        ? block
        : match;
  return [contextElement, ...listHeaderRows(contextElement), findHeading(contextElement)].filter(
    (node) => !!node,
  );
}

/** Returns the leading rows of column headers in the table of `row`, or none if it is no row. @param {Element} row */
function listHeaderRows(row) {
  const table = matchesSelector(row, "tr, [role=row]") ? findTable(row) : null;
  const headerRows = [];
  let next = table instanceof HTMLTableElement ? table.rows[0] : table?.querySelector("[role=row]");
  for (; next && headerRows.length < MAX_HEADER_ROWS; next = next.nextElementSibling) {
    const headers = [...next.querySelectorAll("th, [role=columnheader]")];
    if (!headers.some((header) => !headerRows.length || getRole(header) === "columnheader")) break;
    headerRows.push(next);
  }
  return headerRows;
}

/**
 * Returns `node` and its inline siblings up to a line break, for a block that exceeds the limit.
 * @param {Node} node
 */
function listLineNodes(node) {
  const nodes = [node];
  for (const side of /** @type {const} */ (["previousSibling", "nextSibling"])) {
    for (
      let sibling = node[side], count = 0;
      sibling && count < MAX_LINE_SIBLINGS;
      sibling = sibling[side], count++
    ) {
      if (sibling instanceof Element && !getComputedStyle(sibling).display.startsWith("inline")) break;
      nodes.push(sibling);
      if (sibling instanceof HTMLBRElement) break;
    }
  }
  return nodes;
}

/**
 * Returns `heading` and the following nodes, up to the next heading of the same or a higher rank.
 * @param {Element} heading
 */
function listSectionNodes(heading) {
  const level = getHeadingLevel(heading);
  const getTextLength = (/** @type {Element} */ element) =>
    normalizeWhitespace(getCachedText(element).slice(0, MAX_ROW_TEXT)).length;
  let first = heading;
  // A heading is often wrapped together with a link such as "edit".
  for (
    let ancestor = getParent(first);
    ancestor && ancestor !== document.body;
    ancestor = getParent(ancestor)
  ) {
    if (getTextLength(ancestor) > getTextLength(heading) + 12 || ancestor.querySelector("p, input, table"))
      break;
    first = ancestor;
  }
  const endsSection = (/** @type {Element} */ other) => getHeadingLevel(other) <= level;
  return collectSiblings(first, (next) =>
    matchesSelector(next, HEADING_SELECTOR)
      ? endsSection(next)
      : [...next.querySelectorAll(HEADING_SELECTOR)].some(endsSection),
  );
}

/**
 * Returns `first` and its following siblings, up to a boundary.
 * @param {Element} first @param {(next: Element, last: Element) => boolean} isBoundary
 */
function collectSiblings(first, isBoundary) {
  /** @type {Node[]} */
  const nodes = [first];
  let last = first;
  for (let node = getNextSibling(first); node; node = getNextSibling(node)) {
    if (node instanceof Element) {
      if (isBoundary(node, last)) break;
      last = node;
    }
    nodes.push(node);
  }
  return nodes;
}

/** Returns a memoized function that finds the last heading before an element. */
function createHeadingFinder() {
  /** @type {Map<Node, Node | null>} */
  const cached = new Map();
  const walker = document.createTreeWalker(document, NodeFilter.SHOW_ELEMENT);
  return (/** @type {Element} */ element) => {
    /** @type {Node[]} */
    const visited = [element];
    walker.currentNode = element;
    let node = walker.previousNode();
    const isHeading = () => node instanceof Element && matchesSelector(node, HEADING_SELECTOR);
    for (; node && !isHeading() && !cached.has(node); node = walker.previousNode()) visited.push(node);
    const heading = node && !isHeading() ? (cached.get(node) ?? null) : node;
    for (const visitedNode of visited) cached.set(visitedNode, heading);
    return heading;
  };
}

/**
 * Shortens a `text` longer than `MAX_BLOCK_TEXT` to the context of each match.
 * @param {string} text @param {string} query
 */
function excerptMatches(text, query) {
  if (text.length < MAX_BLOCK_TEXT) return text;
  const parts = [];
  let end = 0;
  for (const { index } of text.matchAll(new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi"))) {
    const start = Math.max(end, index - EXCERPT_RADIUS);
    parts.push(start > end ? " … " : "", sliceText(text, start, index + query.length + EXCERPT_RADIUS));
    end = index + query.length + EXCERPT_RADIUS;
  }
  return parts.length ? parts.join("") + (end < text.length ? " …" : "") : text;
}
