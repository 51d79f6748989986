// Maps points of the viewport into an element's box before its transforms.

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ width: number, height: number, mapPoint: (point: Point) => Point }} LocalSpace */

/** The transforms of an element and its ancestors, or null if one is not planar. @param {Visibility} visibility @returns {DOMMatrix | null} */
function getTotalTransform({ parent, style, display, isInlineBox, isInTopLayer }) {
  const inherited = parent && !isInTopLayer ? getTotalTransform(parent) : new DOMMatrix();
  if (!inherited || isInlineBox || display === "contents") return inherited;
  const { rotate, scale, transform } = style;
  if (rotate.includes(" ")) return null;
  if (rotate !== "none") inherited.rotateSelf(Number.parseFloat(rotate));
  if (scale !== "none") inherited.scaleSelf(...scale.split(" ").slice(0, 2).map(Number));
  if (!transform.startsWith("matrix")) return inherited;
  const own = new DOMMatrix(transform);
  return own.m13 || own.m23 || own.m14 || own.m24 ? null : inherited.multiplySelf(own);
}

/** Returns null under a 3D transform. The origin is the border box's top left corner. @param {Visibility} visibility @returns {LocalSpace | null} */
export function getLocalSpace(visibility) {
  const { element, box, pseudo } = visibility;
  const transform = getTotalTransform(visibility);
  if (!transform) return null;
  const zoom = element.currentCSSZoom;
  const { a, b, c, d } = transform.scaleSelf(zoom).inverse();
  const isAxisAligned = !b && !c;
  if (!isAxisAligned && (pseudo || !(element instanceof HTMLElement))) return null;
  const { offsetWidth, offsetHeight } = /** @type {HTMLElement} */ (element);
  const [width, height] = isAxisAligned
    ? [box.width * Math.abs(a), box.height * Math.abs(d)]
    : [offsetWidth, offsetHeight];
  // An affine transform maps the center of a box to the center of its bounding box.
  const [centerX, centerY] = [box.left + box.width / 2, box.top + box.height / 2];
  return {
    width,
    height,
    mapPoint: ({ x, y }) => ({
      x: a * (x - centerX) + c * (y - centerY) + width / 2,
      y: b * (x - centerX) + d * (y - centerY) + height / 2,
    }),
  };
}
