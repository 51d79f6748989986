// Finds the row that contains an element, from the document's structure alone. Class names play no part.

import { getEditorSurface } from "../dom/editor_surfaces.js";
import { getLabels } from "../dom/names.js";
import {
  containsNode,
  findClosestBySelector,
  getChildren,
  getFlatText,
  getParent,
  getTag,
  matchesSelector,
  queryDescendants,
} from "../dom/tree.js";
import {
  clearValueCaches,
  getCachedText,
  isOversized,
  isTextOnly,
  readValues,
  VALUE_KIND,
} from "./row_values.js";

export const ROW_SELECTOR =
  "tr, li, article, [role=row], [role=listitem], [role=article], [role=treeitem], [role=option]";
/** A list of one row neither is nor contains one of these. */
const PAGE_SECTION_SELECTOR = `form, fieldset, dialog, header, footer, nav, main, table, h1, [role=dialog],
  [role=alertdialog], [role=toolbar], [role=search], [role=form]`;
export const HEADING_SELECTOR = "h1, h2, h3, h4, h5, h6, [role=heading]";
const BUTTON_SELECTOR = "button, [role=button], input:is([type=button], [type=submit])";
const BAR_SELECTOR = "nav, [role=navigation], [role=toolbar], [role=menubar], [role=tablist], [role=banner]";
const MAX_ROW_VIEWPORT_FRACTION = 0.5;
const MAX_ANCESTORS = 12;
const MAX_SIBLINGS = 12;
const MAX_PEER_CANDIDATES = 12;
const MAX_SHADOW_ELEMENTS = 100;
const MAX_INFERRED_ROW_TEXT = 1000;
const SIDES = /** @type {const} */ (["previousElementSibling", "nextElementSibling"]);

/**
 * A `container` row is its anchor. So is an `inferred` row, which only its shape marks as a row.
 * A `segment` is its anchor and the siblings between that and the anchors of its peers.
 * A `pane` is the container of a button that is in no list, and only its heading identifies it.
 * @typedef {{ kind: "container" | "inferred" | "segment" | "pane", anchor: Element, isPeer: (sibling: Element) => boolean }} Row
 */

/** @type {WeakMap<Element, Row[]>} */
const rowsByAnchor = new WeakMap();
/** An element keeps its row after the peers that revealed the row are removed. @type {WeakMap<Element, Row>} */
const rowsByElement = new WeakMap();
/** By element and tag, the signatures of the controls in that element. @type {Map<Element, Map<string, string[]>>} */
const signatures = new Map();
/** @type {Map<Element, Element[][]>} */
const siblingsByAnchor = new Map();
/** @type {Map<Element, boolean>} */
const rowShapes = new Map();
/** @type {Map<Element, boolean>} */
const layouts = new Map();
/** @type {Map<Element, Row | null>} */
const currentRowsByElement = new Map();
/** @type {Map<Element, Element | null>} */
const headingsByPane = new Map();

export function clearRowCaches() {
  headingsByPane.clear();
  clearValueCaches();
  signatures.clear();
  siblingsByAnchor.clear();
  rowShapes.clear();
  layouts.clear();
  currentRowsByElement.clear();
}

/** The one `Row` object of `kind` at `anchor`. @param {Row["kind"]} kind @param {Element} anchor @param {Row["isPeer"]} [isPeer] */
export function internRow(kind, anchor, isPeer) {
  const rows = getRowsAt(anchor);
  let row = rows.find((other) => other.kind === kind);
  if (!row) {
    row = { kind, anchor, isPeer: isPeer ?? ((sibling) => getTag(sibling) === getTag(anchor)) };
    rowsByAnchor.set(anchor, [...rows, row]);
  }
  return row;
}

/** @param {Element} anchor */
const getRowsAt = (anchor) => rowsByAnchor.get(anchor) ?? [];

/** @param {Element} element @returns {Row | null} */
export function findRow(element) {
  let row = currentRowsByElement.get(element);
  if (row === undefined) {
    row = computeRow(element);
    currentRowsByElement.set(element, row);
  }
  return row;
}

