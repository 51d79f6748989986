// Reads a formula that is laid out with CSS boxes, from the positions of its glyphs and its horizontal rules.

import { getTextRects } from "./geometry.js";
import { isTransparentColor, listBoxRules } from "./horizontal_rules.js";
import { getFontSize } from "./legibility.js";
import { formatFraction, formatRoot, formatScripts, joinTerms } from "./mathml.js";
import { getMarks } from "./text_marks.js";
import { getChildren } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./horizontal_rules.js").Rule} Rule */
/** @typedef {import("./mathml.js").Term & { left: number, right: number, baseline: number, size: number, isMarked?: boolean }} Atom */

const MATH_CHARACTER = /[\u{1d400}-\u{1d7ff}∑∏∫√]/u;
const BRACKETED_TEXT = /^[([{|].*[)\]}|]$/;
const WORD = /[^\P{L}\u{1d400}-\u{1d7ff}]{3}/u;
const MAX_BOX_COUNT = 5000;
const MAX_SCRIPT_SIZE_RATIO = 0.85;
/** These are in em. */
const AXIS_HEIGHT = 0.25;
const MIN_SUPERSCRIPT_RISE = 0.25;
const MIN_SUBSCRIPT_DROP = 0.12;
const MAX_RULE_OVERHANG = 1.5;
const MAX_CENTER_OFFSET = 0.35;
const MAX_RULE_DISTANCE = 1.6;
const UNCERTAIN_FRACTION_NOTE = " [fraction?]";
const UNCERTAIN_LAYOUT_NOTE = " [formula layout not read]";

/** @type {OffscreenCanvasRenderingContext2D | null} */
let canvasContext = null;

/** The fraction of a text's rect that is above its baseline. It differs widely among math fonts. @param {string} fontFamily */
function measureAscentRatio(fontFamily) {
  canvasContext ??= new OffscreenCanvas(1, 1).getContext("2d");
  if (!canvasContext) return 1;
  canvasContext.font = `100px ${fontFamily}`;
  const { fontBoundingBoxAscent: ascent, fontBoundingBoxDescent: descent } = canvasContext.measureText("");
  return ascent / (ascent + descent) || 1;
}

/** A radical sign or a brace of any size may be an SVG that is stretched over its operand. @param {Visibility} visibility */
const isStretchedSvg = ({ element, isVisible }) =>
  isVisible &&
  element instanceof SVGSVGElement &&
  /none|slice/.test(element.getAttribute("preserveAspectRatio") ?? "");

/** Joins `atoms` in document order, with a space unless one continues the other. @param {Atom[]} atoms */
const joinAtoms = (atoms) =>
  atoms
    .map(({ text, left, baseline }, index) => {
      const previous = atoms[index - 1];
      return previous && Math.abs(left - previous.right) < 1 && Math.abs(baseline - previous.baseline) < 1
        ? text
        : ` ${text}`;
    })
    .join("");

/** @param {Atom} atom */
const getCenter = ({ left, right }) => (left + right) / 2;
/** @param {Atom[]} atoms */
const getExtent = (atoms) => ({
  left: Math.min(...atoms.map(({ left }) => left)),
  right: Math.max(...atoms.map(({ right }) => right)),
  size: Math.max(...atoms.map(({ size }) => size)),
});

export class BoxFormula {
  /** The text nodes that are not blank, in document order. @type {{ node: Text, visibility: Visibility }[]} */
  tokens = [];
  /** @type {Visibility[]} */
  boxes = [];
  hasFraction = false;
  hasStructure = false;
  hasUnreadLayout = false;

  /**
   * @param {Visibility} root @param {import("./occlusion.js").VisibilityGetter} getVisibility
   */
  constructor(root, getVisibility) {
    /** @param {Visibility} visibility */
    const addBox = (visibility) => {
      if (this.boxes.push(visibility) > MAX_BOX_COUNT) return;
      for (const child of getChildren(visibility.element)) {
        const childVisibility = child instanceof Element && getVisibility(child);
        if (childVisibility) addBox(childVisibility);
        else if (child instanceof Text && /[^\s\u200b\u2061-\u2064]/.test(child.data))
          this.tokens.push({ node: child, visibility });
      }
    };
    addBox(root);
  }

