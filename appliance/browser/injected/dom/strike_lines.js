// Detects a line that is drawn across text without `text-decoration`, as pages do for an old price.

import { getTextRects } from "./geometry.js";
import {
  isTransparentColor,
  listBoxRules,
  listGradientRules,
  resolveLength,
  splitLengths,
} from "./horizontal_rules.js";
import { getFontSize } from "./legibility.js";
import { mayHavePositionedPseudo } from "./pseudo_rules.js";
import { getChildren, getFirstChild } from "./tree.js";
import { getPseudoVisibility } from "./visibility_state.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./occlusion.js").VisibilityGetter} VisibilityGetter */
/** @typedef {import("./horizontal_rules.js").Rule} Rule */

/** A higher box is a section of the page, whose lines are not meant for one text. */
const MAX_HOST_HEIGHT_PX = 120;
const MAX_HOST_CHILDREN = 8;
/** The part of a text's rect in which a line is neither an overline nor an underline, from its top. */
const STRIKE_ZONE = { start: 0.3, end: 0.7 };
const MIN_CROSSED_FRACTION = 0.7;
/** @type {Rule[]} */
const NO_RULES = [];

/** @param {Text} node @param {Visibility} visibility @param {VisibilityGetter} getVisibility */
export function isCrossedOut(node, visibility, getVisibility) {
  const host = (visibility.pseudo && visibility.parent) || visibility;
  let rules = getRules(host, getVisibility);
  // The border of a box that is lower than its text runs through the text.
  const block = host.isInlineBox && host.parent ? host.parent : host;
  if (block.box.height < 0.8 * getFontSize(visibility) && (block === host || !hasBackground(host)))
    rules = [...rules, ...listBoxRules(block)];
  if (!rules.length) return false;
  // Generated text has no rect. That of its element stands in only if the text is a part of the element's one line.
  const isApart =
    visibility.position !== "static" ||
    hasBackground(visibility) ||
    host.box.height > 2 * getFontSize(visibility);
  if (visibility.pseudo && isApart) return false;
  const rects = node.isConnected ? [...getTextRects(node)] : [host.box];
  return rects.some(({ left, right, top, width, height }) =>
    rules.some(
      (rule) =>
        width > 0 &&
        rule.y > top + STRIKE_ZONE.start * height &&
        rule.y < top + STRIKE_ZONE.end * height &&
        Math.min(right, rule.right) - Math.max(left, rule.left) >= MIN_CROSSED_FRACTION * width,
    ),
  );
}

/** @param {Visibility} visibility */
const hasBackground = ({ style }) =>
  !isTransparentColor(style.backgroundColor) || style.backgroundImage !== "none";

/** The lines that an element and its ancestors draw over its text. @param {Visibility} visibility @param {VisibilityGetter} getVisibility @returns {Rule[]} */
function getRules(visibility, getVisibility) {
  if (!visibility.rules) {
    const { parent, box, style, element, position } = visibility;
    let rules = NO_RULES;
    if (parent && box.height <= MAX_HOST_HEIGHT_PX) {
      rules = getRules(parent, getVisibility);
      // The label of a divider hides the line behind it with a background.
      if (rules.length && hasBackground(visibility)) rules = NO_RULES;
      // A box whose background color is known has no background image.
      if (!visibility.backgroundColor && style.backgroundImage !== "none")
        rules = [
          ...rules,
          ...[...element.getClientRects()].flatMap((rect) => listGradientRules(style, rect)),
        ];
      const container = position === "static" ? parent : visibility;
      if (container.position !== "static" && container.box.height <= MAX_HOST_HEIGHT_PX)
        rules = [
          ...rules,
          ...listPseudoElementRules(visibility, container),
          ...listChildRules(visibility, getVisibility),
        ];
    }
    visibility.rules = rules;
  }
  return visibility.rules;
}

/** The lines of empty, absolutely positioned children. @param {Visibility} host @param {VisibilityGetter} getVisibility */
function listChildRules({ element }, getVisibility) {
  if (!element.firstElementChild || element.childElementCount > MAX_HOST_CHILDREN) return NO_RULES;
  return getChildren(element).flatMap((child) => {
    const line = child instanceof HTMLElement && !getFirstChild(child) ? getVisibility(child) : null;
    if (!(child instanceof HTMLElement) || line?.position !== "absolute" || line.isSubtreeHidden) return [];
    // The layout height is the thickness of a rotated line.
    const height = Math.min(child.offsetHeight, line.box.height);
    const box = new DOMRect(
      line.box.left,
      line.box.top + (line.box.height - height) / 2,
      line.box.width,
      height,
    );
    return [...listBoxRules({ ...line, box }), ...listGradientRules(line.style, box)];
  });
}

/** @param {Visibility} host @param {Visibility} container the containing block of its pseudo-elements */
function listPseudoElementRules(host, container) {
  if (!mayHavePositionedPseudo(host.element)) return NO_RULES;
  return ["::before", "::after"].flatMap((pseudo) => {
    const style = getComputedStyle(host.element, pseudo);
    if (style.content === "none" || style.position !== "absolute" || style.display === "none") return [];
    if (Number(style.zIndex) < 0 && hasBackground(host)) return [];
    const { opacity } = getPseudoVisibility(host, pseudo);
    if (opacity < 0.1 || style.visibility !== "visible") return [];
    const box = getPseudoBox(style, container);
    const rules = [...listBoxRules({ style, box, isSubtreeHidden: false }), ...listGradientRules(style, box)];
    return rules.map((rule) => transformRule(rule, style, box));
  });
}

/** The border box of an absolutely positioned pseudo-element, before transforms. @param {CSSStyleDeclaration} style @param {Visibility} container */
function getPseudoBox(style, { box, element }) {
  const sumLengths = (/** @type {string[]} */ ...properties) =>
    properties.reduce((sum, property) => sum + (Number.parseFloat(style.getPropertyValue(property)) || 0), 0);
  const sumEdges = (/** @type {string[]} */ ...sides) =>
    style.boxSizing === "border-box"
      ? 0
      : sumLengths(...sides.flatMap((side) => [`padding-${side}`, `border-${side}-width`]));
  return new DOMRect(
    box.left + element.clientLeft + sumLengths("left", "margin-left"),
    box.top + element.clientTop + sumLengths("top", "margin-top"),
    sumLengths("width") + sumEdges("left", "right"),
    sumLengths("height") + sumEdges("top", "bottom"),
  );
}

/** @param {Rule} rule @param {CSSStyleDeclaration} style @param {DOMRect} box @returns {Rule} */
function transformRule({ left, right, y }, { transform, transformOrigin, translate, rotate, scale }, box) {
  const [originX, originY] = transformOrigin.split(" ").map(Number.parseFloat);
  const [shiftX = "", shiftY = ""] = splitLengths(translate);
  const [scaleX, scaleY = scaleX] = scale === "none" ? [1] : scale.split(" ").map(Number);
  const matrix = new DOMMatrix()
    .translate(
      box.left + originX + resolveLength(shiftX, box.width),
      box.top + originY + resolveLength(shiftY, box.height),
    )
    .rotate(Number.parseFloat(rotate) || 0)
    .scale(scaleX, scaleY)
    .multiply(new DOMMatrix(transform.startsWith("matrix") ? transform : undefined))
    .translate(-box.left - originX, -box.top - originY);
  const [start, end] = [left, right].map((x) => matrix.transformPoint({ x, y }));
  return { left: Math.min(start.x, end.x), right: Math.max(start.x, end.x), y: (start.y + end.y) / 2 };
}
