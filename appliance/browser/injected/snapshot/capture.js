// Captures a full snapshot, up to the limits, or a brief one that prioritizes the viewport.

import { takeChangedElements } from "../dom/changes.js";
import { takeHostCandidates } from "../dom/shadow_hosts.js";
import {
  containsNode,
  findClosest,
  findClosestBySelector,
  getElementAtPoint,
  getFocusedElement,
  getNodeById,
  getNodeId,
  getParent,
  sliceText,
} from "../dom/tree.js";
import { isVisible } from "../dom/visibility.js";
import { AriaWalker } from "./aria_walker.js";
import { BriefWalker } from "./brief_walker.js";
import { HtmlWalker } from "./html_walker.js";
import { MarkdownWalker } from "./markdown_walker.js";
import { buildSearchScope } from "./search.js";
import { recordSurroundings } from "./surroundings.js";
import { getPageRoot } from "./walker.js";

/** @typedef {import("./walker.js").Limits} Limits */
/** @typedef {import("./walker.js").Walker} Walker */
/** @typedef {{ mode: keyof typeof WALKER_BY_MODE, find: string | null, root: number | null, from: number | null, pieces: number }} SnapshotOptions */

const WALKER_BY_MODE = { tree: AriaWalker, interactive: AriaWalker, text: MarkdownWalker, html: HtmlWalker };
/**
 * The fraction of a brief snapshot that offscreen content may use. The rest is reserved for a dialog at the
 * end of the document.
 */
const OFFSCREEN_FRACTION = 0.75;
const MAX_CHANGED_BYTES = 1500;
const NOTIFICATION_SELECTOR =
  "dialog[open], [role=dialog], [role=alertdialog], [role=alert], [role=status], :popover-open";

const LONG_PAGE_VIEWPORTS = 4;

/** The height at which a long page was truncated. Until it shrinks, content above the viewport is skipped. */
let truncatedPageHeight = Infinity;

/** @param {Limits} limits @param {SnapshotOptions} options */
export function captureFullSnapshot(limits, options) {
  const from = options.from ? getNodeById(options.from) : null;
  const root = options.root ? getNodeById(options.root) : getPageRoot();
  if ((options.from && !from) || !(root instanceof Element)) return { problem: "gone" };
  const walker = new WALKER_BY_MODE[options.mode](limits);
  Object.assign(walker, {
    from,
    skippedChunkCount: options.pieces,
    skipsText: options.mode === "interactive",
  });
  const scope = options.find ? buildSearchScope(options.find) : null;
  if (scope && findClosest(root, (ancestor) => scope.selected.has(ancestor))) scope.selected.add(root);
  walker.scope = scope;
  for (const element of scope?.concealed ?? [])
    if (containsNode(root, element)) walker.countOmittedText(element);
  return buildResult(walker.walkRoot(root));
}