  /** @param {import("./mathml.js").TokenReader} readToken @returns {Atom[]} */
  listAtoms(readToken) {
    /** @type {Map<string, number>} */
    const ascentRatios = new Map();
    return this.tokens.flatMap(({ node, visibility }) => {
      const text = readToken(node, visibility.element);
      const rects = text ? getTextRects(node) : [];
      if (!rects.length) return [];
      this.hasUnreadLayout ||= rects[rects.length - 1].top > rects[0].top + 1;
      const { left, right, top, height } = rects[0];
      const baseline =
        top + height * ascentRatios.getOrInsertComputed(visibility.style.fontFamily, measureAscentRatio);
      return {
        text,
        left,
        right,
        baseline,
        size: getFontSize(visibility),
        isMarked: getMarks(visibility).length > 0,
      };
    });
  }

  /** Whether no token is raised or lowered. Among words, a small offset is only alignment. @param {boolean} hasWords */
  isOneLine(hasWords) {
    const [first, ...rest] = this.tokens.flatMap(({ node }) => getTextRects(node)[0] ?? []);
    const tolerance = hasWords && first ? first.height / 6 : 1;
    return rest.every(
      ({ top, bottom }) =>
        Math.abs(top - first.top) < tolerance && Math.abs(bottom - first.bottom) < tolerance,
    );
  }

  /** Returns the linear text, or null if the boxes are not a formula. @param {import("./mathml.js").TokenReader} readToken */
  readFormula(readToken) {
    const source = this.tokens.map(({ node }) => node.data.trim()).join("");
    const hasWords = this.tokens.some(({ node }) => WORD.test(node.data));
    const hasStretchedSvg = !hasWords && this.boxes.some(isStretchedSvg);
    if (this.tokens.length < (hasStretchedSvg ? 1 : 2) || this.boxes.length > MAX_BOX_COUNT) return null;
    if (!hasStretchedSvg && !source.includes("√") && this.isOneLine(hasWords)) return null;
    const isMath =
      MATH_CHARACTER.test(source) || hasStretchedSvg || (!hasWords && BRACKETED_TEXT.test(source));
    const rules = this.boxes.flatMap(listBoxRules);
    if (hasWords && !isMath && !rules.length) return null;
    const atoms = this.listAtoms(readToken);
    if (!atoms.length) return null;
    rules.sort((first, second) => second.right - second.left - (first.right - first.left));
    const { text, isFraction } = this.readRow(atoms, rules);
    if (this.hasUnreadLayout || hasStretchedSvg)
      return isMath || (this.hasFraction && !hasWords)
        ? `${joinAtoms(atoms)}${UNCERTAIN_LAYOUT_NOTE} `
        : null;
    // A label above a divider and a caption has the same layout as a fraction of words.
    if (!isMath && hasWords) return isFraction ? ` ${text}${UNCERTAIN_FRACTION_NOTE} ` : null;
    if (this.hasFraction) return ` ${text} `;
    // A raised number on its own background is a badge.
    const hasBadge = this.boxes.slice(1).some(({ style }) => !isTransparentColor(style.backgroundColor));
    return this.hasStructure && (isMath || !hasBadge) ? text : null;
  }

