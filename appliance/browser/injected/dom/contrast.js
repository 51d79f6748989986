// Detects text that is transparent or nearly has the color of its background. Text whose background cannot be
// determined counts as visible.

import { BandIndex } from "./geometry.js";
import { queryAll } from "./queries.js";
import { containsNode, findClosest } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */

const WHITE = [255, 255, 255, 1];
/**
 * Text is illegible if its WCAG contrast ratio and the difference in each channel (0 to 255) are below these.
 * On white, the limit is #e6e6e6. The second condition keeps text that differs only in hue.
 */
const MIN_CONTRAST_RATIO = 1.25;
const MIN_CHANNEL_DIFFERENCE = 48;
const COLOR_FILTER = /invert|contrast|brightness|drop-shadow|url/;
const MIN_ALPHA = 0.05;
const PAINTED_TAG =
  /^(img|video|canvas|svg|iframe|object|embed|image|use|path|rect|circle|ellipse|polygon|polyline|line)$/;

/** @type {Map<string, number[] | null>} */
const colorCache = new Map();
/** Built lazily, on the first low-contrast text. @type {BandIndex<Element> | null} */
let paintedElements = null;

export function clearContrastCaches() {
  paintedElements = null;
  colorCache.clear();
}

/** @param {string} color */
export function parseColor(color) {
  let rgba = colorCache.get(color);
  if (rgba === undefined) {
    const numbers = color.startsWith("rgb") ? color.match(/[\d.]+/g)?.map(Number) : null;
    rgba = numbers ? [...numbers, 1].slice(0, 4) : convertToSrgb(color);
    colorCache.set(color, rgba);
  }
  return rgba;
}

/** @param {string} color */
export const isOpaqueColor = (color) => (parseColor(color)?.[3] ?? 0) >= 1 - MIN_ALPHA;

/** @type {OffscreenCanvasRenderingContext2D | null} */
let canvasContext = null;

/** Uses a canvas, the only API that converts other color spaces to sRGB. @param {string} color */
function convertToSrgb(color) {
  canvasContext ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  if (!canvasContext || !color) return null;
  canvasContext.clearRect(0, 0, 1, 1);
  canvasContext.fillStyle = color;
  canvasContext.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = canvasContext.getImageData(0, 0, 1, 1).data;
  return [red, green, blue, alpha / 255];
}

/** @param {number[]} foreground @param {number[]} background */
const compositeColors = (foreground, background) =>
  [0, 1, 2].map((index) => foreground[index] * foreground[3] + background[index] * (1 - foreground[3]));

/** @param {Visibility} visibility @returns {number[] | null} */
function getBackgroundColor(visibility) {
  if (visibility.backgroundColor === undefined) {
    const { style, parent } = visibility;
    const ownColor = style.backgroundImage === "none" ? parseColor(style.backgroundColor) : null;
    const getCanvasColor = () => (window === top && !style.colorScheme.includes("dark") ? WHITE : null);
    const background =
      !ownColor || ownColor[3] === 1 ? ownColor : parent ? getBackgroundColor(parent) : getCanvasColor();
    visibility.backgroundColor =
      ownColor && background && (ownColor[3] ? compositeColors(ownColor, background) : background);
  }
  return visibility.backgroundColor;
}

/** @param {number[]} color */
const getLuminance = (color) =>
  [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
    const channel = color[index] / 255;
    return sum + weight * (channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4);
  }, 0);

/** @param {number[]} textColor @param {number} opacity @param {number[]} background */
function hasLowContrast(textColor, opacity, background) {
  const alpha = textColor[3] * opacity;
  const isDistinct = (/** @type {number} */ index) =>
    alpha * Math.abs(textColor[index] - background[index]) >= MIN_CHANNEL_DIFFERENCE;
  if (isDistinct(0) || isDistinct(1) || isDistinct(2)) return false;
  const drawnColor = compositeColors(textColor.with(3, alpha), background);
  const [first, second] = [getLuminance(drawnColor) + 0.05, getLuminance(background) + 0.05];
  return Math.max(first / second, second / first) < MIN_CONTRAST_RATIO;
}