/** @param {Element} element @returns {Row | null} */
function computeRow(element) {
  const surface = getEditorSurface(element);
  if (surface) return findRow(surface);
  /** The element, then its ancestors up to a row that is too large or has no values of its own. */
  const chain = [element];
  let fallback = null;
  for (
    let ancestor = getParent(element);
    ancestor && ancestor !== document.body;
    ancestor = getParent(ancestor)
  ) {
    if (chain.push(ancestor) > MAX_ANCESTORS + 1) break;
    if (!matchesSelector(ancestor, ROW_SELECTOR)) continue;
    if (isOversized(ancestor) && (fallback || getTag(ancestor) === "tr")) {
      fallback ??= ancestor;
      break;
    }
    if (addsValues(ancestor, element)) return internRow("container", ancestor);
    if (readValues(ancestor).length > readValues(element).length || matchesSelector(element, "input"))
      fallback ??= ancestor;
  }
  const cachedRow = rowsByElement.get(element);
  const isCurrent = cachedRow && containsNode(cachedRow.anchor, element);
  if (isCurrent && cachedRow.kind !== "inferred") return cachedRow;
  // A row inside `fallback` would leave out the buttons that may be its only identity.
  const candidates = fallback && !isOversized(fallback) ? chain.slice(chain.indexOf(fallback)) : chain;
  const row =
    findRowByPeers(element, candidates) ?? (isCurrent ? cachedRow : findRowByShape(element, candidates));
  if (fallback && (!row || (row.kind === "inferred" && candidates !== chain)))
    return internRow("container", fallback);
  if (row) rowsByElement.set(element, row);
  return row ?? findPane(element, chain);
}

/** The nearest ancestor of a button that has a heading before it. @param {Element} element @param {Element[]} chain */
function findPane(element, chain) {
  for (const anchor of matchesSelector(element, BUTTON_SELECTOR) ? chain.slice(1) : []) {
    const heading = getPaneHeading(anchor);
    if (!heading) continue;
    const isBefore = heading.compareDocumentPosition(element) === Node.DOCUMENT_POSITION_FOLLOWING;
    return isBefore && anchor !== document.documentElement ? internRow("pane", anchor, () => false) : null;
  }
  return null;
}

/** @param {Element} pane */
function getPaneHeading(pane) {
  if (!headingsByPane.has(pane))
    headingsByPane.set(pane, Element.prototype.querySelector.call(pane, HEADING_SELECTOR));
  return headingsByPane.get(pane) ?? null;
}

/** Whether `container` has a value, other than a button's label, that is not `element`'s. @param {Element} container @param {Element} element */
function addsValues(container, element) {
  const countValues = (/** @type {Element} */ node) =>
    readValues(node).reduce((count, value) => count + Number(value[0] !== VALUE_KIND.button), 0);
  if (container === element) return false;
  const count = countValues(container);
  // A leaf has one value at most, which saves reading it.
  return (count > 1 && isTextOnly(element)) || count > countValues(element);
}

/** The largest ancestor without a peer: a control of the same tag and label. @param {Element} element @param {Element[]} chain */
function findRowByPeers(element, chain) {
  const [tag, signature] = [getTag(element), getSignature(element)];
  /** @type {Row | null} */
  let ambiguous = null;
  for (const anchor of chain) {
    const siblings = listSameTagSiblings(anchor);
    if (!siblings.length) continue;
    const [anchorTag, isInShadow] = [getTag(anchor), anchor.getRootNode() !== element.getRootNode()];
    const isPeer = (/** @type {Element} */ sibling) =>
      getTag(sibling) === anchorTag && getSignatures(sibling, tag, isInShadow).includes(signature);
    const peers = siblings.flatMap((side) => side.find(isPeer) ?? []);
    if (!peers.length || isOversized(anchor)) continue;
    const gaps = listGaps(anchor, isPeer).filter((gap) => gap.endsAtPeer);
    const isEmpty = (/** @type {typeof gaps[0]} */ gap) =>
      gap.nodes.every((node) => !readValues(node).length);
    const hasValues = addsValues(anchor, element);
    const isContainer = hasValues ? gaps.some(isEmpty) || !gaps.length : gaps.every(isEmpty);
    const row = isContainer ? internRow("container", anchor) : internRow("segment", anchor, isPeer);
    const key = readValues(anchor).join();
    if (hasValues && peers.every((peer) => readValues(peer).join() !== key)) return row;
    // A higher ancestor may still distinguish this row from its peers.
    if (anchor !== element || !isContainer) ambiguous = row;
  }
  return ambiguous;
}

