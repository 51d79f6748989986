// Traverses the visible elements once, and stops at the limits instead of truncating afterwards. Each
// snapshot mode is a subclass that defines the output for an element.

import { getEditorSurface, listEditorNodes } from "../dom/editor_surfaces.js";
import { getDrawnChildren } from "../dom/generated_text.js";
import { getGraphicConcealment } from "../dom/legibility.js";
import { recordHostCandidate } from "../dom/shadow_hosts.js";
import { isInline } from "../dom/text_gaps.js";
import { renderMarks } from "../dom/text_marks.js";
import { TextReader } from "../dom/text_reader.js";
import {
  containsNode,
  findClosest,
  findClosestBySelector,
  getChildren,
  getElementAtPoint,
  getFocusedElement,
  getNodeId,
  getParent,
  getShadowRoot,
  getTag,
  matchesSelector,
  normalizeWhitespace,
  truncateText,
} from "../dom/tree.js";
import { sortByRowIndex } from "../dom/virtual_grids.js";
import { getVisibility, isVisible } from "../dom/visibility.js";
import { getTextVisibility } from "../dom/visibility_state.js";
import { OmissionCounter } from "./omissions.js";
import { TableLayouts } from "./table_layout.js";

/** @typedef {import("./lines.js").Line} Line */
/** @typedef {import("../dom/visibility_state.js").Visibility} Visibility */
/** @typedef {{ bytes: number, refs: number, depth: number }} Limits */
/** @typedef {(element: Element, walk: Walker) => DOMRect | null} ElementFilter Returns null to skip it. */
/** @typedef {{ selected: Set<Node>, ancestors: Set<Node>, query: string, excerpt: (text: string) => string, concealed: Element[] }} SearchScope The nodes that `find` selects. */
/** @typedef {{ element: Element, tag: string, isVisible: boolean, visibility: Visibility, parent: Visibility }} Visit */

const CHUNK_LENGTH = 1500;
const MAX_TEXT_RUN_LENGTH = 10_000;

export class Walker {
  /** @type {Line[]} */
  lines = [];
  /** The node at which a limit stopped the walk, or else the first skipped node. @type {Node | null} */
  next = null;
  cutBy = "";
  stopped = false;
  bytes = 0;
  refs = 0;
  text = "";
  /** @type {Node | null} */
  textStart = null;
  isPreformatted = false;
  /** True where only controls are emitted. */
  skipsText = false;
  /** Dialog libraries set `aria-hidden` on the rest of the page. */
  hasOpenDialog = false;
  /** @type {ElementFilter | null} */
  filter = null;
  /** @type {SearchScope | null} */
  scope = null;
  isInSelected = false;
  /** The node at which a truncated walk resumes. Null once it is reached. @type {Node | null} */
  from = null;
  skippedChunkCount = 0;
  reader = new TextReader(getVisibility);
  omissions = new OmissionCounter();
  tableLayouts = new TableLayouts();
  rendersHtml = false;
  isInInert = false;
  /** @type {Element | null} */
  root = null;
  /** The nodes that draw an editor's text, which is the value of its hidden input. @type {Set<Node>} */
  editorNodes = new Set();

  /** @param {Limits} limits */
  constructor(limits) {
    this.limits = limits;
  }

  /** @param {Element} root */
  walkRoot(root) {
    this.root = root;
    this.reader.readsEachChild = !this.filter && !this.scope;
    const dialogs = [...document.querySelectorAll("[role=dialog], [role=alertdialog]")];
    this.hasOpenDialog = dialogs.some(
      (dialog) => isVisible(dialog) && !findClosestBySelector(dialog, "[aria-hidden=true]"),
    );
    this.editorNodes = new Set(listEditorNodes(root, root));
    const parent = getVisibility(getParent(root));
    if (parent) this.walkElement(root, parent, 0);
    this.flushText(0);
    return this;
  }

