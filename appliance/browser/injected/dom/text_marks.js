// Marks text that is struck through, raised or lowered. Each text node is wrapped in Unicode noncharacters,
// which are merged and rendered once the whole text run is known.

import { getTag } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ kind: keyof typeof DELIMITERS, isFromTag: boolean }} Mark */

const DELIMITERS = { del: "\ufdd0\ufdd1", sup: "\ufdd2\ufdd3", sub: "\ufdd4\ufdd5" };
const KINDS = /** @type {const} */ (["del", "sup", "sub"]);
const DELIMITER = /[\ufdd0-\ufdd5]/;
const ADJACENT_MARKS = /\ufdd1(\s*)\ufdd0|\ufdd3(\s*)\ufdd2|\ufdd5(\s*)\ufdd4/g;
const INNERMOST_MARK = /([\ufdd0\ufdd2\ufdd4])([^\ufdd0-\ufdd5]*)[\ufdd1\ufdd3\ufdd5]/g;
const MAX_NESTING = 4;
/** Raised text that means the same on the baseline: symbols, and footnote references in brackets. */
const UNMARKED_SUPERSCRIPT = /^([®™©℠*†‡§°%\p{Sc}]+|\[.*|\])$/u;
const SMALL_FONT_RATIO = 0.85;
/** @type {Mark[]} */
const NO_MARKS = [];

/** The marks of an element's own text, outermost first. @param {Visibility} visibility @returns {Mark[]} */
export function getMarks(visibility) {
  if (!visibility.marks) {
    const { parent, display, style, position, element, pseudo } = visibility;
    let marks = parent ? getMarks(parent) : NO_MARKS;
    const tag = pseudo ? "" : getTag(element);
    // A text decoration does not propagate to an atomic inline or to an out-of-flow box.
    if (marks.length && (display.startsWith("inline-") || position === "absolute" || position === "fixed"))
      marks = marks.filter(({ kind, isFromTag }) => kind !== "del" || isFromTag);
    const isStruck =
      style.textDecorationLine.includes("line-through") && !/^rgba.*, 0\)$/.test(style.textDecorationColor);
    if ((isStruck || tag === "del") && !marks.some(({ kind }) => kind === "del"))
      marks = [...marks, { kind: "del", isFromTag: /^(del|s|strike)$/.test(tag) }];
    const kind = tag === "sup" || tag === "sub" ? tag : getScriptKind(visibility);
    if (kind && marks.length < MAX_NESTING) marks = [...marks, { kind, isFromTag: kind === tag }];
    visibility.marks = marks;
  }
  return visibility.marks;
}

/** @param {Visibility} visibility @returns {"sup" | "sub" | null} */
function getScriptKind({ display, style, position, parent, element }) {
  if (display.endsWith("math") && parent && element !== parent.element.firstElementChild) {
    const parentTag = getTag(parent.element);
    if (parentTag === "msubsup") return element.nextElementSibling ? "sub" : "sup";
    return parentTag === "msup" ? "sup" : parentTag === "msub" ? "sub" : null;
  }
  if (!display.startsWith("inline") || !parent) return null;
  const { verticalAlign } = style;
  if (verticalAlign === "super") return "sup";
  if (verticalAlign === "sub") return "sub";
  if (verticalAlign === "baseline" && position !== "relative") return null;
  // Other offsets also align icons and badges, so they count only for a small number.
  const fontSize = Number.parseFloat(style.fontSize);
  if (fontSize > SMALL_FONT_RATIO * Number.parseFloat(parent.style.fontSize)) return null;
  if (!/^[-+−]?\d+$/.test(element.textContent)) return null;
  if (verticalAlign.endsWith("top")) return "sup";
  const rise =
    (Number.parseFloat(verticalAlign) || 0) -
    (position === "relative" ? Number.parseFloat(style.top) || 0 : 0);
  return Math.abs(rise) < fontSize / 4 ? null : rise > 0 ? "sup" : "sub";
}

/** Wraps `text`, without its outer whitespace, in delimiters. @param {string} text @param {Mark[]} marks */
export function applyMarks(text, marks) {
  const trimmed = marks.length ? text.trim() : "";
  if (!trimmed) return text;
  const wrapped = marks.reduceRight(
    (inner, { kind }) => DELIMITERS[kind][0] + inner + DELIMITERS[kind][1],
    trimmed,
  );
  const start = text.length - text.trimStart().length;
  return text.slice(0, start) + wrapped + text.slice(start + trimmed.length);
}

/** @param {string} text @param {"sup" | "sub"} kind */
export const applyScript = (text, kind) => applyMarks(text, [{ kind, isFromTag: false }]);

/** @param {Mark[]} marks @returns {Mark[]} */
export const addDeletionMark = (marks) =>
  marks.some(({ kind }) => kind === "del") ? marks : [{ kind: "del", isFromTag: false }, ...marks];

/** Renders the delimiters as `~~old~~`, `10^3` and `H_{2}O`, or as tags. @param {string} text */
export function renderMarks(text, asHtml = false) {
  if (!DELIMITER.test(text)) return text;
  let result = text;
  for (let level = 0; level < MAX_NESTING; level++) result = result.replace(ADJACENT_MARKS, "$1$2$3");
  for (let level = 0; level < MAX_NESTING; level++) {
    result = result.replace(INNERMOST_MARK, (match, opener, content, index, source) => {
      const kind = KINDS[(opener.charCodeAt(0) - 0xfdd0) / 2];
      if (asHtml) return `<${kind}>${content}</${kind}>`;
      if (kind === "del") return `~~${content}~~`;
      if (kind === "sub") return `_{${content}}`;
      const end = index + match.length;
      return formatSuperscript(content, source[index - 1] ?? "", source.slice(end, end + 2));
    });
  }
  return result;
}

/** @param {string} content @param {string} before @param {string} after */
function formatSuperscript(content, before, after) {
  const isOrdinal = /\d/.test(before) && /^(st|nd|rd|th)$/.test(content);
  if (isOrdinal || UNMARKED_SUPERSCRIPT.test(content)) return content;
  const isDelimited = /^[-+−]?[\p{L}\p{N}]+$/u.test(content) && !/^([\p{L}\p{N}]|[.,]\d)/u.test(after);
  return isDelimited ? `^${content}` : `^{${content}}`;
}

/** Removes rendered marks, but keeps two numbers apart: `H_{2}O` is `H2O`, `19^99` is `19 99`. @param {string} text */
export function removeMarks(text) {
  if (!/[~^{]/.test(text)) return text;
  return text
    .replace(/[_^]\{([^{}]*)\}/g, "\0$1\0")
    .replace(/~~|\^/g, "\0")
    .replace(/(?<=\d)\0+(?=[-+−]?\d)/g, " ")
    .replaceAll("\0", "");
}