/** @param {Limits} limits */
export function captureBriefSnapshot(limits) {
  const changed = new Set(takeChangedElements());
  const required = collectWithAncestors([
    ...changed,
    ...document.querySelectorAll(NOTIFICATION_SELECTOR),
    getFocusedElement(),
    ...sampleViewport(),
  ]);
  const offscreenBudget = limits.bytes * OFFSCREEN_FRACTION;
  const viewportHeight = innerHeight;
  let hasContentAbove = false;
  /** @param {boolean} includesAbove */
  const walkPage = (includesAbove) => {
    /** @type {Element | null} */
    let changedRoot = null;
    let changeByteLimit = 0;
    let changeBudget = MAX_CHANGED_BYTES;
    /**
     * The remaining rows of this table are below the viewport, and are not measured.
     * @type {Element | null}
     */
    let tableBelow = null;
    /** The rows before this one are above the viewport. @type {Element | null} */
    let skipTo = null;
    const walker = new BriefWalker(limits);
    walker.filter = (element, activeWalker) => {
      const { bytes } = activeWalker;
      if (tableBelow && element.parentElement === tableBelow && !required.has(element)) return null;
      if (element === skipTo) skipTo = null;
      if (skipTo && element.parentElement === skipTo.parentElement && !required.has(element)) return null;
      if (changedRoot && !Node.prototype.contains.call(changedRoot, element)) {
        changeBudget = changeByteLimit - bytes;
        changedRoot = null;
      }
      const box = element.getBoundingClientRect();
      if (!box.height || (box.bottom > 0 && box.top < viewportHeight)) return box;
      if (!changedRoot && changed.has(element))
        [changedRoot, changeByteLimit] = [element, bytes + changeBudget];
      if (required.has(element) || (changedRoot && bytes < changeByteLimit)) return box;
      const isAbove = box.bottom <= 0;
      hasContentAbove ||= isAbove;
      if (bytes < offscreenBudget && (includesAbove || !isAbove)) return box;
      if (!isAbove) activeWalker.next ??= element;
      if (!isAbove && element instanceof HTMLTableRowElement) tableBelow = element.parentElement;
      if (isAbove && !changedRoot && element instanceof HTMLTableRowElement)
        skipTo = findLastRowAbove(element);
      return null;
    };
    return walker.walkRoot(getPageRoot());
  };
  const height = document.documentElement.scrollHeight;
  if (height >= truncatedPageHeight) return buildResult(walkPage(false));
  const firstPass = walkPage(true);
  if (firstPass.cutBy === "view" && height > LONG_PAGE_VIEWPORTS * viewportHeight)
    truncatedPageHeight = height;
  return buildResult(firstPass.cutBy && hasContentAbove ? walkPage(false) : firstPass);
}

/** Binary search for the last sibling after `row` that is above the viewport. @param {Element} row */
function findLastRowAbove(row) {
  // A flex or grid container may draw its rows in another order.
  if (getComputedStyle(row).display !== "table-row") return null;
  const rows = [.../** @type {Element} */ (row.parentElement).children];
  const startIndex = rows.indexOf(row);
  let [low, high] = [startIndex, rows.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    const { height, bottom } = rows[middle].getBoundingClientRect();
    if (height && bottom <= 0) low = middle;
    else high = middle;
  }
  return low > startIndex ? rows[low] : null;
}

/** Finds fixed elements whose parents are outside the viewport. */
const sampleViewport = () =>
  [0.04, 0.5, 0.96].flatMap((y) =>
    [0.04, 0.5, 0.96].map((x) => getElementAtPoint(x * innerWidth, y * innerHeight)),
  );

/** @param {(Element | null)[]} elements */
function collectWithAncestors(elements) {
  const collected = new Set();
  for (const element of elements.slice(0, 200))
    findClosest(element, (ancestor) => collected.has(ancestor) || !collected.add(ancestor));
  return collected;
}

/** @param {Walker} walker */
function buildResult(walker) {
  recordSurroundings(walker.lines);
  walker.omissions.addVirtualLists(walker.root ?? getPageRoot());
  return {
    lines:
      walker instanceof BriefWalker
        ? walker.lines.map((line) => (walker.repeatedLines.has(line) ? [...line, true] : line))
        : walker.lines,
    cutBy: walker.cutBy,
    stopped: walker.stopped,
    suspects: takeHostCandidates(),
    next: walker.next && getNodeId(walker.next),
    title: sliceText(document.title, 0, 300),
    omissions: walker.omissions,
    status: /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"))[0]
      ?.responseStatus,
    loading: document.readyState === "loading",
  };
}

/** Returns the `ids` whose nodes are detached or invisible. @param {number[]} ids */
export const filterHiddenIds = (ids) =>
  ids.filter((id) => {
    const node = getNodeById(id);
    const owner = node instanceof Element ? node : node && getParent(node);
    const element = owner && (findClosestBySelector(owner, "select, canvas") ?? owner);
    return !element || !isVisible(element);
  });