/** For a control without peers: an ancestor next to one of the same shape, or a list's only row. @param {Element} element @param {Element[]} chain */
function findRowByShape(element, chain) {
  for (const anchor of chain.slice(1)) {
    const isRow = hasRowShape(anchor);
    if (isRow && getCachedText(anchor).length > MAX_INFERRED_ROW_TEXT) break;
    if (isRow && isLayout(anchor)) break;
    if (isRow && addsValues(anchor, element)) return internRow("inferred", anchor);
    if (matchesSelector(anchor, PAGE_SECTION_SELECTOR)) break;
  }
  return null;
}

/**
 * Whether `element` is a bar or a part of an application's frame, which resembles its siblings only by chance.
 * @param {Element} element
 */
function isLayout(element) {
  let result = layouts.get(element);
  if (result === undefined) {
    const isRepeated = () =>
      SIDES.some((side) => element[side] instanceof Element && hasCommonControl(element, element[side]));
    result =
      (findClosestBySelector(element, BAR_SELECTOR) !== null ||
        queryDescendants(element, `${BAR_SELECTOR}, main, [role=main]`).length > 0 ||
        element.clientHeight > MAX_ROW_VIEWPORT_FRACTION * innerHeight ||
        getComputedStyle(element).position === "fixed") &&
      !isRepeated();
    layouts.set(element, result);
  }
  return result;
}

/** Whether both contain a button or a link with the same label. @param {Element} first @param {Element} second */
const hasCommonControl = (first, second) =>
  ["button", "a"].some((tag) =>
    getSignatures(first, tag, false).some((signature) =>
      getSignatures(second, tag, false).includes(signature),
    ),
  );

/** @param {Element} element */
const getShape = (element) =>
  [element, element.firstElementChild, element.lastElementChild]
    .map((part) => part instanceof Element && getTag(part))
    .join();

/** @param {Element} element */
function hasRowShape(element) {
  let result = rowShapes.get(element);
  if (result === undefined) {
    const siblings = SIDES.map((side) => element[side]).filter((sibling) => sibling instanceof Element);
    const isSimilar = (/** @type {Element} */ sibling) =>
      getTag(sibling) === getTag(element) &&
      (getShape(sibling) === getShape(element) || hasCommonControl(element, sibling));
    result = siblings.length ? siblings.some(isSimilar) : isOnlyRow(element);
    rowShapes.set(element, result);
  }
  return result;
}

/** @param {Element} onlyChild */
function isOnlyRow(onlyChild) {
  const parent = getParent(onlyChild);
  if (!parent || parent === document.body || matchesSelector(parent, PAGE_SECTION_SELECTOR)) return false;
  return (
    !matchesSelector(onlyChild, PAGE_SECTION_SELECTOR) && !onlyChild.querySelector(PAGE_SECTION_SELECTOR)
  );
}

/** Approximates the accessible name, which is too slow to compute for peers. "Qty 1" equals "Qty 2". @param {Element} control */
function getSignature(control) {
  const text = matchesSelector(control, "select, textarea")
    ? ""
    : getCachedText(control) || getFlatText(control, 100).trim();
  if (text) return text;
  const label = getLabels(control)[0]?.firstChild?.textContent;
  const name = control.getAttribute("aria-label") ?? label ?? control.getAttribute("placeholder") ?? "";
  return `${control.getAttribute("type")} ${name.replace(/\d+/g, "")}`;
}

/** @param {Element} container @param {string} tag @param {boolean} isInShadow @returns {string[]} */
function getSignatures(container, tag, isInShadow) {
  const byTag = signatures.get(container) ?? new Map();
  signatures.set(container, byTag);
  const key = isInShadow ? `#${tag}` : tag;
  if (!byTag.has(key)) {
    const elements = [container];
    if (isInShadow) {
      for (let index = 0; elements[index] && elements.length < MAX_SHADOW_ELEMENTS; index++)
        elements.push(...getChildren(elements[index]).filter((child) => child instanceof Element));
    } else if (getTag(container) !== tag) {
      const inner = Element.prototype.getElementsByTagName.call(container, tag);
      for (let index = 0; index < MAX_PEER_CANDIDATES && inner[index]; index++) elements.push(inner[index]);
    }
    byTag.set(key, elements.filter((inner) => getTag(inner) === tag).map(getSignature));
  }
  return byTag.get(key);
}

