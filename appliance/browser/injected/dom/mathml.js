// Reads MathML as one line, and defines the linear notation of formulas.

import { applyScript } from "./text_marks.js";
import { getChildren, getTag } from "./tree.js";

/** @typedef {{ text: string, isFraction?: boolean }} Term */
/** @typedef {(node: Text, parent: Element) => string} TokenReader */

const SINGLE_OPERAND = /^(?:[\d.,]+|\p{L}+|.|\([^()]*\))(?:[\ufdd2\ufdd4][^\ufdd2-\ufdd5]*[\ufdd3\ufdd5])*$/u;
const SEPARATING_OPERATOR = /[-+−±∓=≠≈<>≤≥→,;:|]/;
/** Function application, invisible times, invisible separator and invisible plus. */
const INVISIBLE_OPERATOR = /[\u2061-\u2064]/g;

/** @param {string} text */
const groupOperand = (text) => (SINGLE_OPERAND.test(text) ? text : `(${text})`);

/** @param {string} numerator @param {string} denominator @returns {Term} */
export const formatFraction = (numerator, denominator) => ({
  text: `${groupOperand(numerator)}/${groupOperand(denominator)}`,
  isFraction: true,
});

/** @param {string} radicand */
export const formatRoot = (radicand) => `√(${radicand})`;

/** @param {Term} base @param {string} subscript @param {string} superscript @returns {Term} */
export const formatScripts = ({ text, isFraction }, subscript, superscript) => ({
  text: (isFraction ? `(${text})` : text) + applyScript(subscript, "sub") + applyScript(superscript, "sup"),
});

/** A fraction next to an operand gets parentheses, except in a mixed number. @param {Term[]} allTerms @returns {Term} */
export function joinTerms(allTerms) {
  const terms = allTerms.filter(({ text }) => text);
  if (terms.length === 1) return terms[0];
  const parts = terms.map(({ text, isFraction }, index) => {
    if (!isFraction) return text;
    const before = terms[index - 1]?.text.at(-1) ?? "(";
    const after = terms[index + 1]?.text[0] ?? ")";
    if (!SEPARATING_OPERATOR.test(after) && !/[)\]}.]/.test(after)) return `(${text})`;
    if (/\d/.test(before) && /^\d+\/\d+$/.test(text)) return ` ${text}`;
    return SEPARATING_OPERATOR.test(before) || /[([{]/.test(before) ? text : `(${text})`;
  });
  return { text: parts.join("") };
}

/** @param {Element} element @param {TokenReader} readToken @returns {Term} */
export function readMathml(element, readToken) {
  const tag = getTag(element);
  if (/^(annotation|annotation-xml|mphantom|style|script)$/.test(tag)) return { text: "" };
  if (tag === "mspace") return { text: " " };
  const children = getChildren(element).filter(
    (child) => child instanceof Element || (child instanceof Text && (tag === "mtext" || child.data.trim())),
  );
  const terms = children.map((child) =>
    child instanceof Element
      ? readMathml(child, readToken)
      : { text: readToken(/** @type {Text} */ (child), element).replace(INVISIBLE_OPERATOR, " ") },
  );
  const texts = terms.map(({ text }) => text.trim());
  const [first = "", second = "", third = ""] = texts;
  const base = terms[0] ?? { text: "" };
  switch (tag) {
    case "mfrac":
      return Number.parseFloat(element.getAttribute("linethickness") ?? "") === 0
        ? { text: `${first}; ${second}` }
        : formatFraction(first, second);
    case "msqrt":
      return { text: formatRoot(joinTerms(terms).text.trim()) };
    case "mroot":
      return formatScripts({ text: groupOperand(first) }, "", formatFraction("1", second).text);
    case "msub":
    case "munder":
      return formatScripts(groupBase(base, children[0]), second, "");
    case "msup":
    case "mover":
      return formatScripts(groupBase(base, children[0]), "", second);
    case "msubsup":
    case "munderover":
      return formatScripts(groupBase(base, children[0]), second, third);
    case "mmultiscripts":
      return readMultiscripts(children, texts);
    case "mtable":
      return { text: `[${texts.join("; ")}]` };
    case "mtr":
    case "mlabeledtr":
      return { text: texts.filter(Boolean).join(", ") };
    case "semantics":
    case "maction":
      return base;
    default:
      // Two adjacent numbers are not one number.
      return joinTerms(
        terms.map((term, index) =>
          !term.isFraction && /^\d/.test(term.text) && /\d$/.test(terms[index - 1]?.text ?? "")
            ? { text: ` ${term.text}` }
            : term,
        ),
      );
  }
}

/** A script applies to the whole of a base such as `a+b`. @param {Term} base @param {Node | undefined} node @returns {Term} */
function groupBase(base, node) {
  const isCompound =
    node instanceof Element && node.childElementCount > 1 && !/^[([{|].*[)\]}|]$/.test(base.text);
  return isCompound && !base.isFraction ? { text: groupOperand(base.text.trim()) } : base;
}

/** Scripts come in pairs of a subscript and a superscript. Those after `mprescripts` precede the base. @param {Node[]} children @param {string[]} texts */
function readMultiscripts(children, texts) {
  const index = children.findIndex((child) => child instanceof Element && getTag(child) === "mprescripts");
  const end = index < 0 ? texts.length : index;
  const formatPairs = (/** @type {string[]} */ scripts) =>
    scripts.map((text, position) => applyScript(text, position % 2 ? "sup" : "sub")).join("");
  return { text: formatPairs(texts.slice(end + 1)) + texts[0] + formatPairs(texts.slice(1, end)) };
}
