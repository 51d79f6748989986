// Compares the order in which two elements are painted, by the stacking rules of CSS.

import { MEDIA_TAG } from "./cover_paint.js";
import { containsNode, getTag } from "./tree.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** @typedef {{ owner: Visibility, zIndex: number, isContext: boolean }} Layer */

/** In-flow content is painted above negative layers and below all others. */
const IN_FLOW_Z_INDEX = -0.5;
/** A value other than `none` creates a stacking context. */
const CONTEXT_PROPERTIES =
  `transform translate scale rotate perspective filter backdrop-filter clip-path mask-image
  view-transition-name`.split(/\s+/);

/** @param {Visibility} visibility */
const isFlexOrGridItem = ({ parent }) => /flex|grid/.test(parent?.display ?? "");

/** The stacking contexts around an element, outermost first, then its positioned ancestor in the last one. @param {Visibility} visibility @returns {Layer[]} */
function listLayers(visibility) {
  if (!visibility.layers) {
    const { parent, style, position, display, isInTopLayer } = visibility;
    const inherited = parent && !isInTopLayer ? listLayers(parent) : [];
    const hasZIndex = (position !== "static" || isFlexOrGridItem(visibility)) && style.zIndex !== "auto";
    const isContext =
      hasZIndex ||
      /fixed|sticky/.test(position) ||
      style.opacity !== "1" ||
      style.isolation === "isolate" ||
      style.mixBlendMode !== "normal" ||
      /transform|opacity|filter/.test(style.willChange) ||
      /paint|layout|strict|content/.test(style.contain) ||
      CONTEXT_PROPERTIES.some((property) => style.getPropertyValue(property) !== "none");
    const zIndex = isInTopLayer ? Infinity : hasZIndex ? Number(style.zIndex) : 0;
    const isLayer = parent?.parent && display !== "contents" && (isContext || position !== "static");
    visibility.layers = isLayer
      ? [...inherited.filter((layer) => layer.isContext), { owner: visibility, zIndex, isContext }]
      : inherited;
  }
  return visibility.layers;
}

/** @param {Visibility} visibility @returns {boolean} */
function hasNegativeZIndex(visibility) {
  const { parent, position, style } = visibility;
  visibility.hasNegativeZIndex ??=
    (position !== "static" && style.zIndex.startsWith("-")) || (parent !== null && hasNegativeZIndex(parent));
  return visibility.hasNegativeZIndex;
}

/** Whether the background of `cover` is painted after the own text of `text`. @param {Visibility} cover @param {Visibility} text */
export function isPaintedAbove(cover, text) {
  /** @type {Visibility | null} */
  let ancestor = text;
  while (ancestor && ancestor !== cover) ancestor = ancestor.parent;
  if (ancestor && !hasNegativeZIndex(text)) return false;
  const [coverLayers, textLayers] = [listLayers(cover), listLayers(text)];
  let index = 0;
  while (coverLayers[index] && coverLayers[index].owner === textLayers[index]?.owner) index++;
  // The background of a stacking context is below all of its content.
  if (coverLayers[index - 1]?.owner === cover) return false;
  const [coverLayer, textLayer] = [coverLayers[index], textLayers[index]];
  const [coverZ, textZ] = [coverLayer?.zIndex ?? IN_FLOW_Z_INDEX, textLayer?.zIndex ?? IN_FLOW_Z_INDEX];
  if (coverZ !== textZ) return coverZ > textZ;
  // In flow, the background of a block is below all text. Other boxes are painted in document order.
  const isAtomic =
    cover.display.startsWith("inline") || MEDIA_TAG.test(getTag(cover.element)) || isFlexOrGridItem(cover);
  if (!coverLayer && !isAtomic) return false;
  if (cover.pseudo && coverLayer?.owner === cover)
    return cover.pseudo === "::after" && containsNode(cover.element, text.element);
  const order = Node.prototype.compareDocumentPosition.call(
    textLayer?.owner.element ?? text.element,
    coverLayer?.owner.element ?? cover.element,
  );
  const isNestedLayer = order & Node.DOCUMENT_POSITION_CONTAINED_BY && coverLayer;
  return order === Node.DOCUMENT_POSITION_FOLLOWING || Boolean(isNestedLayer);
}
