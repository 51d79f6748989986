// Renders the visible elements as HTML, with current field values and without scripts or styles.

import { getEditorSurface } from "../dom/editor_surfaces.js";
import { readEditorText } from "../dom/editor_text.js";
import { maskUnreadableValue } from "../dom/field_legibility.js";
import { getRole, parseWordSet } from "../dom/roles.js";
import { isSecret } from "../dom/states.js";
import { truncateText } from "../dom/tree.js";
import { isOptionDisplayed } from "../dom/visibility.js";
import { formatCellIcon } from "./cell_icons.js";
import { CELL_ROLES } from "./table_layout.js";
import { isBlock, isLeaf, Walker } from "./walker.js";

/** Other attributes are omitted because they could contain hidden text. */
const ALLOWED_ATTRIBUTES =
  parseWordSet(`id class name type href src alt title role for placeholder action method target lang dir
  colspan rowspan start reversed scope open disabled readonly required multiple min max step contenteditable draggable
  data-testid aria-label aria-labelledby aria-expanded aria-checked aria-selected aria-disabled
  aria-colindex aria-colspan aria-rowspan inert`);
const CELL_ATTRIBUTES = parseWordSet("role colspan rowspan aria-colindex aria-colspan aria-rowspan");
const VOID_TAGS = parseWordSet("area br col embed hr img input wbr");
const MAX_ATTRIBUTE_LENGTH = 300;

export class HtmlWalker extends Walker {
  rendersHtml = true;
  /** Whether the whitespace of the current text node is significant. */
  isTextPreserved = false;

  /** @param {import("./walker.js").Limits} limits */
  constructor(limits) {
    super(limits);
    this.reader.omitsTagMarks = true;
  }

  /** The attributes of a list give its numbers, unless CSS sets their style. @param {Element} element */
  shouldReadMarkers(element) {
    return (
      element instanceof HTMLLIElement &&
      getComputedStyle(element).listStyleType !== "decimal" &&
      !element.parentElement?.hasAttribute("type")
    );
  }

  /** @param {import("./walker.js").Visit} visit @param {number} depth */
  visitElement({ element, tag, isVisible: isRendered, visibility, parent }, depth) {
    const isBlockLevel = isBlock(visibility) && visibility.display !== "table-cell";
    const isFrame = isRendered && getRole(element) === "iframe";
    // An invisible cell keeps its tag, so that the cells after it keep their columns.
    const isEmptyCell = !isRendered && parent.isVisible && CELL_ROLES.has(getRole(element));
    const includesTag = (isRendered || isEmptyCell) && tag !== "slot" && !(isFrame && this.scope);
    const isIcon = tag === "svg" && !element.querySelector("text, a, foreignObject");
    if (isBlockLevel) this.flushText(depth);
    else if (isBlock(visibility) || tag === "br") this.reader.endRun();
    // A resumed walk starts inside elements whose start tags have already been emitted.
    if (includesTag && !this.from) {
      this.textStart ??= element;
      this.text += `<${tag}${formatAttributes(element, isEmptyCell ? CELL_ATTRIBUTES : ALLOWED_ATTRIBUTES)}>`;
    }
    if (tag === "pre") this.isPreformatted = true;
    if (isFrame) this.addFrame(element);
    else if (isRendered && getEditorSurface(element)) this.writePreservedText(readEditorText(element));
    else if (!isLeaf(tag) && !isIcon) this.walkChildren(element, visibility, depth);
    else if (isRendered && element instanceof HTMLTextAreaElement)
      this.writePreservedText(isSecret(element) ? "" : maskUnreadableValue(element, element.value));
    else if (isRendered) this.text += formatOptions(element);
    if (isRendered && !element.firstElementChild && CELL_ROLES.has(getRole(element)))
      this.writeCellIcon(element);
    if (includesTag && !VOID_TAGS.has(tag)) this.writeEndTag(`</${tag}>`, element);
    if (isBlockLevel) this.flushText(depth);
    else if (tag === "br") this.flushIfLong(depth);
  }

  /** An icon that the cell's own style draws has no tag. @param {Element} cell */
  writeCellIcon(cell) {
    if (!cell.textContent.trim()) this.text += escapeHtml(formatCellIcon(cell));
  }

  /** @param {string} text @param {Element} element */
  writeEndTag(text, element) {
    const lastLine = this.lines.at(-1);
    if (this.textStart) this.text += text;
    else if (lastLine?.[2] === "iframe") this.emitPlainText(text, element, "");
    else if (lastLine && !this.stopped) {
      lastLine[5] += text;
      this.bytes += text.length;
    }
  }

  /** @param {Text} node @param {import("../dom/visibility_state.js").Visibility} visibility */
  visitText(node, visibility) {
    this.isTextPreserved = visibility.style.whiteSpaceCollapse !== "collapse";
    super.visitText(node, visibility);
  }

  /** @param {string} text */
  writeText(text) {
    if (this.isTextPreserved) return this.writePreservedText(text);
    // Editors indent with no-break spaces where whitespace collapses.
    const collapsed = text.replace(/[ \t\r\n]+/g, " ");
    if (/\u00a0[\u00a0 ]/.test(collapsed)) this.writePreservedText(collapsed.replaceAll("\u00a0", " "));
    else this.text += escapeHtml(collapsed);
  }

  /** @param {string} text */
  writePreservedText(text) {
    this.isPreformatted ||= /\s/.test(text);
    this.text += escapeHtml(text);
  }

  /** @param {string} text @param {Node} start */
  emitText(text, start) {
    this.emitPlainText(text, start, "\n");
  }
}

/** @param {string} text */
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** @param {string} name @param {string} value */
function formatAttribute(name, value) {
  const truncated = truncateText(value, MAX_ATTRIBUTE_LENGTH);
  return value ? ` ${name}="${escapeHtml(truncated).replaceAll('"', "&quot;")}"` : ` ${name}`;
}

/** @param {Element} element @param {Set<string>} allowedNames */
function formatAttributes(element, allowedNames) {
  const names = element.getAttributeNames().filter((name) => allowedNames.has(name));
  if (element instanceof HTMLLIElement && element.hasAttribute("value")) names.push("value");
  let text = names.map((name) => formatAttribute(name, element.getAttribute(name) ?? "")).join("");
  if (element instanceof HTMLInputElement && element.value) {
    text += isSecret(element)
      ? " data-filled"
      : formatAttribute("value", maskUnreadableValue(element, element.value));
    if (element.checked) text += " checked";
  }
  return text;
}

/** @param {Element} element */
function formatOptions(element) {
  if (!(element instanceof HTMLSelectElement)) return "";
  const formatOption = (/** @type {HTMLOptionElement} */ { value, selected, label }) =>
    `<option${formatAttribute("value", value)}${selected ? " selected" : ""}>${escapeHtml(label)}</option>`;
  return [...element.options].filter(isOptionDisplayed).map(formatOption).join("");
}
