// Reads the text of an editor with its line breaks and indentation.

import {
  findScrollbar,
  getEditContext,
  getEditorSurface,
  getEditorView,
  isOutOfFlow,
} from "./editor_surfaces.js";
import { maskUnreadableValue } from "./field_legibility.js";
import { getDrawnChildren } from "./generated_text.js";
import { getTextRects } from "./geometry.js";
import { getStyleConcealment } from "./legibility.js";
import { isEditingHost } from "./roles.js";
import { redactText } from "./secret_guard.js";
import { getElementValue, isSecret } from "./states.js";
import { isInline } from "./text_gaps.js";
import { renderMarks } from "./text_marks.js";
import { TextReader } from "./text_reader.js";
import { findClosest, getChildren, getParent, getTag, getVirtualKey, matchesSelector } from "./tree.js";
import { getVisibility, SKIPPED_TAGS } from "./visibility.js";
import { getTextVisibility } from "./visibility_state.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ text: string, rects: DOMRectList, visibility: Visibility, root: Node }} Fragment */

/** The line that replaces the lines which a virtualized editor has not drawn. */
export const OMITTED_LINES = "…";
const MAX_BLANK_LINES = 200;

/** Editors draw a space as U+00A0, and put a zero-width character in an empty line. @param {string} text */
export const normalizeEditorText = (text) =>
  text
    .replace(/\r\n?/g, "\n")
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\ufeff\u00ad]/g, "");

/** Joins text nodes into lines by the rules of CSS `white-space`. */
class LineBuilder {
  /** @type {string[]} */
  lines = [];
  line = "";
  hasPendingSpace = false;
  /** The line has only a list marker, which shares it with the item's first block. */
  hasOnlyMarker = false;

  /** @param {string} text @param {string} collapseMode the value of `white-space-collapse` */
  addText(text, collapseMode) {
    const isPreserved = collapseMode === "preserve" || collapseMode === "break-spaces";
    for (const [index, part] of (collapseMode === "collapse" ? [text] : text.split("\n")).entries()) {
      if (index) this.breakLine();
      const collapsed = isPreserved ? part : part.replace(/[ \t\r\n]+/g, " ");
      const content = isPreserved ? part : collapsed.replace(/^ | $/g, "");
      this.hasPendingSpace ||= !isPreserved && collapsed.startsWith(" ");
      if (!content) continue;
      this.line += this.hasPendingSpace && this.line ? ` ${content}` : content;
      this.hasPendingSpace = !isPreserved && collapsed.endsWith(" ");
      this.hasOnlyMarker = false;
    }
  }

  breakLine() {
    this.lines.push(this.line);
    [this.line, this.hasPendingSpace, this.hasOnlyMarker] = ["", false, false];
  }

  endBlock() {
    if (this.line && !this.hasOnlyMarker) this.breakLine();
  }
}

/**
 * A virtualized editor keeps its scroll height with an empty block in place of the undrawn lines.
 * @param {Visibility} visibility
 */
const isSpacer = ({ element, box, style }) =>
  box.height > 0 &&
  matchesSelector(element, "div[style*=height]:empty") &&
  style.whiteSpaceCollapse !== "collapse";

/** @param {Element} editor */
export const hasUndrawnLines = (editor) =>
  [...editor.children].flatMap((child) => getVisibility(child) ?? []).some(isSpacer);

/**
 * Reads an editor whose text is its own subtree.
 * @param {Element} editor
 * @param {TextReader | null} reader null reads the source: unreadable text too, and no generated text or widgets
 */
function readSubtree(editor, reader) {
  const builder = new LineBuilder();
  /** @param {Text} node @param {Visibility} parent */
  const visitText = (node, parent) => {
    const visibility = getTextVisibility(node, parent);
    const isMarker = !builder.line && getVirtualKey(node) !== undefined;
    builder.addText(reader?.readText(node, visibility) ?? node.data, visibility.style.whiteSpaceCollapse);
    builder.hasOnlyMarker ||= isMarker && getTag(parent.element) === "li";
  };
  /** @param {Element} element */
  const visitElement = (element) => {
    const tag = getTag(element);
    const visibility = SKIPPED_TAGS.has(tag) ? null : getVisibility(element);
    if (!visibility) return;
    const { display, style } = visibility;
    const isCell = display === "table-cell";
    const isBlock = !isInline(visibility) && !isCell && !isOutOfFlow(style) && style.float === "none";
    if (isBlock || isCell || tag === "br") reader?.endRun();
    if (isBlock) builder.endBlock();
    if (isCell && element.previousElementSibling) builder.addText("\t", "preserve");
    if (tag === "br") builder.breakLine();
    else if (isSpacer(visibility)) builder.addText(OMITTED_LINES, "preserve");
    else if (reader || element.getAttribute("contenteditable") !== "false") {
      for (const child of reader ? getDrawnChildren(element) : getChildren(element)) {
        if (child instanceof Element) visitElement(child);
        else if (child instanceof Text) visitText(child, visibility);
      }
    }
    if (!isBlock) return;
    builder.hasOnlyMarker = false;
    builder.endBlock();
    reader?.endRun();
  };
  visitElement(editor);
  builder.endBlock();
  return normalizeEditorText(renderMarks(builder.lines.join("\n")));
}

