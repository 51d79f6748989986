// Determines how opaque an element's background and its image, canvas or video are at points of the viewport.

import { isOpaqueColor } from "./contrast.js";
import { getLocalSpace } from "./local_space.js";
import { buildImageAlpha, getUnknownAlpha, listOwnShapes, multiplyAlphas } from "./shapes.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./local_space.js").LocalSpace} LocalSpace */
/** @typedef {import("./shapes.js").AlphaGetter} AlphaGetter */

export const MEDIA_TAG = /^(img|canvas|video|iframe|object|embed)$/;
/** The largest side of the bitmap into which an image is scaled to read its pixels. */
const MAX_BITMAP_PX = 256;

/** @param {Visibility} cover @returns {AlphaGetter} */
export function getCoverAlpha(cover) {
  cover.getAlpha ??= buildCoverAlpha(cover);
  return cover.getAlpha;
}

/** @param {Visibility} cover @returns {AlphaGetter} */
function buildCoverAlpha(cover) {
  const space = getLocalSpace(cover);
  const factors = [() => cover.opacity, space ? buildOwnAlpha(cover, space) : getUnknownAlpha];
  for (let ancestor = /** @type {Visibility | null} */ (cover); ancestor; ancestor = ancestor.parent) {
    if (ancestor.style.mixBlendMode !== "normal") return () => 0;
    if (ancestor.isShaped) factors.push(...listOwnShapes(ancestor));
  }
  return multiplyAlphas(factors);
}

/** @param {Visibility} cover @param {LocalSpace} space @returns {AlphaGetter} */
function buildOwnAlpha(cover, space) {
  const { style, blur } = cover;
  const { width, height } = space;
  const getPaintAlpha = buildPaintAlpha(cover, space);
  const radius = style.borderTopLeftRadius;
  const [radiusX, radiusY] = [width, height].map((size) =>
    radius.endsWith("%")
      ? Math.min(Number.parseFloat(radius) / 100, 0.5) * size
      : Math.min(Number.parseFloat(radius), width / 2, height / 2),
  );
  // A blurred edge is translucent, and layout rounds the others.
  const inset = blur ? 2 * blur : -1;
  return (point) => {
    const { x, y } = space.mapPoint(point);
    const [edgeX, edgeY] = [Math.min(x, width - x), Math.min(y, height - y)];
    const isInCorner = edgeX < radiusX && edgeY < radiusY && radiusX > 0;
    if (isInCorner && Math.hypot(1 - edgeX / radiusX, 1 - edgeY / radiusY) > 1) return 0;
    return Math.min(edgeX, edgeY) < inset ? 0 : getPaintAlpha(point);
  };
}

/** @param {Visibility} cover @param {LocalSpace} space @returns {AlphaGetter} */
function buildPaintAlpha({ element, style, pseudo }, space) {
  const { backgroundClip, backgroundImage } = style;
  const hasInsetBackground = backgroundClip.includes("content-box") && style.padding !== "0px";
  if (!backgroundClip.includes("text")) {
    if (isOpaqueColor(style.backgroundColor)) return hasInsetBackground ? getUnknownAlpha : () => 1;
    if (backgroundImage !== "none") return buildImageAlpha(backgroundImage, style.backgroundSize, space);
  }
  return !pseudo && MEDIA_TAG.test(element.localName) ? buildMediaAlpha(element, style, space) : () => 0;
}

/** Returns null if the element's pixels cannot be drawn on a canvas. @param {Element} element */
function getSourceSize(element) {
  if (element instanceof HTMLImageElement) return [element.naturalWidth, element.naturalHeight];
  if (element instanceof HTMLCanvasElement) return [element.width, element.height];
  if (!(element instanceof HTMLVideoElement) || (element.poster && !element.played.length)) return null;
  return [element.videoWidth, element.videoHeight];
}

/** @param {Element} element @param {CSSStyleDeclaration} style @param {LocalSpace} space @returns {AlphaGetter} */
function buildMediaAlpha(element, { objectFit, objectPosition }, { width, height, mapPoint }) {
  const [sourceWidth, sourceHeight] = getSourceSize(element) ?? [];
  if (sourceWidth === 0 || sourceHeight === 0 || width < 1 || height < 1) return () => 0;
  const position = /^([\d.]+)% ([\d.]+)%$/.exec(objectPosition);
  if (!sourceWidth || !position) return getUnknownAlpha;
  const ratios = [width / sourceWidth, height / sourceHeight];
  const scale = {
    cover: Math.max(...ratios),
    contain: Math.min(...ratios),
    none: 1,
    "scale-down": Math.min(1, ...ratios),
  }[objectFit];
  const [drawnWidth, drawnHeight] = scale ? [sourceWidth * scale, sourceHeight * scale] : [width, height];
  const [left, top] = [width - drawnWidth, height - drawnHeight].map(
    (gap, index) => (gap * Number(position[index + 1])) / 100,
  );
  const [columnCount, rowCount] = [width, height].map((size) => Math.min(Math.ceil(size), MAX_BITMAP_PX));
  const context = new OffscreenCanvas(columnCount, rowCount).getContext("2d", { willReadFrequently: true });
  if (!context) return getUnknownAlpha;
  try {
    context.scale(columnCount / width, rowCount / height);
    context.drawImage(/** @type {HTMLImageElement} */ (element), left, top, drawnWidth, drawnHeight);
    const { data } = context.getImageData(0, 0, columnCount, rowCount);
    /** @type {(fraction: number, count: number) => number} */
    const toIndex = (fraction, count) => Math.max(Math.min(Math.floor(fraction * count), count - 1), 0);
    return (point) => {
      const { x, y } = mapPoint(point);
      return (
        data[4 * (toIndex(y / height, rowCount) * columnCount + toIndex(x / width, columnCount)) + 3] / 255
      );
    };
  } catch {
    // Cross-origin pixels cannot be read.
    return getUnknownAlpha;
  }
}
