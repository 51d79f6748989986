// Finds the occurrences of a text in an element, as ranges of its readable text nodes.

import { getTextRects } from "./geometry.js";
import { isInline } from "./text_gaps.js";
import { TextReader } from "./text_reader.js";
import { getChildren, getParent, getTag } from "./tree.js";
import { getVisibility, SKIPPED_TAGS } from "./visibility.js";

/** @typedef {[start: number, end: number]} Span */
/** @typedef {{ node: Text, start: number, end: number }} RangePart */

const WORD_CHARACTER = "[\\p{L}\\p{N}_]";

/**
 * Returns the closest kind of match that `source` has. The same case ranks first, then a whole word, then the
 * same whitespace.
 * @param {string} source @param {string} query @returns {Span[]}
 */
export function findOccurrences(source, query) {
  const words = query.split(/\s+/).filter(Boolean);
  const patterns = [RegExp.escape(query), words.map(RegExp.escape).join("[\\s\\u200b]+")].filter(Boolean);
  const prefix = new RegExp(`^${WORD_CHARACTER}`, "u").test(query) ? `(?<!${WORD_CHARACTER})` : "";
  const suffix = new RegExp(`${WORD_CHARACTER}$`, "u").test(query) ? `(?!${WORD_CHARACTER})` : "";
  for (const flags of ["gu", "giu"]) {
    for (const pattern of [...patterns.map((inner) => prefix + inner + suffix), ...patterns]) {
      const matches = [...source.matchAll(new RegExp(pattern, flags))];
      if (matches.length) return matches.map(({ index, 0: match }) => [index, index + match.length]);
    }
  }
  return [];
}

/** The readable text nodes of an element as one string, with a line break between blocks. */
export class TextIndex {
  source = "";
  /** @type {{ node: Text, offset: number }[]} */
  entries = [];
  reader = new TextReader(getVisibility);
  isAtBlockEdge = false;

  /** @param {Element} element */
  constructor(element) {
    this.addElement(element);
  }

  /** @param {Element} element */
  addElement(element) {
    const visibility = SKIPPED_TAGS.has(getTag(element)) ? null : getVisibility(element);
    if (!visibility) return;
    const isBlock = !isInline(visibility) || getTag(element) === "br";
    this.isAtBlockEdge ||= isBlock;
    for (const child of getChildren(element)) {
      if (child instanceof Element) this.addElement(child);
      else if (child instanceof Text && this.reader.readText(child, visibility)) this.addText(child);
    }
    this.isAtBlockEdge ||= isBlock;
  }

  /** @param {Text} node */
  addText(node) {
    if (this.isAtBlockEdge && this.entries.length) this.source += "\n";
    this.isAtBlockEdge = false;
    this.entries.push({ node, offset: this.source.length });
    this.source += node.data.replaceAll("\u00a0", " ");
  }

  /** @param {Span} span @returns {RangePart[]} */
  getParts([start, end]) {
    return this.entries
      .filter(({ node, offset }) => offset < end && offset + node.length > start)
      .map(({ node, offset }) => ({
        node,
        start: Math.max(start - offset, 0),
        end: Math.min(end - offset, node.length),
      }));
  }
}

/** Returns the rect of the first line of `part`, if it is drawn. @param {RangePart} part */
export const getPartRect = ({ node, start, end }) =>
  [...getTextRects(node, start, end)].find(({ width }) => width > 0);

/** `Element.scrollIntoView` is not enough for a text in an element that exceeds its container. @param {RangePart} part */
export function scrollPartIntoView(part) {
  const parent = getParent(part.node);
  parent?.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  for (let ancestor = parent; ancestor; ancestor = getParent(ancestor)) {
    const rect = getPartRect(part);
    const isViewport = ancestor === document.scrollingElement;
    if (!rect || !(isViewport || getVisibility(ancestor)?.isScrollable)) continue;
    const box = isViewport ? new DOMRect(0, 0, innerWidth, innerHeight) : ancestor.getBoundingClientRect();
    const left = rect.left < box.left || rect.right > box.right ? rect.left - box.left - box.width / 2 : 0;
    const top = rect.top < box.top || rect.bottom > box.bottom ? rect.top - box.top - box.height / 2 : 0;
    ancestor.scrollBy({ left, top, behavior: "instant" });
  }
}
