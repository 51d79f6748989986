// Renders the page as a tree of roles and names, or only its interactive elements.

import { listAreas } from "../dom/image_maps.js";
import { hasClickListener } from "../dom/monitor_client.js";
import { TEXT_NAMED_ROLES } from "../dom/names.js";
import { CONTROL_ROLES, getRole, isEditingHost, parseWordSet, TRANSPARENT_ROLES } from "../dom/roles.js";
import { isDisabled } from "../dom/states.js";
import { getNodeId, getParent, getVirtualNode, matchesSelector, truncateText } from "../dom/tree.js";
import { getVisibility, isOptionDisplayed, isVisible } from "../dom/visibility.js";
import { formatCellIcon } from "./cell_icons.js";
import { formatSize, isListedGraphic } from "./graphic_content.js";
import { addGraphicLines } from "./graphic_lines.js";
import { formatHint, HINTED_ROLES } from "./hints.js";
import { buildLine, getFingerprint } from "./lines.js";
import { CELL_ROLES, getRepeatedText, listCells, listStrayElements } from "./table_layout.js";
import { estimateLineSize, isLeaf, Walker } from "./walker.js";

/** @typedef {import("./lines.js").Line} Line */
/** @typedef {import("../dom/visibility_state.js").Visibility} Visibility */
/** @typedef {import("./walker.js").Visit} Visit */

const MAX_OPTIONS = 40;
const MAX_URL_LENGTH = 160;
const MAX_DIVIDER_WIDTH_PX = 10;
const ROLES_KEPT_WHEN_EMPTY = new Set([...CELL_ROLES, ...parseWordSet("separator progressbar video audio")]);
const WIDGET_SELECTOR = "a[href], button, input, select, textarea, [role]";
const ANNOTATED_SELECTOR = "[role], [aria-label], [aria-labelledby], [summary]";
const CONTROL_CONTAINER_ROLES = parseWordSet("iframe dialog alertdialog");

export class AriaWalker extends Walker {
  isInControl = false;
  /** True while the nearest ancestor with a line is a row. */
  isInRow = false;
  /** Layout tables, with their row groups, rows and cells. @type {Set<Element | null>} */
  layoutParts = new Set();

  /** @param {Visit} visit @param {number} depth */
  visitElement(visit, depth) {
    const { element, isVisible: isRendered, visibility } = visit;
    if (this.isInInert && this.skipsText) return;
    const role = isRendered ? getRole(element) : this.getInvisibleRole(visit);
    const pointerState =
      (isRendered &&
        !this.isInInert &&
        !this.isInControl &&
        !CONTROL_ROLES.has(role) &&
        !isFocusableCell(element, role) &&
        formatPointerState(visit)) ||
      "";
    const needsLine = this.skipsText
      ? CONTROL_ROLES.has(role) || CONTROL_CONTAINER_ROLES.has(role) || isFocusableCell(element, role)
      : !TRANSPARENT_ROLES.has(role);
    const isLayout = this.trackLayoutPart(visit);
    if (visit.tag === "canvas" || visit.tag === "svg") {
      if (isRendered && !this.isInInert && isListedGraphic(visibility))
        return this.addNode(visit, role, depth, formatSize(visibility.box) + pointerState, true);
      if (role === "canvas") return;
    }
    if ((needsLine && !isLayout) || pointerState || (isRendered && visibility.isScrollable))
      this.addNode(visit, role, depth, pointerState);
    else super.visitElement(visit, depth);
    if (isRendered && visit.tag === "img") this.addAreas(element, depth);
  }

  /** An invisible cell keeps its line, so that the cells after it keep their columns. @param {Visit} visit */
  getInvisibleRole({ element, visibility }) {
    const role = this.isInRow && visibility.element === element ? getRole(element) : "generic";
    return CELL_ROLES.has(role) ? role : "generic";
  }

  /** Whether the element is part of a layout table, and so gets no line and adds no depth. @param {Visit} visit */
  trackLayoutPart({ element, tag }) {
    const isPart =
      element instanceof HTMLTableElement
        ? isLayoutTable(element)
        : this.layoutParts.size > 0 &&
          /^(tbody|tr|td)$/.test(tag) &&
          this.layoutParts.has(element.parentElement) &&
          !matchesSelector(element, ANNOTATED_SELECTOR);
    if (isPart) this.layoutParts.add(element);
    return isPart;
  }

