// Decides whether two texts with no whitespace between them are drawn apart. The distance between their
// glyphs decides, so the spans of highlighted code stay joined.

import { getTextRects } from "./geometry.js";
import { getFontSize } from "./legibility.js";
import { getNextSibling, getTag } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ node: Text, text: string, visibility: Visibility, rects?: DOMRectList }} Fragment */

/** The least gap that separates two texts, in em. A space is about 0.25 em wide. */
const MIN_GAP = { digits: 0.1, words: 0.2, punctuation: 1 };
/** Punctuation stays attached across the padding of inline code, as in `(name),`. */
const OPENING_PUNCTUATION = /(?<!\d)[\p{Ps}\p{Pi}\p{Sc}"'#/+−-]$/u;
const CLOSING_PUNCTUATION = /^(?:[\p{Pe}\p{Pf}%"';:!?/]|[.,](?!\d)|-\p{L}|\+$)/u;

/** @param {Fragment} first @param {Fragment} second */
export function areDrawnApart(first, second) {
  const [end, start] = [first.text.slice(-2), second.text.slice(0, 2)];
  if (/\s$/.test(end) || /^\s/.test(start) || getNextSibling(first.node) === second.node) return false;
  const gap = measureGap(first, second) ?? sumSpacing(first.visibility, second.visibility);
  const isBetweenDigits = /\d$/.test(end) && /^\d/.test(start);
  if (gap < 1 && !isBetweenDigits) return false;
  const sizes = [getFontSize(first.visibility), getFontSize(second.visibility)];
  const em = Math.min(...sizes);
  // Cents are often only smaller than their dollars.
  if (isBetweenDigits && em < 0.85 * Math.max(...sizes) && !first.visibility.marks?.length)
    return !second.visibility.marks?.length;
  // A search result's highlight may have padding in the middle of a word.
  const isAttached =
    [first, second].some(({ visibility }) => getTag(visibility.element) === "mark") ||
    CLOSING_PUNCTUATION.test(start) ||
    OPENING_PUNCTUATION.test(end);
  return gap >= em * MIN_GAP[isAttached ? "punctuation" : isBetweenDigits ? "digits" : "words"];
}

/** Returns null if the texts are on different lines or have no rects. @param {Fragment} first @param {Fragment} second */
function measureGap(first, second) {
  if (first.visibility.pseudo || second.visibility.pseudo) return null;
  first.rects ??= getTextRects(first.node);
  second.rects ??= getTextRects(second.node);
  const [before, after] = [first.rects[first.rects.length - 1], second.rects[0]];
  if (!before || !after) return null;
  const overlap = Math.min(before.bottom, after.bottom) - Math.max(before.top, after.top);
  if (overlap < Math.min(before.height, after.height) / 3) return null;
  return Math.max(after.left - before.right, before.left - after.right);
}

/** Sums the margins, borders and paddings between two texts. @param {Visibility} first @param {Visibility} second */
function sumSpacing(first, second) {
  const [firstChain, secondChain] = [listAncestors(first), listAncestors(second)];
  /** @type {(chain: Visibility[], other: Visibility[], side: string) => number} */
  const sumSide = (chain, other, side) =>
    chain
      .filter((visibility) => !other.includes(visibility))
      .reduce((sum, visibility) => sum + getSpacing(visibility, side), 0);
  return sumSide(firstChain, secondChain, "end") + sumSide(secondChain, firstChain, "start");
}

/** Returns `visibility` and its ancestors, up to the nearest block-level element. @param {Visibility} visibility */
function listAncestors(visibility) {
  const chain = [visibility];
  for (let last = visibility; last.parent && (last.pseudo || isInline(last)); last = last.parent)
    chain.push(last.parent);
  return chain;
}

/** @param {Visibility} visibility */
export const isInline = ({ display }) => /^(inline|contents|ruby|math)/.test(display);

/** @param {Visibility} visibility @param {string} side */
function getSpacing(visibility, side) {
  const { display, style } = visibility;
  // A sign that is generated as a flex item or a float is on the line of its number.
  const isBeside =
    visibility.pseudo && (visibility.parent?.display.endsWith("flex") || style.float !== "none");
  if (!isInline(visibility) && !isBeside) return Infinity;
  if (display === "contents") return 0;
  // An atomic inline may be wider than its text.
  return [`margin-inline-${side}`, `padding-inline-${side}`, `border-inline-${side}-width`].reduce(
    (sum, property) => sum + (Number.parseFloat(style.getPropertyValue(property)) || 0),
    display === "inline" ? 0 : MIN_GAP.words * getFontSize(visibility),
  );
}
