// The record of how one box is drawn, and the effects that elements and pseudo-elements have in common.

import { getTag, getVirtualKey } from "./tree.js";

/** @typedef {import("./geometry.js").Edges | null} Area null is the empty area */

export const MIN_OPACITY = 0.05;
const REPLACED_TAG = /^(img|iframe|svg|video|canvas|object|embed)$/;

/** How an element, or one of its pseudo-elements, is drawn. Valid until the page's scripts run again. */
export class Visibility {
  /** Applies to the element itself, not its descendants. */
  isVisible = true;
  /** The element and its descendants are transparent or fully clipped. */
  isSubtreeHidden = false;
  /** Multiplied by that of its ancestors. */
  opacity = 1;
  /** In pixels, added to that of its ancestors. */
  blur = 0;
  /** The region in which its children are visible. @type {Area} */
  area = null;
  /** The same region for absolutely positioned descendants. @type {Area} */
  absoluteArea = null;
  position = "static";
  clipPath = "none";
  pseudo = "";
  isInTopLayer = false;
  hasOverflowClip = false;
  isScrollable = false;
  /** The element or an ancestor has a `clip-path` or a mask. */
  isShaped = false;
  /** The last of its texts that was read although all or part of it may be hidden. */
  uncertainText = "";

  // Other modules compute these lazily.
  /** Null if it cannot be determined. @type {number[] | null | undefined} */
  backgroundColor;
  /** @type {import("./legibility.js").Concealment | undefined} */
  concealment;
  /** @type {import("./geometry.js").Edges | undefined} */
  clip;
  /** @type {import("./geometry.js").Scale | undefined} */
  scale;
  /** @type {import("./text_marks.js").Mark[] | undefined} */
  marks;
  /** @type {import("./bidi_overrides.js").Override | null | undefined} */
  override;
  /** @type {import("./horizontal_rules.js").Rule[] | undefined} */
  rules;
  /** @type {import("./paint_order.js").Layer[] | undefined} */
  layers;
  /** @type {boolean | undefined} */
  hasNegativeZIndex;
  /** @type {boolean | undefined} */
  isFormula;
  /** @type {boolean | undefined} */
  hasDisplacedContent;
  /** @type {number | undefined} */
  fontSize;
  /** @type {import("./shapes.js").AlphaGetter[] | undefined} */
  shapes;
  /** @type {import("./shapes.js").AlphaGetter | undefined} */
  getAlpha;
  isScanned = false;

  /**
   * Starts with the state that it inherits from `parent`.
   * @param {Element} element @param {Visibility | null} parent @param {CSSStyleDeclaration} style
   * @param {string} display @param {DOMRect} box
   */
  constructor(element, parent, style, display, box) {
    this.element = element;
    this.parent = parent;
    this.style = style;
    this.display = display;
    this.box = box;
    /** Transforms and `overflow` do not apply to an inline box. */
    this.isInlineBox = display === "inline" && !REPLACED_TAG.test(getTag(element));
    if (!parent) return;
    this.isVisible = parent.isVisible;
    this.isSubtreeHidden = parent.isSubtreeHidden;
    this.opacity = parent.opacity;
    this.blur = parent.blur;
    this.isShaped = parent.isShaped;
    this.area = parent.area;
    this.absoluteArea = parent.absoluteArea;
  }
}

/** @param {Visibility} visibility @param {string} maskImage */
function isFullyClipped({ style, position, clipPath }, maskImage) {
  if (
    clipPath !== "none" &&
    /^(inset\((50%|(\S+ ){0,3}100%)|circle\(0(px|%)|polygon\((0(px|%)[ ,)]*)+$)/.test(clipPath)
  )
    return true;
  if (
    maskImage !== "none" &&
    /^[a-z-]+-gradient\(([^(),]+, )?(rgba\([^)]*, 0\)[^(),]*(, )?)+\)$/.test(maskImage)
  )
    return true;
  const edges = position === "absolute" || position === "fixed" ? style.clip.match(/-?[\d.]+/g) : null;
  const [top, right, bottom, left] = edges?.map(Number) ?? [];
  return right - left <= 1 || bottom - top <= 1;
}

/** Adds an element's own opacity, filter and clipping to those of its ancestors. @param {Visibility} visibility */
export function applyEffects(visibility) {
  const { style } = visibility;
  const { filter, maskImage } = style;
  visibility.opacity *= Number(style.opacity);
  visibility.clipPath = style.clipPath;
  visibility.isShaped ||= visibility.clipPath !== "none" || maskImage !== "none";
  for (const [, name, amount] of filter === "none" ? [] : filter.matchAll(/(blur|opacity)\(([\d.]+)/g)) {
    if (name === "blur") visibility.blur += Number(amount);
    else visibility.opacity *= Number(amount);
  }
  visibility.isSubtreeHidden ||= visibility.opacity < MIN_OPACITY || isFullyClipped(visibility, maskImage);
}

/** @param {Visibility} parent @param {string} pseudo */
export function getPseudoVisibility(parent, pseudo) {
  const style = getComputedStyle(parent.element, pseudo);
  const visibility = new Visibility(parent.element, parent, style, style.display, parent.box);
  Object.assign(visibility, { pseudo, position: style.position });
  applyEffects(visibility);
  // A pseudo-element has no rect, so its styles stand in for one.
  const [width, height, left, top] = [style.width, style.height, style.left, style.top].map(
    Number.parseFloat,
  );
  const isCollapsed = style.overflow !== "visible" && (width <= 1 || height <= 1);
  const isOffscreen = visibility.position !== "static" && (left < -900 || top < -900);
  visibility.isVisible =
    !(visibility.isSubtreeHidden || isCollapsed || isOffscreen) &&
    style.visibility === "visible" &&
    (parent.isVisible || (parent.style.visibility !== "visible" && parent.area !== null));
  return visibility;
}

/**
 * Returns the visibility of the pseudo-element that generates `node`, or else `parent`.
 * @param {Text} node @param {Visibility} parent
 */
export function getTextVisibility(node, parent) {
  const pseudo = getVirtualKey(node);
  return pseudo ? getPseudoVisibility(parent, pseudo) : parent;
}