  /** @param {Element} parent */
  shouldWriteText(parent) {
    return !isControlLabel(parent);
  }

  /** @param {Visit} visit @param {string} role @param {number} depth @param {string} pointerState */
  addNode({ element, tag, visibility, isVisible: isRendered }, role, depth, pointerState, isGraphic = false) {
    this.flushText(depth);
    /** @type {Line} */
    const line = isRendered
      ? buildLine(element, role, depth)
      : [getNodeId(element), depth, role, "", "", "", null];
    const isScrollable = visibility.isScrollable && !line[5];
    if (pointerState || isScrollable) {
      line[4] += pointerState || " [scrollable]";
      line[6] ??= getFingerprint(element, role);
    }
    if (isRendered && isFocusableCell(element, role)) line[6] ??= getFingerprint(element, role);
    if (this.isInInert && line[6] !== null) [line[4], line[6]] = [`${line[4]} [inert]`, null];
    const lineIndex = this.lines.length;
    const isResumed = this.from !== null;
    if (!this.addLine(line, element)) return;
    if (isGraphic && !this.skipsText) addGraphicLines(this, element, depth + 1);
    if (depth + 1 >= this.limits.depth) {
      if (element.hasChildNodes()) this.cutBy ||= "depth";
    } else if (element instanceof HTMLSelectElement) {
      this.addOptions(element, depth + 1);
    } else if (isEditingHost(element)) {
      if (element.querySelector(WIDGET_SELECTOR)) this.addEditorControls(element, visibility, depth + 1);
    } else if (!isLeaf(tag) && role !== "iframe" && !isStaticImage(element, role)) {
      const { isInControl, skipsText, isInRow } = this;
      this.isInRow = role === "row" && !skipsText;
      this.isInControl ||= CONTROL_ROLES.has(role) && role !== "listbox";
      this.skipsText &&= !this.isInControl && (!pointerState || isGraphic) && !isFocusableCell(element, role);
      if (this.isInRow) this.walkRow(line, element, visibility);
      else this.walkChildren(element, visibility, depth + 1);
      this.flushText(depth + 1);
      Object.assign(this, { isInControl, skipsText, isInRow });
    }
    if (this.stopped && !isResumed && lineIndex > 0 && this.lines.length === lineIndex + 1) {
      // None of its children fit within the limits, so the next part starts at this element.
      this.truncateLines(lineIndex);
      this.next = element;
    }
    this.simplifyLine(line, lineIndex);
    const isUnnamed = !isGraphic && this.lines.at(-1) === line && !line[3] && !line[5];
    const isBlankCell = isUnnamed && CELL_ROLES.has(role) && !line[4].includes("[checked");
    const icon = isBlankCell && !this.stopped ? formatCellIcon(element) : "";
    if (icon) line[4] += ` ${icon}`;
    else if (isUnnamed && (pointerState || HINTED_ROLES.has(role))) line[4] += formatHint(element);
    if (role === "link" && !this.stopped) this.addUrl(element, depth + 1);
  }

