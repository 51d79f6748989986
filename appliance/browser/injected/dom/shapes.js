// Evaluates an element's `clip-path` and mask at points of the viewport.

import { parseColor } from "./contrast.js";
import { getLocalSpace } from "./local_space.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {import("./local_space.js").Point} Point */
/** @typedef {import("./local_space.js").LocalSpace} LocalSpace */
/** @typedef {(point: Point) => number} AlphaGetter Returns a value from 0 to 1, or NaN if it is unknown. */

/** @type {AlphaGetter} */
export const getUnknownAlpha = () => Number.NaN;

/** @type {OffscreenCanvasRenderingContext2D | null} */
let pathContext = null;

/** Splits a computed value at each `separator` outside parentheses. @param {string} value @param {string} separator */
export function splitValue(value, separator) {
  const parts = [""];
  let depth = 0;
  for (const character of value) {
    depth += Number(character === "(") - Number(character === ")");
    if (character === separator && !depth) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim());
}

/** Converts a computed length, such as `calc(100% - 4px)`, to pixels. Others give NaN. @param {string} length @param {number} size equals 100% */
function resolveLength(length, size) {
  const terms = length.replace(/^calc\((.*)\)$/, "$1").replace(/([-+]) /g, "$1");
  return terms
    .split(" ")
    .reduce((sum, term) => sum + Number.parseFloat(term) * (term.endsWith("%") ? size / 100 : 1), 0);
}

/** @param {string} name @param {string} parameters @param {LocalSpace} space @returns {Path2D | null} */
function buildPath(name, parameters, { width, height }) {
  if (name === "path") return new Path2D(/"(.*)"/.exec(parameters)?.[1]);
  const path = new Path2D();
  /** @type {(lengths: string[]) => number[]} */
  const resolvePairs = (lengths) =>
    lengths.map((length, index) => resolveLength(length, index % 2 ? height : width));
  let numbers = [Number.NaN];
  if (name === "polygon") {
    const vertices = splitValue(parameters.replace(/^(evenodd|nonzero), /, ""), ",");
    numbers = resolvePairs(vertices.flatMap((vertex) => splitValue(vertex, " ")));
    for (let index = 0; index < numbers.length; index += 2) path.lineTo(numbers[index], numbers[index + 1]);
  } else if (name === "inset") {
    const [top, right = top, bottom = top, left = right] = splitValue(parameters.split(" round")[0], " ");
    numbers = resolvePairs([left, top, right, bottom]);
    const [x, y, rightInset, bottomInset] = numbers;
    path.rect(x, y, Math.max(width - x - rightInset, 0), Math.max(height - y - bottomInset, 0));
  } else if (name === "circle" || name === "ellipse") {
    const [radii, center = "50% 50%"] = parameters.split(/ ?\bat /);
    const [x, y] = resolvePairs(splitValue(center, " "));
    const [first, second = first] = splitValue(radii || "closest-side", " ");
    /** @type {(radius: string, size: number, offsets: number[]) => number} */
    const resolveRadius = (radius, size, offsets) =>
      radius.endsWith("-side")
        ? Math[radius === "closest-side" ? "min" : "max"](...offsets.map(Math.abs))
        : Math.max(resolveLength(radius, size), 0);
    const circleRadius = resolveRadius(first, Math.hypot(width, height) / Math.SQRT2, [
      x,
      width - x,
      y,
      height - y,
    ]);
    const [radiusX, radiusY] =
      name === "circle"
        ? [circleRadius, circleRadius]
        : [resolveRadius(first, width, [x, width - x]), resolveRadius(second, height, [y, height - y])];
    numbers = [x, y, radiusX, radiusY];
    path.ellipse(x, y, radiusX, radiusY, 0, 0, 2 * Math.PI);
  }
  return numbers.some(Number.isNaN) ? null : path;
}