  /** @param {Element} element @param {Visibility} parent @param {number} depth */
  walkElement(element, parent, depth) {
    if (element === this.from) this.from = null;
    const box = this.filter?.(element, this);
    if (box === null) {
      this.cutBy ||= "view";
      return;
    }
    const tag = getTag(element);
    const visibility = getVisibility(element, parent, box);
    const isRendered =
      visibility?.isVisible ||
      ((tag === "input" || tag === "select" || getEditorSurface(element) !== null) &&
        isVisible(element, visibility, parent));
    if (!visibility && !isRendered) return;
    const isInert = element.hasAttribute("inert");
    if (this.hasOpenDialog && (isInert || element.ariaHidden === "true")) return;
    if (visibility?.isVisible && (tag === "img" || tag === "iframe") && this.omitGraphic(visibility)) return;
    if (visibility)
      recordHostCandidate(element, tag, visibility.display === "contents" ? new DOMRect() : visibility.box);
    const visit = { element, tag, isVisible: isRendered, visibility: visibility ?? parent, parent };
    const { isInInert } = this;
    this.isInInert ||= isInert;
    if (!this.scope || this.isInSelected) {
      this.visitElement(visit, depth);
    } else if (this.scope.selected.has(element)) {
      this.isInSelected = true;
      this.visitElement(visit, depth);
      this.isInSelected = false;
    } else {
      this.flushText(depth);
      this.walkChildren(element, visit.visibility, depth);
      this.flushText(depth);
    }
    this.isInInert = isInInert;
  }

  /** Whether an image or a frame is too small, faint or blurred to show its text. @param {Visibility} visibility */
  omitGraphic(visibility) {
    const concealment = getGraphicConcealment(visibility);
    const { element } = visibility;
    const text = element instanceof HTMLImageElement ? element.alt : getTag(element);
    this.omissions.addText(text, visibility, concealment);
    return concealment !== "";
  }

  /** @param {Visit} visit @param {number} depth */
  visitElement({ element, tag, visibility }, depth) {
    if (tag === "br") {
      this.text += this.isPreformatted ? "\n" : " ";
      this.reader.endRun();
      this.flushIfLong(depth);
    } else if (!isLeaf(tag)) {
      const isBlockLevel = isBlock(visibility);
      if (isBlockLevel) this.flushText(depth);
      this.walkChildren(element, visibility, depth);
      if (isBlockLevel) this.flushText(depth);
    }
  }

  /** @param {Element} element @param {Visibility} visibility @param {number} depth */
  walkChildren(element, visibility, depth) {
    const scope = this.isInSelected ? null : this.scope;
    const shadowRoot = getShadowRoot(element);
    for (const node of shadowRoot ? listEditorNodes(element, shadowRoot) : []) this.editorNodes.add(node);
    const children = getDrawnChildren(element, this.shouldReadMarkers(element));
    for (const child of sortByRowIndex(this.reader.arrangeChildren(children, visibility))) {
      if (this.stopped) return;
      if (scope && !scope.selected.has(child) && !scope.ancestors.has(child)) continue;
      if (this.isBeforeStart(child) || (!scope && this.editorNodes.has(child))) continue;
      if (child instanceof Element) {
        this.walkElement(child, visibility, depth);
      } else if (child instanceof Text) {
        this.from = null;
        this.visitText(child, getTextVisibility(child, visibility));
      }
    }
  }

  /** Whether a previous part has returned all of `node`. @param {Node} node */
  isBeforeStart(node) {
    return this.from && node !== this.from && !(node instanceof Element && containsNode(node, this.from));
  }

  /** @param {Text} node @param {Visibility} visibility */
  visitText(node, visibility) {
    if (this.skipsText) {
      // Controls may appear on scrolling too.
      if (!visibility.isVisible) this.omissions.addText(node.data, visibility, "hidden");
      return;
    }
    const collapseMode = this.textStart ? "" : visibility.style.whiteSpaceCollapse;
    // Leading whitespace is indentation where it is preserved.
    const trimsStart = !this.textStart && collapseMode !== "preserve" && collapseMode !== "break-spaces";
    if (trimsStart && !node.data.trim()) return;
    const text = this.reader.readText(node, visibility);
    this.omissions.addText(node.data, visibility, this.reader.concealment);
    if (!text || !this.shouldWriteText(visibility.element)) return;
    if (!this.textStart) this.isPreformatted = collapseMode !== "collapse";
    this.textStart ??= node;
    this.writeText(trimsStart && this.isPreformatted ? text.trimStart() : text);
  }

  /** Counts the unreadable own text of an element that the walk does not reach. @param {Element} element */
  countOmittedText(element) {
    const visibility = getVisibility(element);
    for (const child of visibility ? getChildren(element) : []) {
      if (!visibility || !(child instanceof Text)) continue;
      this.reader.readText(child, visibility);
      this.omissions.addText(child.data, visibility, this.reader.concealment);
    }
    this.reader.endRun();
  }

  /** @param {Element} _element */
  shouldReadMarkers(_element) {
    return !this.skipsText;
  }

  /** @param {Element} _parent */
  shouldWriteText(_parent) {
    return true;
  }

  /** @param {string} text */
  writeText(text) {
    this.text += text;
  }