  /**
   * Gives a row one child for each column.
   * @param {Line} line @param {Element} row @param {Visibility} visibility
   */
  walkRow(line, row, visibility) {
    const depth = line[1] + 1;
    const slots = this.tableLayouts.getSlots(row);
    if (!slots?.length) {
      if (this.from)
        markResumedRow(
          line,
          listCells(row).findIndex((cell) => !this.isBeforeStart(cell)),
        );
      return this.walkChildren(row, visibility, depth);
    }
    // A cell that fills its row has no neighbors to keep in their columns.
    const columnCount = slots.every((slot) => slot?.cell === slots[0]?.cell) ? 1 : slots.length;
    for (const [column, slot] of slots.slice(0, columnCount).entries()) {
      const node = slot?.source === "own" ? slot.cell : getVirtualNode(row, String(column));
      if (this.stopped || this.isBeforeStart(node)) continue;
      if (this.from) markResumedRow(line, column);
      if (node instanceof Element) {
        this.walkElement(node, getVisibility(getParent(node)) ?? visibility, depth);
      } else {
        this.from = null;
        const role = slot ? getRole(slot.cell) : "cell";
        const isRepeated = slot && (slot.source === "above" || role === "columnheader");
        const name = isRepeated ? getRepeatedText(slot.cell) : "";
        const states = slot ? " [merged]" : "";
        this.addLine(
          [getNodeId(node), depth, CELL_ROLES.has(role) ? role : "cell", name, states, "", null],
          node,
        );
      }
    }
    for (const stray of listStrayElements(row, slots)) {
      if (!this.stopped && !this.isBeforeStart(stray))
        this.walkElement(stray, getVisibility(getParent(stray)) ?? visibility, depth);
    }
  }

  /**
   * An editor's text is its value, so only the controls in it get lines.
   * @param {Element} editor @param {Visibility} visibility @param {number} depth
   */
  addEditorControls(editor, visibility, depth) {
    const { skipsText } = this;
    this.skipsText = true;
    this.walkChildren(editor, visibility, depth);
    this.flushText(depth);
    this.skipsText = skipsText;
  }

  /** @param {Element} image @param {number} depth */
  addAreas(image, depth) {
    for (const area of listAreas(image)) {
      this.flushText(depth);
      if (this.addLine(buildLine(area, "link", depth), image)) this.addUrl(area, depth + 1);
    }
  }

  /**
   * Merges a node's only text child into `line`, and removes an empty node.
   * @param {Line} line @param {number} lineIndex
   */
  simplifyLine(line, lineIndex) {
    const [, , role, name] = line;
    const childLines = this.lines.slice(lineIndex + 1, lineIndex + 9);
    const isTextLine = (/** @type {Line} */ child) =>
      child[6] === null && /^(text|img|paragraph)$/.test(child[2]);
    if (this.stopped || childLines.length === 8) return;
    const childText = childLines.map((child) => child[3] || child[5]).join("");
    const isRedundant =
      (name && normalizeForComparison(name).includes(normalizeForComparison(childText))) ||
      (childText && childText === line[5]);
    if (childLines.length && childLines.every(isTextLine) && isRedundant) {
      this.truncateLines(lineIndex + 1);
    } else if (childLines.length === 1 && childLines[0][2] === "text" && !line[5]) {
      line[TEXT_NAMED_ROLES.has(role) && !name ? 3 : 5] = childLines[0][5];
      this.lines.pop();
    } else if (role === "cell" && !name && !line[4] && line[6] === null && isSingleControl(childLines)) {
      // The control replaces its cell.
      this.lines.splice(lineIndex, 1);
      this.bytes -= estimateLineSize(line) + 2 * childLines.length;
      for (const child of childLines) child[1]--;
    } else if (
      !childLines.length &&
      !name &&
      !line[5] &&
      line[6] === null &&
      !ROLES_KEPT_WHEN_EMPTY.has(role)
    ) {
      this.truncateLines(lineIndex);
    }
  }

  /** @param {HTMLSelectElement} select @param {number} depth */
  addOptions(select, depth) {
    const options = [...select.options].filter(isOptionDisplayed);
    const optionsByLabel = Map.groupBy(options, (option) => option.label);
    const isSelectDisabled = isDisabled(select);
    const maxCount = this.filter ? MAX_OPTIONS : options.length;
    const startIndex = Math.max(0, options.indexOf(/** @type {HTMLOptionElement} */ (this.from)));
    this.from = null;
    for (const option of options.slice(startIndex, maxCount)) {
      const states =
        isSelectDisabled || option.matches(":disabled")
          ? " [disabled]"
          : option.selected
            ? " [selected]"
            : "";
      const value = optionsByLabel.get(option.label)?.length === 1 ? "" : option.value;
      if (!this.addLine([getNodeId(option), depth, "option", option.label, states, value, null], option))
        return;
    }
    if (options.length > maxCount) {
      this.addLine(
        [getNodeId(select), depth, "text", "", "", `… and ${options.length - maxCount} more options`, null],
        select,
      );
    }
  }

