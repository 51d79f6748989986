// Measures text and transforms, and indexes boxes by their vertical position.

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ left: number, top: number, right: number, bottom: number }} Edges */
/** @typedef {{ x: number, y: number }} Scale */

const BAND_PX = 256;
/** A box that spans more bands than this is stored once, in `OVERSIZED_BAND`. */
const MAX_BANDS = 32;
const OVERSIZED_BAND = Infinity;
/** @type {Scale} */
const UNSCALED = { x: 1, y: 1 };
/** Shared, because the document updates every live range on each mutation. */
const range = new Range();

/** Returns one rect for each line of `node`, or of a part of it. @param {Text} node */
export function getTextRects(node, start = 0, end = node.length) {
  range.setStart(node, start);
  range.setEnd(node, end);
  return range.getClientRects();
}

/** @param {Visibility} visibility */
const hasLayoutSize = ({ element, box, pseudo }) =>
  !pseudo &&
  element instanceof HTMLElement &&
  Math.min(box.width, box.height) > 2 &&
  Math.abs(box.height - element.offsetHeight) <= 1 &&
  Math.abs(box.width - element.offsetWidth) <= 1;

/** The combined effect of the transforms of an element and its ancestors. @param {Visibility} visibility @returns {Scale} */
export function getScale(visibility) {
  if (!visibility.scale) {
    const { parent, style, display, isInTopLayer } = visibility;
    const isTransformable = !visibility.isInlineBox && display !== "contents";
    // Comparing two sizes is faster than reading the transform of each ancestor.
    const isUnscaled = isTransformable && hasLayoutSize(visibility);
    visibility.scale = parent && !isInTopLayer && !isUnscaled ? getScale(parent) : UNSCALED;
    if (!isTransformable || isUnscaled) return visibility.scale;
    const { transform, scale } = style;
    if (transform === "none" && scale === "none") return visibility.scale;
    const { a, b, c, d } = new DOMMatrix(transform.startsWith("matrix") ? transform : undefined);
    const [x, y = x] = scale === "none" ? [1] : scale.split(" ").map((factor) => Math.abs(Number(factor)));
    visibility.scale = {
      x: visibility.scale.x * Math.hypot(a, b) * x,
      y: visibility.scale.y * Math.hypot(c, d) * y,
    };
  }
  return visibility.scale;
}

/** @param {Edges} outer @param {Edges} inner */
export const containsBox = (outer, inner, tolerance = 1) =>
  inner.left >= outer.left - tolerance &&
  inner.right <= outer.right + tolerance &&
  inner.top >= outer.top - tolerance &&
  inner.bottom <= outer.bottom + tolerance;

/** Finds the items whose boxes are near a vertical position, without comparing every box. @template T */
export class BandIndex {
  /** @type {Map<number, (Edges & { item: T })[]>} */
  bands = new Map();

  /** @param {Edges} box @param {T} item */
  addItem({ left, top, right, bottom }, item) {
    // A plain object is much faster to read than a `DOMRect`.
    const entry = { left, top, right, bottom, item };
    const first = Math.floor(top / BAND_PX);
    const length = Math.floor(bottom / BAND_PX) - first + 1;
    for (const band of length > MAX_BANDS
      ? [OVERSIZED_BAND]
      : Array.from({ length }, (_, index) => first + index)) {
      if (!this.bands.has(band)) this.bands.set(band, []);
      this.bands.get(band)?.push(entry);
    }
  }

  /** Returns an item whose box intersects `box`, in the band of its center. @param {Edges} box @param {(item: T) => boolean} predicate */
  findItem({ left, top, right, bottom }, predicate) {
    for (const band of [Math.floor((top + bottom) / 2 / BAND_PX), OVERSIZED_BAND]) {
      for (const entry of this.bands.get(band) ?? []) {
        const isOutside =
          entry.left >= right || entry.right <= left || entry.top >= bottom || entry.bottom <= top;
        if (!isOutside && predicate(entry.item)) return entry.item;
      }
    }
    return undefined;
  }
}