  /** @param {Atom[]} atoms @param {Rule[]} rules the widest first @returns {import("./mathml.js").Term} */
  readRow(atoms, rules) {
    let row = atoms;
    for (const [index, rule] of rules.entries()) row = this.applyRule(row, rule, rules.slice(index + 1));
    row = row.toSorted((first, second) => first.left - second.left);
    const terms = [];
    for (let index = 0; index < row.length;) {
      const base = row[index];
      const previous = row[index - 1];
      this.hasUnreadLayout ||=
        Math.abs(base.baseline - row[0].baseline) > 0.6 * base.size ||
        (base.left < (previous ? getCenter(previous) : -Infinity) && previous.size >= base.size);
      if (previous && base.left - previous.right > base.size / 5 && !base.isFraction && !previous.isFraction)
        terms.push({ text: " " });
      /** @type {[Atom[], Atom[]]} */
      const [lowered, raised] = [[], []];
      for (index++; index < row.length && row[index].size < MAX_SCRIPT_SIZE_RATIO * base.size; index++) {
        const script = row[index];
        const rise = (base.baseline - script.baseline) / base.size;
        if (rise < MIN_SUPERSCRIPT_RISE && rise > -MIN_SUBSCRIPT_DROP) break;
        if (script.left - row[index - 1].right > base.size / 2) break;
        (rise > 0 ? raised : lowered).push(script);
        this.hasStructure ||= !script.isMarked;
        // A small text that is above or below its base, and not after it, may be a caption.
        this.hasUnreadLayout ||=
          script.left < Math.max(getCenter(base), base.right - base.size / 3) || /^[([{]$/.test(base.text);
      }
      const [subscript, superscript] = [lowered, raised].map((part) =>
        part.length ? this.readRow(part, []).text : "",
      );
      terms.push(subscript || superscript ? formatScripts(base, subscript, superscript) : base);
    }
    return joinTerms(terms);
  }

  /** Replaces the atoms of the fraction or the radical that `rule` draws with one atom. @param {Atom[]} atoms @param {Rule} rule @param {Rule[]} innerRules */
  applyRule(atoms, rule, innerRules) {
    const spanned = atoms.filter((atom) => getCenter(atom) > rule.left && getCenter(atom) < rule.right);
    const above = spanned.filter(({ baseline, size }) => baseline - AXIS_HEIGHT * size < rule.y);
    const below = spanned.filter((atom) => !above.includes(atom));
    if (!below.length) return atoms;
    const others = atoms.filter((atom) => !spanned.includes(atom));
    const { left, right, size } = getExtent(spanned);
    const readPart = (/** @type {Atom[]} */ part, /** @type {number} */ side) =>
      this.readRow(
        part,
        innerRules.filter(({ y }) => Math.sign(y - rule.y) === side),
      ).text.trim();
    if (!above.length) {
      const sign = others.find((atom) => atom.text === "√" && Math.abs(atom.right - rule.left) < size / 2);
      if (!sign) return atoms;
      this.hasStructure = true;
      const root = {
        ...below[0],
        left: sign.left,
        right,
        size,
        isFraction: false,
        text: formatRoot(readPart(below, 1)),
      };
      return [...others.filter((atom) => atom !== sign), root];
    }
    const isAligned = [above, below].every((part) => {
      const extent = getExtent(part);
      const isCentered =
        Math.abs(extent.left + extent.right - rule.left - rule.right) / 2 < MAX_CENTER_OFFSET * size;
      const isNear = part.some(({ baseline }) => Math.abs(baseline - rule.y) < MAX_RULE_DISTANCE * size);
      return isNear && (isCentered || rule.right - rule.left < right - left + size / 2);
    });
    if (!isAligned || rule.right - rule.left > right - left + MAX_RULE_OVERHANG * size) return atoms;
    this.hasFraction = true;
    // The parts of an inline fraction are smaller than the text around it.
    const outerSize = Math.max(
      size,
      ...others
        .filter((atom) => Math.abs(atom.baseline - AXIS_HEIGHT * atom.size - rule.y) < size / 4)
        .map((atom) => atom.size),
    );
    const term = formatFraction(readPart(above, -1), readPart(below, 1));
    return [
      ...others,
      {
        ...term,
        left: rule.left,
        right: rule.right,
        baseline: rule.y + AXIS_HEIGHT * outerSize,
        size: outerSize,
      },
    ];
  }
}
