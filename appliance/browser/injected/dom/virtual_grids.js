// Describes a grid that renders only some of its rows or columns, from its ARIA indexes and counts.

import { findTable } from "./roles.js";
import { formatEstimatedRows } from "./row_estimates.js";

const MAX_RANGES = 6;

/** @typedef {{ headerCount: number, rows: Element[] }} GridRows `rows` are the rendered data rows. */

/** @type {Map<Element, GridRows>} */
const rowsByGrid = new Map();
export const clearGridCache = () => rowsByGrid.clear();

/** Returns 0 if `node` has no valid `aria-rowindex`. @param {Node} node */
const getRowIndex = (node) =>
  node instanceof Element ? Math.max(Number.parseInt(node.ariaRowIndex ?? "", 10) || 0, 0) : 0;

/** ARIA counts the header rows, and a snapshot numbers only the data rows. @param {Element} grid */
function getGridRows(grid) {
  let result = rowsByGrid.get(grid);
  if (!result) {
    const rows = [...grid.querySelectorAll(":is(tr, [role=row])[aria-rowindex]")].filter(
      (row) => getRowIndex(row) && findTable(row) === grid && !isUnrendered(row),
    );
    const isHeaderRow = (/** @type {Element} */ row) =>
      row.closest("thead") || row.querySelector("[role=columnheader], th[scope=col]") || isAllHeaders(row);
    const headerIndexes = new Set(rows.filter(isHeaderRow).map(getRowIndex));
    let headerCount = 0;
    while (headerIndexes.has(headerCount + 1)) headerCount++;
    result = { headerCount, rows: rows.filter((row) => getRowIndex(row) > headerCount) };
    rowsByGrid.set(grid, result);
  }
  return result;
}

/** @param {Element} row */
const isAllHeaders = (row) => row.querySelector(":scope > th") && !row.querySelector(":scope > td");

/** A canvas's fallback content has no boxes. @param {Element} row */
const isUnrendered = (row) =>
  !row.checkVisibility() && getComputedStyle(row).display !== "contents" && !row.closest("canvas");

/** Formats `indexes` as in "1,40-62". @param {number[]} indexes */
function formatRanges(indexes) {
  /** @type {[first: number, last: number][]} */
  const ranges = [];
  for (const index of [...new Set(indexes)].sort((first, second) => first - second)) {
    const lastRange = ranges.at(-1);
    if (lastRange?.[1] === index - 1) lastRange[1] = index;
    else ranges.push([index, index]);
  }
  const texts = ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  return [...texts.slice(0, MAX_RANGES), ...(texts.length > MAX_RANGES ? ["…"] : [])].join(",") || "none";
}

/** Returns the states that say which rows and columns `grid` has rendered, or "". @param {Element} grid */
export function formatGridStates(grid) {
  const [rowCount, columnCount] = [grid.ariaRowCount, grid.ariaColCount].map((count) =>
    Number.parseInt(count ?? "", 10),
  );
  let states = "";
  if (!Number.isNaN(rowCount)) {
    const { headerCount, rows } = getGridRows(grid);
    const total = rowCount < 0 ? "unknown" : Math.max(rowCount - headerCount, 0);
    const ranges = formatRanges(rows.map((row) => getRowIndex(row) - headerCount));
    const hasIndexes = rows.length || headerCount;
    states += hasIndexes ? ` [rows=${ranges} of ${total}]` : ` [rowcount=${total}]`;
  } else if (grid.hasAttribute("role")) states += formatEstimatedRows(grid);
  const columns = columnCount > 0 ? listColumnIndexes(grid) : [];
  if (columns.length && columns.length < columnCount)
    states += ` [columns=${formatRanges(columns)} of ${columnCount}]`;
  return states;
}

/** @param {Element} grid */
function listColumnIndexes(grid) {
  const cells = [...grid.querySelectorAll("[aria-colindex]")].filter((cell) => findTable(cell) === grid);
  return [...new Set(cells.map((cell) => Number(cell.ariaColIndex)))].filter(Number.isInteger);
}

/** Returns the state with the number of a data row, or "". @param {Element} row */
export function formatRowState(row) {
  const grid = getRowIndex(row) ? findTable(row) : null;
  const number = grid?.ariaRowCount ? getRowIndex(row) - getGridRows(grid).headerCount : 0;
  return number > 0 ? ` [row=${number}]` : "";
}

/** A virtual grid positions its rows with styles, and keeps them in the order of their creation. @param {Node[]} nodes */
export function sortByRowIndex(nodes) {
  const firstElement = nodes.find((node) => node instanceof Element);
  if (!firstElement?.hasAttribute("aria-rowindex")) return nodes;
  const rows = nodes.filter(getRowIndex).sort((first, second) => getRowIndex(first) - getRowIndex(second));
  let nextIndex = 0;
  return nodes.map((node) => (getRowIndex(node) ? rows[nextIndex++] : node));
}
