// Geometry of image map links. An `area` element has no layout box.

/** @param {Element} image @returns {HTMLAreaElement[]} */
export function listAreas(image) {
  const name = image.getAttribute("usemap")?.replace(/^.*#/, "");
  if (!name) return [];
  const maps = /** @type {Document} */ (image.getRootNode()).querySelectorAll("map");
  const map = [...maps].find((candidate) => candidate.name === name || candidate.id === name);
  return [...(map?.querySelectorAll("area") ?? [])].filter((area) => area.hasAttribute("href"));
}

/**
 * Returns the image of an `area` element, or `element` itself for any other element.
 * @param {Element} element
 */
export function getRenderedElement(element) {
  if (!(element instanceof HTMLAreaElement)) return element;
  const images = /** @type {Document} */ (element.getRootNode()).querySelectorAll("img[usemap]");
  return [...images].find((image) => listAreas(image).includes(element)) ?? element;
}

/** @param {HTMLAreaElement} area */
export function getAreaBox(area) {
  const imageBox = getRenderedElement(area).getBoundingClientRect();
  const coordinates = area.coords
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(Number);
  if (coordinates.length < 3) return imageBox;
  const [x, y, radius] = coordinates;
  const corners = /^circ/i.test(area.shape) ? [x - radius, y - radius, x + radius, y + radius] : coordinates;
  const [xs, ys] = [0, 1].map((axis) => corners.filter((_, index) => index % 2 === axis));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return new DOMRect(imageBox.left + left, imageBox.top + top, Math.max(...xs) - left, Math.max(...ys) - top);
}
