// Renders the page as Markdown.

import { getDrawnName } from "../dom/drawn_names.js";
import { getVisibleValue } from "../dom/editor_text.js";
import { getListMarker } from "../dom/generated_text.js";
import {
  CHECKABLE_ROLES,
  FIELD_ROLES,
  findTable,
  getRole,
  isEditingHost,
  TABLE_ROLES,
} from "../dom/roles.js";
import { getCheckedState, getHeadingLevel, hasSecretValue, isCheckableCell } from "../dom/states.js";
import { getParent, getTag, normalizeWhitespace } from "../dom/tree.js";
import { formatGridStates } from "../dom/virtual_grids.js";
import { getVisibility } from "../dom/visibility.js";
import { formatCellIcon } from "./cell_icons.js";
import { isListedGraphic } from "./graphic_content.js";
import { addGraphicText } from "./graphic_lines.js";
import { CELL_ROLES, getRepeatedText, listCells, listStrayElements } from "./table_layout.js";
import { Walker } from "./walker.js";

/** @typedef {import("./walker.js").Visit} Visit */

const INLINE_MARKERS = new Map([
  ["b", "**"],
  ["strong", "**"],
  ["i", "*"],
  ["em", "*"],
  ["code", "`"],
]);
const MAX_URL_LENGTH = 300;
/** Content that does not fit on the single line of a Markdown row. */
const BLOCK_CONTENT_SELECTOR = "table, h1, h2, pre";
const NON_CODE_SELECTOR = "a[href], img, input, select, textarea, table, [contenteditable]";

export class MarkdownWalker extends Walker {
  /** The prefix of each line in the current block. */
  indent = "";
  /** Replaces `indent` for the next line only, such as a list marker. */
  nextLinePrefix = "";
  /**
   * The list or table of the last line. No blank line separates lines of the same group.
   * @type {Element | null}
   */
  lastGroup = null;
  /** @type {Element | null} */
  group = null;
  /** True inside a heading, link, row or code block, where a block element does not end the line. */
  isSingleLine = false;
  isVerbatim = false;
  flushCount = 0;
  /**
   * The start of the text run. Stored apart from `text`, because slicing a concatenated string copies all of
   * it.
   */
  textPrefix = "";
  /** @type {Map<Element, { hasBlocks: boolean, hasHeader: boolean }>} */
  tables = new Map();

  /** @param {Visit} visit @param {number} depth */
  visitElement(visit, depth) {
    const { element, tag, isVisible: isRendered } = visit;
    const role = isRendered ? getRole(element) : "generic";
    const visitChildren = () => super.visitElement(visit, depth);
    if (isRendered && !this.isSingleLine) this.addAnnotations(visit, role);
    if (isCheckableCell(element, role))
      this.appendText(element, element.ariaChecked === "true" ? "[x] " : "[ ] ");
    if (role === "iframe") this.addFrame(element);
    else if (this.isVerbatim) visitChildren();
    else if (isField(element, tag, role)) this.visitField(element, role);
    else if (role === "img") this.appendText(element, getDrawnName(element, role).replace(/.+/, " ![$&] "));
    else if (role === "link") this.visitLink(element, visitChildren);
    else if (INLINE_MARKERS.has(tag))
      this.wrapInline(INLINE_MARKERS.get(tag) ?? "", INLINE_MARKERS.get(tag) ?? "", visitChildren);
    else if (this.isSingleLine) visitChildren();
    else if (role === "heading")
      this.visitLine(element, `${"#".repeat(getHeadingLevel(element))} `, visitChildren);
    else if (role === "listitem") this.visitListItem(element, visitChildren);
    else if (role === "blockquote") this.visitIndented("> ", "> ", null, visitChildren);
    else if (role === "row") this.visitRow(visit, visitChildren);
    else if (role === "separator") this.visitLine(element, "---", () => this.appendText(element, " "));
    else if (tag === "pre" || isCodeListing(visit)) this.visitCodeBlock(element, visitChildren);
    else visitChildren();
  }

  /** Adds a graphic's text alternatives, or the rendered range of a grid. @param {Visit} visit @param {string} role */
  addAnnotations({ element, visibility }, role) {
    const gridStates = TABLE_ROLES.has(role) && !this.from ? formatGridStates(element).trim() : "";
    if (!gridStates && !isListedGraphic(visibility)) return;
    this.flushText(0);
    if (gridStates) this.emitText(gridStates, element);
    else addGraphicText(this, element);
  }

