// Assigns the cells of a table or an ARIA grid to columns, so that a row can list one entry for each column.

import { sortAsDrawn } from "../dom/drawn_order.js";
import { findTable, getRole, parseWordSet } from "../dom/roles.js";
import { getChildren, getParent, normalizeWhitespace, truncateText } from "../dom/tree.js";
import { getVisibility, getVisibleText } from "../dom/visibility.js";
import { formatCellIcon } from "./cell_icons.js";

/**
 * One column of a row. `cell` starts in it, or spans it from the `left` or from `above`. Null is a gap.
 * @typedef {{ cell: Element, source: "own" | "left" | "above" } | null} Slot
 */
/** @typedef {{ cell: Element, rowCount: number }} RowSpan */

export const CELL_ROLES = parseWordSet("cell gridcell columnheader rowheader");
const ROW_SELECTOR = "tr, [role=row]";
const IRREGULAR_SELECTOR = `[rowspan]:not([rowspan="1"]), [colspan]:not([colspan="1"]), [aria-rowspan],
  [aria-colspan], [aria-colindex]`;
const MAX_COLUMN_SPAN = 100;
const MAX_REPEATED_TEXT = 200;

/** Measures `row` only if its layout can reorder its children. @param {Element} row */
function listChildrenAsDrawn(row) {
  const visibility = getComputedStyle(row).display === "table-row" ? null : getVisibility(row);
  return visibility ? sortAsDrawn(getChildren(row), visibility) : getChildren(row);
}

/** The cells of `row` that have a box. An ARIA row may wrap them in other elements. @param {Element} row @returns {Element[]} */
export const listCells = (row) =>
  listChildrenAsDrawn(row).flatMap((child) => {
    if (!(child instanceof Element)) return [];
    if (!child.checkVisibility() && getComputedStyle(child).display !== "contents") return [];
    if (child instanceof HTMLTableCellElement) return [child];
    const role = getRole(child);
    return CELL_ROLES.has(role) ? [child] : role === "generic" ? listCells(child) : [];
  });

/** @param {Element} cell @param {"colSpan" | "rowSpan"} property */
function getSpan(cell, property) {
  const name = property.toLowerCase();
  const isNative = cell instanceof HTMLTableCellElement && cell.hasAttribute(name);
  const span = isNative ? cell[property] : Number.parseInt(cell.getAttribute(`aria-${name}`) ?? "", 10);
  // A row span of 0 extends to the end of the row group.
  return span === 0 && property === "rowSpan" ? Infinity : Math.max(span || 1, 1);
}

/** The text that a row repeats for a cell that spans into it. @param {Element} cell */
export const getRepeatedText = (cell) =>
  truncateText(normalizeWhitespace(getVisibleText(cell)), MAX_REPEATED_TEXT) || formatCellIcon(cell);

class TableLayout {
  /** @type {Map<Element, Slot[]>} */
  slotsByRow = new Map();
  /** By column, the cell that spans into the next row. @type {(RowSpan | undefined)[]} */
  rowSpans = [];
  /** @type {Element | null} */
  rowGroup = null;
  width = 0;

  /** @param {Element} table */
  constructor(table) {
    this.table = table;
    this.rows = table.querySelectorAll(ROW_SELECTOR).values();
    this.hasRowSpans = table.querySelector('[rowspan]:not([rowspan="1"]), [aria-rowspan]') !== null;
    // A virtual grid renders only some of its columns, and the others get no slot.
    const indexes = new Set();
    for (const cell of table.querySelectorAll("[aria-colindex]")) {
      const span = Math.min(getSpan(cell, "colSpan"), MAX_COLUMN_SPAN);
      for (let offset = 0; offset < span; offset++) indexes.add(Number(cell.ariaColIndex) + offset);
    }
    const sorted = [...indexes].filter((index) => index >= 1).sort((first, second) => first - second);
    this.columnsByIndex = new Map(sorted.map((index, column) => [index, column]));
    // `aria-colindex` may be set only on a cell that follows a gap.
    const firstRow = table.querySelector(ROW_SELECTOR);
    if (firstRow && listCells(firstRow).some((cell) => !cell.ariaColIndex))
      for (const index of sorted) this.columnsByIndex.set(index, Math.min(index, 10 * MAX_COLUMN_SPAN) - 1);
  }

  /** Lays out the preceding rows first, if a cell may span from them. @param {Element} row */
  getSlots(row) {
    while (!this.slotsByRow.has(row)) {
      const next = (this.hasRowSpans || !this.width ? this.rows.next().value : null) ?? row;
      if (next === row || findTable(next) === this.table) this.slotsByRow.set(next, this.layOutRow(next));
    }
    return this.slotsByRow.get(row) ?? [];
  }

  /** @param {Element} row @returns {Slot[]} */
  layOutRow(row) {
    if (!row.checkVisibility() && getComputedStyle(row).display !== "contents") return [];
    const isNative = row instanceof HTMLTableRowElement;
    if (isNative && getParent(row) !== this.rowGroup) [this.rowGroup, this.rowSpans] = [getParent(row), []];
    /** @type {Slot[]} */
    const slots = Array.from(this.rowSpans, (span) =>
      span && span.rowCount-- > 0 ? { cell: span.cell, source: "above" } : null,
    );
    const cells = listCells(row);
    let column = this.columnsByIndex.get(Number(row.ariaColIndex)) ?? 0;
    for (const cell of cells) {
      column = this.columnsByIndex.get(Number(cell.ariaColIndex)) ?? column;
      while (slots[column]) column++;
      const rowCount = getSpan(cell, "rowSpan") - 1;
      // Pages give a last cell an excessive span to make it fill the row.
      const maxSpan = cell === cells.at(-1) && this.width > 1 ? this.width - column : MAX_COLUMN_SPAN;
      const span = Math.max(Math.min(getSpan(cell, "colSpan"), maxSpan), 1);
      for (let offset = 0; offset < span; offset++, column++) {
        slots[column] ??= { cell, source: offset ? "left" : "own" };
        if (rowCount) this.rowSpans[column] = { cell, rowCount };
      }
    }
    while (slots.length && !slots.at(-1)) slots.pop();
    if (cells.length > 1) this.width = Math.max(this.width, slots.length);
    return Array.from(slots, (slot) => slot ?? null);
  }
}

/** The layouts of the tables in one snapshot. */
export class TableLayouts {
  /** @type {Map<Element, TableLayout | null>} */
  layouts = new Map();

  /** Returns null if no cell in the row's table has a span or an index. @param {Element} row */
  getSlots(row) {
    const table = findTable(row);
    if (!table) return null;
    if (!this.layouts.has(table))
      this.layouts.set(table, table.querySelector(IRREGULAR_SELECTOR) && new TableLayout(table));
    return this.layouts.get(table)?.getSlots(row) ?? null;
  }
}

/** The elements in `row` that are outside all of its cells. @param {Element} row @param {Slot[]} slots @returns {Element[]} */
export function listStrayElements(row, slots) {
  if (
    row.childElementCount === slots.length &&
    slots.every((slot) => slot?.source === "own" && slot.cell.parentElement === row)
  )
    return [];
  const cells = new Set(slots.map((slot) => slot?.cell));
  /** @type {(parent: Element) => Element[]} */
  const listStrays = (parent) =>
    getChildren(parent).flatMap((child) => {
      if (!(child instanceof Element) || cells.has(child)) return [];
      return listCells(child).some((cell) => cells.has(cell)) ? listStrays(child) : [child];
    });
  return listStrays(row);
}
