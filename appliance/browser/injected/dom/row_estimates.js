// Estimates which rows a virtual grid has rendered from its scroll height, if it declares no `aria-rowcount`.

import { findTable } from "./roles.js";
import { findClosest } from "./tree.js";

const DATA_CELL_SELECTOR = "td, [role=cell], [role=gridcell]";
/** Less empty space than this many rows may be padding or a footer. */
const MIN_MISSING_ROWS = 5;

/** Returns the states of `grid`, or "" if its rows fill its scroll container. @param {Element} grid */
export function formatEstimatedRows(grid) {
  const firstCell = grid.querySelector(DATA_CELL_SELECTOR);
  const isScrollContainer = (/** @type {Element} */ element) =>
    element.scrollHeight > element.clientHeight && /auto|scroll/.test(getComputedStyle(element).overflowY);
  const container = findClosest(firstCell, (ancestor) => ancestor === grid || isScrollContainer(ancestor));
  if (!container || !isScrollContainer(container)) return "";
  const rows = [...container.querySelectorAll("tr, [role=row]")].filter(
    (row) => row.clientHeight && row.querySelector(DATA_CELL_SELECTOR) && findTable(row) === grid,
  );
  if (rows.length < 2) return "";
  let [top, bottom] = [Infinity, -Infinity];
  for (const row of rows) {
    const box = row.getBoundingClientRect();
    [top, bottom] = [Math.min(top, box.top), Math.max(bottom, box.bottom)];
  }
  const rowHeight = (bottom - top) / rows.length;
  const totalCount = Math.round(container.scrollHeight / rowHeight);
  if (totalCount - rows.length < MIN_MISSING_ROWS) return "";
  const contentTop = container.getBoundingClientRect().top - container.scrollTop;
  const skippedCount = Math.max(Math.round((top - contentTop) / rowHeight), 0);
  return ` [rows=${skippedCount + 1}-${skippedCount + rows.length} of ${totalCount}] [estimated]`;
}