/** Returns the readable text nodes of an editor's view. @param {Element} input @param {Element} surface */
function listFragments(input, surface) {
  const { textRoots, hasTextCursor } = getEditorView(input, surface);
  /** @type {Fragment[]} */
  const fragments = [];
  /** @param {Node} node @param {Node} root */
  const visitNode = (node, root) => {
    if (node instanceof Element && !SKIPPED_TAGS.has(getTag(node)))
      for (const child of getChildren(node)) visitNode(child, root);
    const visibility = node instanceof Text ? getVisibility(getParent(node)) : null;
    // Covered text is read too, since an editor's own popups and sticky lines cover parts of it.
    if (!(node instanceof Text && visibility?.isVisible)) return;
    if (node.data.trim() && getStyleConcealment(visibility)) return;
    const { cursor, whiteSpaceCollapse } = visibility.style;
    // Some editors put each line's number inside the line.
    if (hasTextCursor && cursor === "default") return;
    const text = whiteSpaceCollapse === "collapse" ? node.data.replace(/[ \t\n]+/g, " ") : node.data;
    const rects = getTextRects(node);
    if (text && rects.length) fragments.push({ text, rects, visibility, root });
  };
  for (const root of textRoots) visitNode(root, root);
  return fragments;
}

/** Groups fragments by their position, because an editor reuses its line elements in any order. @param {Fragment[]} fragments */
function groupIntoRows(fragments) {
  /** @type {{ top: number, lastTop: number, height: number, fragments: Fragment[] }[]} */
  const rows = [];
  for (const fragment of fragments) {
    const { rects, visibility } = fragment;
    const [{ top, height, left }, lastTop] = [rects[0], rects[rects.length - 1].top];
    const row = rows.findLast((candidate) => Math.abs(candidate.lastTop - top) < height / 2);
    // A block cursor draws a copy of the character under it.
    const isOverlapped = (/** @type {Fragment} */ other) =>
      other.root !== fragment.root && other.rects[0].left <= left + 1 && left + 1 < other.rects[0].right;
    if (!row) {
      const lineHeight = Number.parseFloat(visibility.style.lineHeight) || height;
      rows.push({ top, lastTop, height: lineHeight, fragments: [fragment] });
    } else if (!row.fragments.some(isOverlapped)) {
      row.fragments.push(fragment);
      row.lastTop = lastTop;
    }
  }
  return rows.sort((first, second) => first.top - second.top);
}

/** Reads the lines that are drawn for the hidden `input`. @param {Element} input @param {Element} surface */
function readSurface(input, surface) {
  const rows = groupIntoRows(listFragments(input, surface));
  const lines = rows.flatMap((row, index) => {
    const distance = index ? Math.round((row.top - rows[index - 1].lastTop) / row.height) : 1;
    const text = row.fragments.map((fragment) => fragment.text).join("");
    return [...Array(Math.min(Math.max(distance - 1, 0), MAX_BLANK_LINES)).fill(""), text];
  });
  const [firstRow, lastRow] = [rows[0], rows[rows.length - 1]];
  if (!firstRow) return "";
  const box = surface.getBoundingClientRect();
  /** @param {(edges: DOMRect) => boolean} isOverflowing */
  const hasOverflow = (isOverflowing) =>
    findClosest(
      firstRow.fragments[0].visibility.element,
      (ancestor) => ancestor === surface || isOverflowing(ancestor.getBoundingClientRect()),
    ) !== surface;
  if (hasOverflow(({ top }) => top < firstRow.top - firstRow.height && top < box.top - 1))
    lines.unshift(OMITTED_LINES);
  const reachesBottom = lastRow.lastTop + 3 * lastRow.height > box.bottom;
  const contentBottom = Math.max(box.bottom, lastRow.lastTop + 1.5 * lastRow.height);
  // With a separate scrollbar the text layer has an arbitrary height, and the scrollbar has the text's.
  const scrollbar = findScrollbar(surface, "overflowY");
  const hasLinesBelow = scrollbar
    ? box.top + scrollbar.scrollHeight - scrollbar.scrollTop > contentBottom
    : reachesBottom && hasOverflow(({ bottom }) => bottom > contentBottom);
  if (hasLinesBelow) lines.push(OMITTED_LINES);
  return normalizeEditorText(lines.join("\n"));
}

/** Returns the text that a person can read in `editor`. @param {Element} editor */
export function readEditorText(editor) {
  if (isSecret(editor)) return "";
  const surface = getEditorSurface(editor);
  const text = surface ? readSurface(editor, surface) : readSubtree(editor, new TextReader(getVisibility));
  if (editor instanceof HTMLCanvasElement) return redactText(getEditContext(editor)?.text ?? "");
  // A secret may be wrapped over lines that are not adjacent in the document.
  return text.trim() ? redactText(text) : "";
}

/** Returns the text of a contenteditable element for comparison with its input. @param {Element} editor */
export const readEditorSource = (editor) => readSubtree(editor, null);

/** Returns a field's value, without an editor's hidden text. @param {Element} element @param {string} role */
export function getVisibleValue(element, role) {
  const isTextField = isEditingHost(element) || /^(text|search)box$/.test(role);
  const isEditor = isTextField && (!matchesSelector(element, "input, textarea") || getEditorSurface(element));
  return isEditor ? readEditorText(element) : maskUnreadableValue(element, getElementValue(element, role));
}