  /** @param {Element} link @param {number} depth */
  addUrl(link, depth) {
    const href = link.getAttribute("href") ?? "";
    if (!href || href === "#" || /^\s*javascript:/i.test(href)) return;
    /** @type {Line} */
    const line = [getNodeId(link), depth, "/url", "", "", truncateText(href, MAX_URL_LENGTH), null];
    this.lines.push(line);
    this.bytes += estimateLineSize(line);
  }
}

/** @param {Line} line of a row @param {number} column the index of its first cell in this part */
function markResumedRow(line, column) {
  if (column > 0) line[4] += ` [firstColumn=${column + 1}]`;
}

/**
 * True for a presentational table, or one without headers or a name that contains a table and has one row or
 * is nested.
 * @param {HTMLTableElement} table
 */
function isLayoutTable(table) {
  if (matchesSelector(table, "[role=presentation], [role=none]")) return true;
  if (
    matchesSelector(table, ANNOTATED_SELECTOR) ||
    table.caption ||
    table.tHead ||
    !table.getElementsByTagName("table")[0]
  )
    return false;
  if ([...table.rows].some((row) => row.querySelector(":scope > th"))) return false;
  return table.rows.length === 1 || Boolean(table.parentElement?.closest("table"));
}

/** Returns the state that marks a non-control element as interactive, or "". @param {Visit} visit */
function formatPointerState({ element, tag, visibility, parent }) {
  if (tag === "html" || tag === "body") return "";
  if (tag === "label" && /** @type {HTMLLabelElement} */ (element).control) return "";
  if (element.getAttribute("draggable") === "true") return " [draggable]";
  const { cursor } = visibility.style;
  if (/^(pointer|move|grab)$/.test(cursor) && parent.style.cursor !== cursor) return ` [cursor=${cursor}]`;
  // Lists and tables often handle their rows' clicks by event delegation.
  const container = tag === "li" || tag === "tr" ? element.parentElement : null;
  const table = container && tag === "tr" && container.parentElement;
  if (
    !hasClickListener(element) &&
    !(container && hasClickListener(container)) &&
    !(table && hasClickListener(table))
  )
    return "";
  if (isCellDivider(element, visibility.box)) return "";
  // A listener on a container of controls or long text is assumed to be event delegation.
  if (element.querySelector(WIDGET_SELECTOR)) return "";
  return (element.textContent?.length ?? 0) < 300 && visibility.box.height > 0 ? " [clickable]" : "";
}

/**
 * Whether `element` is an image without interactive descendants.
 * @param {Element} element @param {string} role
 */
const isStaticImage = (element, role) => role === "img" && !element.querySelector("a, button, [role]");

/** Such a cell gets a ref, since a user can select, sort or edit it. @param {Element} element @param {string} role */
const isFocusableCell = (element, role) =>
  CELL_ROLES.has(role) && (element.hasAttribute("tabindex") || element.hasAttribute("aria-sort"));

/** Whether `element` is a column's resize handle that a data row repeats. @param {Element} element @param {{ width: number }} box */
const isCellDivider = (element, box) =>
  box.width <= MAX_DIVIDER_WIDTH_PX &&
  !element.hasChildNodes() &&
  getRole(element) === "generic" &&
  element.previousElementSibling !== null &&
  /^(cell|gridcell|rowheader)$/.test(getRole(element.previousElementSibling));

/** @param {Line[]} lines */
const isSingleControl = ([first, ...rest]) =>
  first && CONTROL_ROLES.has(first[2]) && rest.every((line) => line[2] === "/url");

/** @param {string} text */
const normalizeForComparison = (text) => text.replace(/\s/g, "").toUpperCase();

/** A label's text is its control's name, so it is not shown a second time. @param {Element} element */
function isControlLabel(element) {
  const control = element instanceof HTMLLabelElement && element.control;
  if (!control || control.hasAttribute("aria-label") || control.hasAttribute("aria-labelledby")) return false;
  return (element.textContent?.length ?? 0) < 300 && isVisible(control);
}
