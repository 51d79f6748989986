// Reads text under a bidirectional override, which draws characters in one direction whatever their script.
// Without an override, the logical order is the order in which a person reads.

import { findClosest, getFlatText, getNextSibling, getParent } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ direction: string, hasRtlLetters: boolean }} Override */

const RTL_SCRIPTS = String.raw`\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}`;
const RTL_CHARACTER = String.raw`[[${RTL_SCRIPTS}]--\p{N}]`;
export const RTL_LETTER = new RegExp(RTL_CHARACTER, "v");
const LTR_CHARACTER = String.raw`[[\p{L}\p{N}]--${RTL_CHARACTER}]`;
/** @type {(character: string) => RegExp} */
const buildRunPattern = (character) =>
  new RegExp(String.raw`${character}(?:[^\p{L}\p{N}\n]{0,8}${character})*\p{M}*`, "gv");
const [LTR_RUN, RTL_RUN] = [LTR_CHARACTER, RTL_CHARACTER].map(buildRunPattern);
const OVERRIDE_CONTROL = /[\u202d\u202e]/;
/** An override ends at U+202C, at the next override, or at the end of its paragraph. */
const CONTROLLED_TEXT = /([\u202d\u202e])([^\u202c-\u202e]*)(\u202c?)/g;
const MIRRORED_PAIRS = "()[]{}<>«»‹›≤≥";
const UNRESOLVED_NOTE = "[drawn right to left:] ";

/** Reverses `text`, and keeps each combining mark after its base character. @param {string} text */
export const reverseText = (text) => (text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? []).reverse().join("");

/** @param {string} text */
const mirrorBrackets = (text) =>
  text.replace(/[()[\]{}<>«»‹›≤≥]/g, (bracket) => MIRRORED_PAIRS[MIRRORED_PAIRS.indexOf(bracket) ^ 1]);

/** The override that applies to the inline content of an element. @param {Visibility} visibility @returns {Override | null} */
function getOverride(visibility) {
  if (visibility.override === undefined) {
    const { style, display, parent, element } = visibility;
    const { unicodeBidi } = style;
    if (unicodeBidi.endsWith("override")) {
      visibility.override = {
        direction: style.direction,
        hasRtlLetters: RTL_LETTER.test(getFlatText(element)),
      };
    } else {
      const inherits = display === "contents" || (display === "inline" && unicodeBidi === "normal");
      visibility.override = inherits && parent ? getOverride(parent) : null;
    }
  }
  return visibility.override;
}

/** Whether an element's inline children are read from the last to the first. @param {Visibility} visibility */
export function isReversedByOverride(visibility) {
  const override = getOverride(visibility);
  return override?.direction === "rtl" && !override.hasRtlLetters;
}

/** Reverses the runs of `text` that are drawn against their own direction. @param {string} text @param {Override} override */
function reorderText(text, { direction, hasRtlLetters }) {
  if (direction === "ltr") return text.replace(RTL_RUN, reverseText);
  return hasRtlLetters ? text.replace(LTR_RUN, reverseText) : mirrorBrackets(reverseText(text));
}

/** Returns `text` in the order in which a person reads it. @param {string} text @param {Text} node @param {Visibility} visibility */
export function applyOverrides(text, node, visibility) {
  const override = getOverride(visibility);
  if (!override && !OVERRIDE_CONTROL.test(text)) return text;
  // An editor's text is its value, which `fill` must be able to write back.
  if (/** @type {HTMLElement} */ (visibility.element).isContentEditable === true) return text;
  const lines = visibility.style.whiteSpaceCollapse === "collapse" ? [text] : text.split("\n");
  const reorderLine = (/** @type {string} */ line, /** @type {number} */ lineIndex) =>
    override
      ? reorderText(line, override)
      : resolveControls(line, lineIndex === lines.length - 1 ? node : null);
  return lines.map(reorderLine).join("\n");
}

/** @param {string} line @param {Text | null} node the node that ends with `line` */
const resolveControls = (line, node) =>
  line.replace(CONTROLLED_TEXT, (match, control, content, terminator, index) => {
    const direction = control === "\u202e" ? "rtl" : "ltr";
    const isOpen = !terminator && index + match.length === line.length;
    if (direction === "rtl" && isOpen && node && hasFollowingText(node)) return UNRESOLVED_NOTE + content;
    if (!content) return match;
    return reorderText(content, { direction, hasRtlLetters: RTL_LETTER.test(content) });
  });

/** Whether more text follows `node` in its bidirectional paragraph. @param {Text} node */
function hasFollowingText(node) {
  const isInlineElement = (/** @type {Element} */ element) =>
    /^(inline|contents)$/.test(getComputedStyle(element).display) && !(element instanceof HTMLBRElement);
  const scope = findClosest(
    node,
    (element) => !isInlineElement(element) || getComputedStyle(element).unicodeBidi !== "normal",
  );
  for (let part = /** @type {Node | null} */ (node); part && part !== scope; part = getParent(part)) {
    for (let sibling = getNextSibling(part); sibling; sibling = getNextSibling(sibling)) {
      if (sibling instanceof Element && !isInlineElement(sibling)) return false;
      if (getFlatText(sibling).trim()) return true;
    }
  }
  return false;
}