/** @param {Element} element @param {typeof SIDES[number]} side @param {number} maxCount */
function listSiblings(element, side, maxCount) {
  const siblings = [];
  for (let next = element[side]; next && siblings.length < maxCount; next = next[side]) siblings.push(next);
  return siblings;
}

/** For each side that has any, the nearby siblings with `anchor`'s tag. @param {Element} anchor */
function listSameTagSiblings(anchor) {
  let sides = siblingsByAnchor.get(anchor);
  if (!sides) {
    const tag = getTag(anchor);
    sides = SIDES.map((side) =>
      listSiblings(anchor, side, MAX_SIBLINGS).filter((sibling) => getTag(sibling) === tag),
    ).filter((side) => side.length);
    siblingsByAnchor.set(anchor, sides);
  }
  return sides;
}

/** The nodes before and after `anchor`, nearest first, up to a peer. @param {Element} anchor @param {Row["isPeer"]} isPeer */
function listGaps(anchor, isPeer) {
  return /** @type {const} */ (["previousSibling", "nextSibling"]).map((side) => {
    /** @type {Node[]} */
    const nodes = [];
    for (let node = anchor[side]; node && nodes.length < MAX_SIBLINGS; node = node[side]) {
      if (node instanceof Element && isPeer(node)) return { nodes, endsAtPeer: true };
      if (node instanceof Element || (node instanceof Text && node.data.trim())) nodes.push(node);
    }
    return { nodes, endsAtPeer: false };
  });
}

/** @param {Row} row @returns {Node[]} */
function listNodes({ kind, anchor, isPeer }) {
  if (kind !== "segment") return [anchor];
  const [before, after] = listGaps(anchor, isPeer);
  return [...before.nodes.reverse(), anchor, ...after.nodes];
}

/** @param {Row} row @param {Element} [editedField] */
export function readRow(row, editedField) {
  if (row.kind === "segment") return listNodes(row).flatMap((node) => readValues(node, editedField));
  const source = row.kind === "pane" ? getPaneHeading(row.anchor) : row.anchor;
  return source ? readValues(source, editedField) : [];
}

/** The other rows of the list, up to `maxDistance` siblings away. @param {Row} row @param {number} maxDistance @returns {Row[][]} those before and those after, nearest first */
export function listPeers(row, maxDistance) {
  if (row.kind === "pane") return [];
  let { anchor, isPeer } = row;
  // Each row may have a wrapper of its own, such as a `tbody`.
  while (row.kind !== "segment" && anchor.parentElement?.childElementCount === 1) {
    anchor = anchor.parentElement;
    isPeer = (sibling) => getTag(sibling) === getTag(anchor);
  }
  return SIDES.map((side) =>
    listSiblings(anchor, side, maxDistance)
      .filter(isPeer)
      .map((peer) => ({ ...row, anchor: peer })),
  );
}

/** Every row found so far that contains `element`. @param {Element} element */
export function listRowsContaining(element) {
  const anchors = [];
  for (let ancestor = /** @type {Element | null} */ (element); ancestor; ancestor = getParent(ancestor)) {
    anchors.push(ancestor);
    for (const side of SIDES) anchors.push(...listSiblings(ancestor, side, MAX_SIBLINGS));
  }
  const containsElement = (/** @type {Node} */ node) =>
    node instanceof Element && containsNode(node, element);
  return anchors.flatMap(getRowsAt).filter((row) => listNodes(row).some(containsElement));
}

/** Returns the container of `element`'s row, or null if the row has none. @param {Element} element */
export function getRowElement(element) {
  const row = findRow(element);
  return row?.kind === "container" ? row.anchor : null;
}

/** Returns the element whose text describes `element`'s row, or null. @param {Element} element */
export function getRowLabelElement(element) {
  const row = findRow(element);
  if (row?.kind === "pane") return getPaneHeading(row.anchor);
  return row && row.kind !== "segment" ? row.anchor : null;
}
