// Finds the elements that draw a formula, and replaces their children with its linear text.

import { BoxFormula } from "./box_formulas.js";
import { canGenerateText, readPseudoContent } from "./generated_text.js";
import { getStyleConcealment } from "./legibility.js";
import { readMathml } from "./mathml.js";
import { hasClickListener } from "./monitor_client.js";
import { getTag, getVirtualNode, queryDescendants, truncateText } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./occlusion.js").VisibilityGetter} VisibilityGetter */
/** @typedef {import("./mathml.js").TokenReader} TokenReader */

/** These need a line or a ref of their own. */
const EMBEDDED_SELECTOR =
  "a[href], button, input, select, textarea, img, iframe, [contenteditable], [role], [tabindex], [aria-label]";
const MAX_BOX_SOURCE_LENGTH = 300;
const MIN_FRACTION_HEIGHT_PX = 22;
/** Longer than the name of a function such as `sin`. */
const WORDS = /[a-z]{4}/i;
const MAX_FLEX_ITEM_PX = 160;
/** Equals the limit of a name, which is also text that a page supplies for screen readers. */
const MAX_UNDRAWN_LENGTH = 300;
const mathElements = document.getElementsByTagName("math");

/** Tests only the conditions that need no further style or layout. @param {Visibility} visibility */
export function mayBeFormula(visibility) {
  return (
    visibility.display.endsWith("math") || mayBeBoxFormula(visibility) || findEquivalent(visibility) !== null
  );
}

/** A formula is only as wide as its content, so it is an atomic inline or a small flex item. @param {Visibility} visibility */
function mayBeBoxFormula({ display, parent, box, element }) {
  const isShrunk =
    display.startsWith("inline-") ||
    (parent?.display.endsWith("flex") && box.width < MAX_FLEX_ITEM_PX && box.height < MAX_FLEX_ITEM_PX);
  if (!isShrunk || !element.firstElementChild) return false;
  const text = Reflect.get(Node.prototype, "textContent", element) ?? "";
  if (text.length > MAX_BOX_SOURCE_LENGTH || !/\S/.test(text)) return false;
  // Words count only as a fraction, which is at least two lines high.
  return !WORDS.test(text) || box.height >= MIN_FRACTION_HEIGHT_PX;
}

/** Finds a drawing that has `aria-hidden`, and the MathML beside it, if they are all of an element's content. @param {Visibility} visibility */
function findEquivalent({ element }) {
  if (!mathElements.length || element.childElementCount !== 2) return null;
  const [first, second] = element.children;
  const [drawing, source] = first?.ariaHidden === "true" ? [first, second] : [second, first];
  if (drawing?.ariaHidden !== "true") return null;
  const math = getTag(source) === "math" ? source : source.firstElementChild;
  return math && getTag(math) === "math" ? { drawing, source, math } : null;
}

/** The letters and digits of `text`, sorted. @param {string} text */
const listSymbols = (text) => (text.normalize("NFKC").match(/[\p{LC}\p{Lo}\p{N}]/gu) ?? []).sort().join("");

/**
 * Returns the nodes to read in place of `children`, or null if the element is not a formula.
 * @param {Node[]} children @param {Visibility} visibility @param {VisibilityGetter} getVisibility
 * @param {TokenReader} readToken @returns {Node[] | null}
 */
export function listFormulaNodes(children, visibility, getVisibility, readToken) {
  const { element } = visibility;
  if (!visibility.isVisible || /** @type {HTMLElement} */ (element).isContentEditable === true) return null;
  // With the empty key, a virtual node has the style of its parent.
  const createNode = (/** @type {string} */ text) => getVirtualNode(element, "", text);
  const equivalent = findEquivalent(visibility);
  const equivalentText = equivalent && readEquivalent(equivalent, getVisibility, readToken);
  if (equivalent && equivalentText) {
    const rest = children.filter((child) => child !== equivalent.source);
    return rest.map((child) => (child === equivalent.drawing ? createNode(equivalentText) : child));
  }
  const hasEmbedded = () => queryDescendants(element, EMBEDDED_SELECTOR).length > 0;
  if (visibility.display.endsWith("math")) {
    if (!hasEmbedded()) return [createNode(readMathml(element, readToken).text)];
    const denominator = getTag(element) === "mfrac" ? element.lastElementChild : null;
    return (
      denominator && children.flatMap((child) => (child === denominator ? [createNode("/"), child] : child))
    );
  }
  if (!mayBeBoxFormula(visibility)) return null;
  const formula = new BoxFormula(visibility, getVisibility);
  const text = formula.readFormula(readToken);
  if (!text || hasEmbedded() || getStyleConcealment(visibility) || formula.boxes.slice(1).some(isClickable))
    return null;
  // Generated text has no rect, so its position in the formula is unknown.
  return formula.boxes.some(hasGeneratedText) ? null : [createNode(text)];
}

/** @param {Visibility} visibility */
const isClickable = ({ element, style, parent }) =>
  hasClickListener(element) || style.cursor !== parent?.style.cursor;

/** @param {Visibility} visibility */
const hasGeneratedText = ({ element }) =>
  canGenerateText(element) &&
  ["::before", "::after"].some((pseudo) =>
    /[^\s\u200b]/.test(readPseudoContent(element, pseudo)?.text ?? ""),
  );

/**
 * Hidden MathML must not carry text that a person cannot see, so it is used only if it has the letters and digits
 * of the drawing. If the drawing has no text nodes to compare with, the result is bounded and marked.
 * @param {{ drawing: Element, math: Element }} equivalent @param {VisibilityGetter} getVisibility @param {TokenReader} readToken
 */
function readEquivalent({ drawing, math }, getVisibility, readToken) {
  const visibility = getVisibility(drawing);
  if (!visibility?.isVisible || visibility.box.width < 4 || getVisibility(math)?.isVisible) return "";
  if (queryDescendants(drawing, "a[href], button, input, select, textarea").length) return "";
  let source = "";
  const { text } = readMathml(math, ({ data }) => {
    source += data;
    return data;
  });
  if (!drawing.textContent.trim()) return ` ${truncateText(text, MAX_UNDRAWN_LENGTH)} [notDrawn] `;
  const { tokens } = new BoxFormula(visibility, getVisibility);
  const drawn = tokens.map((token) => readToken(token.node, token.visibility.element)).join("");
  return listSymbols(drawn) === listSymbols(source) ? text : "";
}