/** @param {string} textShadow @param {number} maxBlur */
const hasSharpShadow = (textShadow, maxBlur) =>
  // A shadow's blur radius is twice its standard deviation.
  [...textShadow.matchAll(/([\d.]+)px(?:,|$)/g)].some(([, radius]) => Number(radius) / 2 < maxBlur);

/**
 * @param {Visibility} visibility @param {number} maxBlur at which a text shadow no longer shows the glyphs
 * @returns {import("./legibility.js").Concealment}
 */
export function getContrastDefect(visibility, maxBlur) {
  const { style, element, opacity } = visibility;
  const isSvg = element instanceof SVGTextContentElement;
  if (isSvg) {
    if (style.stroke !== "none" || style.fill.startsWith("url")) return "";
    if (style.fill === "none" || Number(style.fillOpacity) < MIN_ALPHA) return "undrawn";
  }
  const textColor = parseColor(isSvg ? style.fill : style.webkitTextFillColor);
  if (!textColor) return "";
  const isTransparent = textColor[3] < MIN_ALPHA;
  if (!isTransparent) {
    const background = getBackgroundColor(visibility);
    if (!background || !hasLowContrast(textColor, opacity, background)) return "";
  }
  const { textShadow } = style;
  const hasShadow = isTransparent ? hasSharpShadow(textShadow, maxBlur) : textShadow !== "none";
  if (hasShadow || Number.parseFloat(style.webkitTextStrokeWidth)) return "";
  for (let ancestor = /** @type {Visibility | null} */ (visibility); ancestor; ancestor = ancestor.parent) {
    const { backgroundClip, filter, mixBlendMode, backdropFilter } = ancestor.style;
    if (backgroundClip === "text") return "";
    const hasColorFilter =
      COLOR_FILTER.test(filter) || backdropFilter !== "none" || mixBlendMode !== "normal";
    if (!isTransparent && hasColorFilter) return "";
  }
  if (isTransparent) return "undrawn";
  return hasPaintBehind(element, visibility.box) ? "" : "illegible";
}

/**
 * Whether anything other than an ancestor's background color may be painted behind `box`.
 * @param {Element} element @param {DOMRect} box
 */
function hasPaintBehind(element, box) {
  const isDecorated = (/** @type {Element} */ ancestor) =>
    hasPaintedPseudo(ancestor) || getComputedStyle(ancestor).boxShadow.includes("inset");
  if (findClosest(element, isDecorated)) return true;
  paintedElements ??= indexPaintedElements();
  const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
  const isBehind = (/** @type {Element} */ other) =>
    !containsNode(other, element) && !containsNode(element, other);
  return paintedElements.findItem(new DOMRect(x - 0.5, y - 0.5, 1, 1), isBehind) !== undefined;
}

function indexPaintedElements() {
  /** @type {BandIndex<Element>} */
  const index = new BandIndex();
  for (const paintedElement of queryAll("*").filter(isPainted)) {
    index.addItem(paintedElement.getBoundingClientRect(), paintedElement);
  }
  return index;
}

/** @param {CSSStyleDeclaration} style */
const hasBackground = (style) =>
  style.backgroundImage !== "none" || parseColor(style.backgroundColor)?.[3] !== 0;

/** @param {Element} element */
const hasPaintedPseudo = (element) =>
  ["::before", "::after"].some((pseudo) => {
    const style = getComputedStyle(element, pseudo);
    return style.content !== "none" && style.position !== "static" && hasBackground(style);
  });

/** @param {Element} element */
function isPainted(element) {
  const style = getComputedStyle(element);
  const hasOwnPaint =
    PAINTED_TAG.test(element.localName) || hasBackground(style) || style.boxShadow !== "none";
  return hasOwnPaint || (style.position !== "static" && hasPaintedPseudo(element));
}