/** Evaluates a `<clipPath>` element. @param {Visibility} visibility @param {string} url @returns {AlphaGetter} */
function buildReferencedClip(visibility, url) {
  const { element } = visibility;
  const root = /** @type {Document} */ (Node.prototype.getRootNode.call(element));
  const clip = root.getElementById(/#(.*)"$/.exec(url)?.[1] ?? "");
  // An invalid reference does not clip.
  if (!(clip instanceof SVGClipPathElement)) return () => 1;
  const shapes = [...clip.children].filter((child) => child instanceof SVGGeometryElement);
  const space = getLocalSpace(visibility);
  if (!space || shapes.length < clip.childElementCount) return getUnknownAlpha;
  const screenMatrix = element instanceof SVGGraphicsElement ? element.getScreenCTM()?.inverse() : null;
  const isRelative = clip.getAttribute("clipPathUnits") === "objectBoundingBox";
  const getInverse = (/** @type {Element} */ part) =>
    new DOMMatrix(getComputedStyle(part).transform).inverse();
  const matrices = shapes.map((shape) => getInverse(shape).multiply(getInverse(clip)));
  return (point) => {
    const { x, y } = space.mapPoint(point);
    const userPoint = screenMatrix ? new DOMPoint(point.x, point.y).matrixTransform(screenMatrix) : { x, y };
    const local = isRelative ? { x: x / space.width, y: y / space.height } : userPoint;
    return Number(shapes.some((shape, index) => shape.isPointInFill(matrices[index].transformPoint(local))));
  };
}

/** @param {Visibility} visibility @returns {AlphaGetter} */
function buildClip(visibility) {
  const [, name, parameters] = /^([a-z]+)\((.*)\)$/.exec(visibility.clipPath) ?? [];
  if (name === "url") return buildReferencedClip(visibility, parameters);
  const space = name ? getLocalSpace(visibility) : null;
  const path = space && buildPath(name, parameters, space);
  // The coordinates of a path in an SVG are not relative to its box.
  if (!space || !path || (name === "path" && visibility.element instanceof SVGElement))
    return getUnknownAlpha;
  pathContext ??= new OffscreenCanvas(1, 1).getContext("2d");
  const fillRule = parameters.startsWith("evenodd") ? "evenodd" : "nonzero";
  return (point) => {
    const { x, y } = space.mapPoint(point);
    return Number(pathContext?.isPointInPath(path, x, y, fillRule));
  };
}

/** Returns the angle of a gradient in radians, clockwise from the top. @param {string} direction @param {LocalSpace} space */
function parseAngle(direction, { width, height }) {
  if (!direction.startsWith("to "))
    return direction.includes("deg") ? (Number.parseFloat(direction) * Math.PI) / 180 : Math.PI;
  const getSign = (/** @type {string} */ positive, /** @type {string} */ negative) =>
    Number(direction.includes(positive)) - Number(direction.includes(negative));
  return Math.atan2(getSign("right", "left") * height, getSign("top", "bottom") * width);
}

/** Evaluates one layer of a mask or a background that fills its box. @param {string} image @param {LocalSpace} space @returns {AlphaGetter} */
function buildGradient(image, space) {
  const [, name, parameters] = /^([a-z-]+)-gradient\((.*)\)$/.exec(image) ?? [];
  if (!name) return getUnknownAlpha;
  const parts = splitValue(parameters, ",");
  const isStop = (/** @type {string} */ part) => /^(?!calc)[a-z]+\(/.test(part);
  const stops = parts.filter(isStop).map((part) => splitValue(part, " "));
  const alphas = stops.map(([color]) => parseColor(color)?.[3] ?? Number.NaN);
  if (alphas.every((alpha) => alpha === alphas[0])) return () => alphas[0];
  if (name !== "linear") return getUnknownAlpha;
  const angle = parseAngle(isStop(parts[0]) ? "" : parts[0], space);
  const [sine, cosine] = [Math.sin(angle), Math.cos(angle)];
  const length = Math.abs(space.width * sine) + Math.abs(space.height * cosine);
  let offset = -Infinity;
  const offsets = stops.map(([, position], index) => {
    const evenOffset = (length * index) / (stops.length - 1);
    offset = Math.max(offset, position ? resolveLength(position, length) : evenOffset);
    return offset;
  });
  if (Number.isNaN(offset)) return getUnknownAlpha;
  return (point) => {
    const { x, y } = space.mapPoint(point);
    const distance = (x - space.width / 2) * sine - (y - space.height / 2) * cosine + length / 2;
    const index = offsets.findIndex((stopOffset) => stopOffset > distance);
    if (index <= 0) return alphas[index ? alphas.length - 1 : 0];
    const fraction = (distance - offsets[index - 1]) / (offsets[index] - offsets[index - 1]);
    return alphas[index - 1] + fraction * (alphas[index] - alphas[index - 1]);
  };
}

/** Evaluates the layers of an image property. @param {string} images @param {string} sizes @param {LocalSpace} space @returns {AlphaGetter} */
export function buildImageAlpha(images, sizes, space) {
  if (sizes.split(", ").every((size) => /(^| )0(px|%)/.test(size))) return () => 0;
  if (!sizes.split(", ").every((size) => /^(auto|cover|contain|100%( 100%)?)$/.test(size)))
    return getUnknownAlpha;
  const layers = splitValue(images, ",").map((image) => buildGradient(image, space));
  return (point) => 1 - layers.reduce((transparency, getAlpha) => transparency * (1 - getAlpha(point)), 1);
}

/** @param {Visibility} visibility @returns {AlphaGetter} */
function buildMask(visibility) {
  const { maskImage, maskSize, maskComposite, maskMode } = visibility.style;
  const space = getLocalSpace(visibility);
  const isAlphaUnion = !maskMode.includes("luminance") && /^(add|source-over|, )+$/.test(maskComposite);
  return space && isAlphaUnion ? buildImageAlpha(maskImage, maskSize, space) : getUnknownAlpha;
}

/** Returns the fraction of an element's paint that its own `clip-path` and mask keep. @param {Visibility} visibility @returns {AlphaGetter[]} */
export function listOwnShapes(visibility) {
  visibility.shapes ??= [
    ...(visibility.clipPath.includes("(") ? [buildClip(visibility)] : []),
    ...(visibility.style.maskImage === "none" ? [] : [buildMask(visibility)]),
  ];
  return visibility.shapes;
}

/** Zero if any factor is zero, even if another is unknown. @param {AlphaGetter[]} factors @returns {AlphaGetter} */
export const multiplyAlphas = (factors) => (point) => {
  const alphas = factors.map((getAlpha) => getAlpha(point));
  return alphas.includes(0) ? 0 : alphas.reduce((product, alpha) => product * alpha, 1);
};
