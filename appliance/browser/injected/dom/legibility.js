// Classifies the styles that make an element's own text, or an image, unreadable.

import { getClip, isAwaitingLayout, isInClip } from "./clipping.js";
import { getContrastDefect } from "./contrast.js";
import { getScale } from "./geometry.js";
import { isMasked } from "./states.js";
import { MIN_OPACITY } from "./visibility_state.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/**
 * Why a text is omitted, or "" if it is readable.
 * - `hidden`: by a convention for menus and screen-reader labels.
 * - `undrawn`: transparent, of size zero, cut off, or behind a full-screen overlay. A control keeps such a label.
 * - `illegible`: drawn, but tiny, blurred, faint or covered.
 * @typedef {"" | "hidden" | "undrawn" | "illegible"} Concealment
 */

const MIN_FONT_PX = 6;
const MIN_IMAGE_PX = 4;
/** Text is illegible if the standard deviation of its blur is at least this fraction of its font size. */
const MAX_BLUR_RATIO = 0.2;
const MAX_FAINT_OPACITY = 0.1;
const DEFAULT_FONT_PX = 16;

/** The font size in the viewport's pixels. Narrow glyphs count as smaller. @param {Visibility} visibility */
export function getFontSize(visibility) {
  visibility.fontSize ??= computeFontSize(visibility);
  return visibility.fontSize;
}

/** @param {Visibility} visibility */
function computeFontSize(visibility) {
  const { element, style } = visibility;
  const size = Number.parseFloat(style.fontSize);
  const matrix = element instanceof SVGGraphicsElement ? element.getScreenCTM() : null;
  if (matrix) return size * Math.hypot(matrix.c, matrix.d);
  const { x, y } = getScale(visibility);
  return size * element.currentCSSZoom * Math.min(2 * x, y);
}

/** @param {Visibility} visibility @returns {Concealment} */
export function getStyleConcealment(visibility) {
  visibility.concealment ??= classifyStyle(visibility);
  return visibility.concealment;
}

/** @param {Visibility} visibility @returns {Concealment} */
function classifyStyle(visibility) {
  const { element, style, box, blur } = visibility;
  if (!visibility.isVisible) {
    if (!visibility.area || style.visibility !== "visible") return "hidden";
    if (visibility.opacity < MIN_OPACITY) return "undrawn";
    const isCutOff = !visibility.isSubtreeHidden && box.right > 0 && !isInClip(getClip(visibility), box);
    return isCutOff ? "undrawn" : "hidden";
  }
  if (element instanceof HTMLCanvasElement || isMasked(style)) return "hidden";
  if (element instanceof HTMLDetailsElement && !element.open) return "hidden";
  if (hasDisplacedContent(visibility)) return "hidden";
  const fontSize = getFontSize(visibility);
  if (fontSize < MIN_FONT_PX) return Number.parseFloat(style.fontSize) <= 1 ? "undrawn" : "illegible";
  if (blur >= MAX_BLUR_RATIO * fontSize || visibility.opacity <= MAX_FAINT_OPACITY) return "illegible";
  return getContrastDefect(visibility, MAX_BLUR_RATIO * fontSize);
}

/** Whether the block container of a text skips its content or indents it off the page. @param {Visibility} visibility @returns {boolean} */
function hasDisplacedContent(visibility) {
  const { display, parent, style } = visibility;
  visibility.hasDisplacedContent ??=
    display === "inline" && parent
      ? hasDisplacedContent(parent)
      : style.contentVisibility === "hidden" || Number.parseFloat(style.textIndent) < -900;
  return visibility.hasDisplacedContent;
}

/** For an image or a frame, whose text has no style in this document. @param {Visibility} visibility @returns {Concealment} */
export function getGraphicConcealment(visibility) {
  const { element, box, opacity, blur } = visibility;
  // A frame's content is assumed to have the default font size.
  const isFrame = element instanceof HTMLIFrameElement;
  // An image that has yet to load may have no size.
  const isLoading = element instanceof HTMLImageElement && !element.complete && !(box.width && box.height);
  if (!isLoading && Math.min(box.width, box.height) < MIN_IMAGE_PX) return "undrawn";
  if (!isInClip(getClip(visibility), box) && !isAwaitingLayout(visibility)) return "undrawn";
  const isIllegible =
    opacity <= MAX_FAINT_OPACITY ||
    blur >= MAX_BLUR_RATIO * (isFrame ? DEFAULT_FONT_PX : Math.max(box.height / 4, DEFAULT_FONT_PX)) ||
    (isFrame && getScale(visibility).y * DEFAULT_FONT_PX < MIN_FONT_PX);
  return isIllegible ? "illegible" : "";
}