  /**
   * Limits are checked when a text run ends, and a page with only `br` separators is a single run.
   * @param {number} depth
   */
  flushIfLong(depth) {
    if (this.text.length > MAX_TEXT_RUN_LENGTH) this.flushText(depth);
  }

  /** Emits the buffered text run. @param {number} depth */
  flushText(depth) {
    const start = this.textStart;
    const source = start ? renderMarks(this.text, this.rendersHtml) : "";
    const text =
      source && (this.isPreformatted ? source.replace(/^\s*\n/, "").trimEnd() : normalizeWhitespace(source));
    this.reader.endRun();
    this.text = "";
    this.textStart = null;
    this.isPreformatted = false;
    if (start && text) this.emitText(this.scope ? this.scope.excerpt(text) : text, start, depth);
  }

  /** @param {string} text @param {Node} start @param {number} depth */
  emitText(text, start, depth) {
    for (const [chunk] of this.splitIntoChunks(text)) {
      if (!this.addLine([getNodeId(start), depth, "text", "", "", chunk.trimEnd(), null], start)) return;
    }
  }

  /**
   * For the plain text modes, in which a line's `states` field stores the separator before it.
   * @param {string} text @param {Node} start @param {string} separator
   */
  emitPlainText(text, start, separator) {
    for (const [chunk, isFirst] of this.splitIntoChunks(text)) {
      if (!this.addLine([getNodeId(start), 0, "text", "", isFirst ? separator : "", chunk, null], start))
        return;
    }
  }

  /**
   * Splits `text`, at spaces where possible, and skips the chunks that a previous part returned.
   * @param {string} text @returns {Generator<[string, boolean]>}
   */
  *splitIntoChunks(text) {
    const size = Math.min(CHUNK_LENGTH, this.limits.bytes >> 3);
    let skipCount = this.skippedChunkCount;
    this.skippedChunkCount = 0;
    for (let start = 0; start < text.length;) {
      let end = Math.min(start + size, text.length);
      if (end < text.length) {
        const space = text.slice(start, end).lastIndexOf(" ");
        if (space > size / 2) end = start + space + 1;
        else if (/[\ud800-\udbff]/.test(text[end - 1])) end--;
      }
      if (skipCount-- <= 0) yield [text.slice(start, end), start === 0];
      start = end;
    }
  }

  /** @param {Line} line @param {Node} node */
  addLine(line, node) {
    if (this.stopped) return false;
    line[5] = truncateText(line[5], 2 * CHUNK_LENGTH);
    const size = estimateLineSize(line);
    const refs = this.refs + (line[6] === null ? 0 : 1);
    if (this.bytes + size > this.limits.bytes || refs > this.limits.refs) {
      this.stopped = true;
      this.cutBy = refs > this.limits.refs ? "refs" : "bytes";
      this.next = node;
      return false;
    }
    this.bytes += size;
    this.refs = refs;
    this.lines.push(line);
    return true;
  }

  /** Adds the line at which the gateway inserts the content of `frame`. @param {Element} frame */
  addFrame(frame) {
    this.flushText(0);
    this.addLine([getNodeId(frame), 0, "iframe", "", "", "", null], frame);
  }

  /** @param {number} startIndex */
  truncateLines(startIndex) {
    for (const line of this.lines.splice(startIndex)) this.bytes -= estimateLineSize(line);
  }
}

const LEAF_TAGS = new Set(
  "input textarea select img iframe frame progress meter video audio script style noscript".split(" "),
);

/** @param {string} tag */
export const isLeaf = (tag) => LEAF_TAGS.has(tag);

/** @param {Visibility} visibility */
export const isBlock = (visibility) => !isInline(visibility);

/** Estimates the size in bytes of the line as the gateway renders it. @param {Line} line */
export const estimateLineSize = ([, depth, role, name, states, text, fingerprint]) =>
  2 * depth + role.length + name.length + states.length + text.length + (fingerprint === null ? 5 : 16);

/**
 * Returns the topmost modal dialog, or else the root element. Only the topmost can have focus or be
 * hit-tested.
 */
export function getPageRoot() {
  const findModal = (/** @type {Element | null} */ element) =>
    findClosest(element, (ancestor) => matchesSelector(ancestor, "dialog:modal"));
  const focusedModal = findModal(getFocusedElement());
  if (focusedModal) return focusedModal;
  const firstModal = document.querySelector("dialog:modal");
  return firstModal
    ? (findModal(getElementAtPoint(innerWidth / 2, innerHeight / 2)) ?? firstModal)
    : document.documentElement;
}
