// Describes the icon in a table cell that has no text, so that a tick does not read as a blank cell.

import { isTransparentColor } from "../dom/horizontal_rules.js";
import { getGraphicConcealment } from "../dom/legibility.js";
import { getChildren, getTag } from "../dom/tree.js";
import { getVisibility } from "../dom/visibility.js";
import { getPseudoVisibility } from "../dom/visibility_state.js";
import { formatHint } from "./hints.js";
import { hashText } from "./row_values.js";

/** @typedef {import("../dom/visibility_state.js").Visibility} Visibility */

const MAX_ELEMENT_COUNT = 20;
const GRAPHIC_TAG = /^(svg|img|canvas)$/;
/** The name of a file without its extension, or a URL's fragment. */
const RESOURCE_NAME = /(?:^|[/#])([a-z][\w-]{1,29})(?:\.\w+)?(?:\?[^#]*)?$/i;

/** Returns `[icon]` and a hint if `cell` draws a graphic, or else "". @param {Element} cell has no readable text */
export function formatCellIcon(cell) {
  const queue = [cell];
  for (const element of queue) {
    const visibility = getVisibility(element);
    if (!visibility) continue;
    const traits = visibility.isVisible ? listIconTraits(visibility, element === cell) : null;
    if (traits) {
      const words = traits.filter(Boolean).join(" ");
      const markupHint = formatHint(element === cell ? cell : (element.parentElement ?? element));
      const hint = [markupHint.slice(" [hint=".length, -1), words].filter(Boolean).join(" ");
      return hint ? `[icon] [hint=${hint}]` : "[icon]";
    }
    if (queue.length < MAX_ELEMENT_COUNT)
      queue.push(
        ...getChildren(element)
          .filter((child) => child instanceof Element)
          .slice(0, MAX_ELEMENT_COUNT),
      );
  }
  return "";
}

/** Equal for equal graphics, so that a tick differs from a cross even if neither has a name. @param {string} source */
const formatShapeId = (source) => source && `shape-${hashText(source).toString(36).slice(-4)}`;

/** @param {string} url */
const getResourceName = (url) =>
  (!url.startsWith("data:") && RESOURCE_NAME.exec(url)?.[1]) || formatShapeId(url);

/** @param {Element} svg */
const serializeShapes = (svg) =>
  [...svg.querySelectorAll("path, polygon, polyline, line, circle, rect")]
    .map(
      (shape) =>
        getTag(shape) +
        (shape.getAttribute("d") ?? shape.getAttribute("points") ?? "") +
        getComputedStyle(shape).fill,
    )
    .join();

/** Returns what distinguishes the graphic that an element draws from others, or null if it draws none. @param {Visibility} visibility @param {boolean} isCell */
function listIconTraits(visibility, isCell) {
  const { element, style } = visibility;
  if (GRAPHIC_TAG.test(getTag(element))) {
    if (getGraphicConcealment(visibility)) return null;
    const url = element.getAttribute("src") ?? element.querySelector("use")?.href.baseVal;
    return [
      getResourceName(url ?? element.getAttribute("data-icon") ?? "") ||
        formatShapeId(serializeShapes(element)),
    ];
  }
  for (const pseudo of ["::before", "::after"]) {
    const pseudoStyle = getComputedStyle(element, pseudo);
    if (pseudoStyle.content === "none" || pseudoStyle.display === "none") continue;
    if (!getPseudoVisibility(visibility, pseudo).isVisible) continue;
    const codePoint = /\p{Co}/u.exec(pseudoStyle.content)?.[0].codePointAt(0);
    if (codePoint) return [`U+${codePoint.toString(16).toUpperCase()}`];
    const [width, height] = [pseudoStyle.width, pseudoStyle.height].map(Number.parseFloat);
    const traits = listPaintTraits(pseudoStyle, isIconSized(width, height));
    if (traits) return traits;
  }
  const { width, height } = visibility.box;
  if (!width || !height) return null;
  return listPaintTraits(style, !isCell && !element.firstElementChild && isIconSized(width, height));
}

/** Excludes dividers, and boxes that fill a cell. @param {number} width @param {number} height */
const isIconSized = (width, height) =>
  Math.min(width, height) >= 3 && Math.max(width, height) <= Math.min(48, 3 * Math.min(width, height));

/** @param {CSSStyleDeclaration} style @param {boolean} canBeShape whether a background color or a border is an icon */
function listPaintTraits(style, canBeShape) {
  const url = /url\("([^"]*)/.exec(`${style.content} ${style.backgroundImage} ${style.maskImage}`)?.[1];
  if (url) return [getResourceName(url)];
  if (!canBeShape) return null;
  if (!isTransparentColor(style.backgroundColor)) return [style.backgroundColor.replaceAll(", ", ",")];
  return /[1-9]/.test(style.borderWidth) || style.backgroundImage !== "none" ? [] : null;
}