  /** Elsewhere the marker is the prefix of its item's line. */
  shouldReadMarkers() {
    return this.isSingleLine;
  }

  /** @param {Element} element @param {string} text */
  appendText(element, text) {
    if (text && !this.from) this.textStart ??= element;
    this.text += text;
  }

  /** A value that has several lines is a code block after the field's name. @param {Element} field @param {string} role */
  visitField(field, role) {
    const value = formatFieldValue(field, role);
    if (!value.includes("\n") || this.isSingleLine)
      return this.appendText(field, ` [${value || getDrawnName(field, role)}] `);
    this.flushText(0);
    this.text = `[${getDrawnName(field, role)}]\n${addCodeFence(value)}`;
    [this.textStart, this.isPreformatted] = [field, true];
    this.flushText(0);
  }

  /** @param {string} open @param {string} close @param {() => void} visitChildren */
  wrapInline(open, close, visitChildren) {
    const { textPrefix, text, flushCount } = this;
    [this.textPrefix, this.text] = [textPrefix + text, ""];
    visitChildren();
    if (flushCount !== this.flushCount) return;
    const trimmed = this.text.trim();
    this.textPrefix = textPrefix;
    this.text = text + (trimmed ? this.text.replace(trimmed, () => open + trimmed + close) : this.text);
  }

  /** @param {() => void} visitChildren */
  visitSingleLine(visitChildren) {
    const { isSingleLine } = this;
    this.isSingleLine = true;
    visitChildren();
    this.isSingleLine = isSingleLine;
  }

  /** @param {Element} link @param {() => void} visitChildren */
  visitLink(link, visitChildren) {
    const href = link.getAttribute("href") ?? "";
    if (!href || /^\s*(#|javascript:)/i.test(href) || href.length > MAX_URL_LENGTH) return visitChildren();
    const isBlock = !getComputedStyle(link).display.startsWith("inline");
    if (isBlock) this.flushText(0);
    this.visitSingleLine(() =>
      this.wrapInline("[", `](${href.trim().replace(/[\s()]/g, escape)})`, visitChildren),
    );
    if (isBlock) this.flushText(0);
  }

  /** @param {Element} element @param {string} prefix @param {() => void} visitChildren */
  visitLine(element, prefix, visitChildren) {
    this.flushText(0);
    this.visitSingleLine(visitChildren);
    if (this.textStart) this.textStart = this.from ? this.textStart : element;
    [this.text, this.isPreformatted] = [prefix + this.text, false];
    this.flushText(0);
  }

  /** @param {Element} element @param {() => void} visitChildren */
  visitListItem(element, visitChildren) {
    const list = getParent(element);
    const marker = getListMarker(element) || "- ";
    this.visitIndented(marker, " ".repeat(marker.length), this.group ?? list, visitChildren);
  }

  /** @param {string} firstPrefix @param {string} restPrefix @param {Element | null} newGroup @param {() => void} visitChildren */
  visitIndented(firstPrefix, restPrefix, newGroup, visitChildren) {
    this.flushText(0);
    const { indent, group } = this;
    this.nextLinePrefix = this.from ? "" : (this.nextLinePrefix || indent) + firstPrefix;
    [this.indent, this.group] = [indent + restPrefix, newGroup];
    visitChildren();
    this.flushText(0);
    [this.indent, this.nextLinePrefix, this.group] = [indent, "", group];
  }

  /**
   * The rows of a layout table are rendered as ordinary blocks.
   * @param {Visit} visit @param {() => void} visitChildren
   */
  visitRow({ element, visibility }, visitChildren) {
    const table = findTable(element);
    if (!table || getRole(table) === "generic") return visitChildren();
    const traits = this.tables.get(table) ?? {
      hasBlocks: table.querySelector(BLOCK_CONTENT_SELECTOR) !== null,
      hasHeader: table.querySelector(":scope > * > tr > th, [role=columnheader]") !== null,
    };
    this.tables.set(table, traits);
    if (traits.hasBlocks && (!traits.hasHeader || element.querySelector("table, pre")))
      return visitChildren();
    this.flushText(0);
    /** @type {string[]} */
    let cells = [];
    this.visitSingleLine(() => {
      cells = this.readCells(element, visibility);
    });
    if (!this.textStart) return;
    const headerRule = this.lastGroup === table ? "" : `\n|${" --- |".repeat(cells.length)}`;
    const { group } = this;
    [this.text, this.textStart, this.isPreformatted] = [
      `| ${cells.join(" | ")} |${headerRule}`,
      element,
      true,
    ];
    this.group = table;
    this.flushText(0);
    this.group = group;
  }

  /** Returns one text for each column. @param {Element} row @param {import("../dom/visibility_state.js").Visibility} visibility */
  readCells(row, visibility) {
    const readCell = (/** @type {Element} */ cell) => {
      this.text = "";
      this.walkElement(cell, getVisibility(getParent(cell)) ?? visibility, 0);
      const text = normalizeWhitespace(this.text);
      const icon = text || this.from || !CELL_ROLES.has(getRole(cell)) ? "" : formatCellIcon(cell);
      this.appendText(cell, icon);
      return text || icon;
    };
    const slots =
      this.tableLayouts.getSlots(row) ??
      listCells(row).map((cell) => ({ cell, source: /** @type {const} */ ("own") }));
    const cells = slots.map((slot) => {
      if (!slot || slot.source === "own") return slot ? readCell(slot.cell) : "";
      if (getRole(slot.cell) === "columnheader") return getRepeatedText(slot.cell);
      // A repeated amount must not read as a second amount.
      return slot.source === "above" ? getRepeatedText(slot.cell).replace(/.*\d.*/, "$& (merged)") : "";
    });
    const strays = listStrayElements(row, slots).map(readCell);
    this.text = "";
    return [...cells, ...(slots.length ? strays.filter(Boolean) : strays)].map((text) =>
      text.replaceAll("|", "\\|"),
    );
  }

  /** @param {Element} element @param {() => void} visitChildren */
  visitCodeBlock(element, visitChildren) {
    this.flushText(0);
    this.isVerbatim = true;
    this.visitSingleLine(visitChildren);
    this.isVerbatim = false;
    this.restoreTextPrefix();
    if (!this.textStart) return;
    this.text = addCodeFence(this.text.replace(/^\s*\n/, "").trimEnd());
    [this.textStart, this.isPreformatted] = [element, true];
    this.flushText(0);
  }

  /** @param {number} depth */
  flushText(depth) {
    this.reader.endRun();
    if (this.isVerbatim) {
      this.textPrefix += this.text + (/^\n?$/.test(this.text.slice(-1)) ? "" : "\n");
      this.text = "";
    } else if (this.isSingleLine) {
      this.text += " ";
    } else {
      this.restoreTextPrefix();
      super.flushText(depth);
    }
  }

  restoreTextPrefix() {
    [this.textPrefix, this.text] = ["", this.textPrefix + this.text];
  }

  /** @param {string} text @param {Node} start */
  emitText(text, start) {
    const separator = this.group && this.group === this.lastGroup ? "\n" : "\n\n";
    this.emitPlainText(
      (this.nextLinePrefix || this.indent) + text.replaceAll("\n", `\n${this.indent}`),
      start,
      separator,
    );
    [this.nextLinePrefix, this.lastGroup] = ["", this.group];
    this.flushCount++;
  }
}

/** @param {Element} element @param {string} tag @param {string} role */
const isField = (element, tag, role) =>
  role !== "generic" &&
  (/^(input|textarea|select)$/.test(tag) || (FIELD_ROLES.has(role) && isEditingHost(element)));

/** @param {Element} element @param {string} role */
function formatFieldValue(element, role) {
  if (CHECKABLE_ROLES.has(role)) return getCheckedState(element) === "true" ? "x" : " ";
  return hasSecretValue(element) ? "filled" : getVisibleValue(element, role);
}

/** @param {string} code */
function addCodeFence(code) {
  const maxBacktickCount = (code.match(/`+/g) ?? []).reduce(
    (maximum, backticks) => Math.max(maximum, backticks.length),
    2,
  );
  const fence = "`".repeat(Math.min(maxBacktickCount + 1, 20));
  return `${fence}\n${code}\n${fence}`;
}

/** Whether each child of an element is a line with `white-space: pre`, as in a log viewer. @param {Visit} visit */
function isCodeListing({ element, visibility }) {
  const line = element.firstElementChild;
  if (visibility.display !== "block" || !line?.nextElementSibling || getTag(line) !== "div") return false;
  const isCodeLine = (/** @type {Element} */ child) => {
    const { whiteSpace, display } = getComputedStyle(child);
    return whiteSpace === "pre" && display === "block";
  };
  return (
    isCodeLine(line) && [...element.children].every(isCodeLine) && !element.querySelector(NON_CODE_SELECTOR)
  );
}
