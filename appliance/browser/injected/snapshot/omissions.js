// Records the content that a snapshot omits, and the text that it includes but may be hidden, so that the reply can say so.

import { CONTROL_ROLES, getRole } from "../dom/roles.js";
import { isDisabled } from "../dom/states.js";
import { findClosest, getTag, normalizeWhitespace, truncateText } from "../dom/tree.js";
import { listVirtualLists } from "../dom/virtual_lists.js";
import { getVisibleText } from "../dom/visibility.js";
import { MIN_OPACITY } from "../dom/visibility_state.js";

/** @typedef {import("../dom/visibility_state.js").Visibility} Visibility */

/** A page reveals content once it is this far into the viewport, as a fraction of the viewport's height. */
const REVEAL_MARGIN = 0.25;
/** A transparent box of controls that is lower than this is a toolbar that appears on hover. */
const MAX_TOOLBAR_PX = 60;
const MAX_EXCERPTS = 3;
const MAX_EXCERPT_LENGTH = 30;

/** @param {string} text */
const formatExcerpt = (text) => truncateText(normalizeWhitespace(text), MAX_EXCERPT_LENGTH);

export class OmissionCounter {
  unreadableCount = 0;
  /** Transparent nodes outside the viewport, which pages commonly fade in on scrolling. */
  offscreenCount = 0;
  /** The signed vertical distance from the middle of the viewport to the nearest of those. */
  scrollDistance = Infinity;
  /** Nodes that the snapshot includes, although a cover or a shape may hide all or part of them. */
  uncertainCount = 0;
  /** The start of the first of those. @type {string[]} */
  uncertainTexts = [];
  /** @type {[firstText: string, renderedCount: number, totalCount: number][]} */
  virtualLists = [];

  /** @param {Element} root */
  addVirtualLists(root) {
    for (const { firstItem, renderedCount, totalCount } of listVirtualLists(root))
      this.virtualLists.push([formatExcerpt(getVisibleText(firstItem)), renderedCount, totalCount]);
  }

  /** @param {string} text @param {Visibility} visibility @param {import("../dom/legibility.js").Concealment} concealment */
  addText(text, visibility, concealment) {
    const isUncertain = !concealment && visibility.uncertainText === text;
    if (!(concealment || isUncertain) || visibility.pseudo || !/[\p{L}\p{N}]/u.test(text)) return;
    if (isUncertain) {
      if (this.uncertainCount++ < MAX_EXCERPTS) this.uncertainTexts.push(formatExcerpt(text));
      return;
    }
    const root = findTransparentRoot(visibility);
    // A transparent box that is out of flow is a closed menu or tooltip.
    if (root && /absolute|fixed/.test(root.position)) return;
    if (root && isAwaitingScroll(root)) {
      if (root.box.height < MAX_TOOLBAR_PX && isInControl(visibility.element)) return;
      this.offscreenCount++;
      const distance = Math.round(root.box.top - innerHeight / 2);
      if (Math.abs(distance) < Math.abs(this.scrollDistance)) this.scrollDistance = distance;
    } else if (concealment !== "hidden" && !isExpected(visibility.element, concealment)) {
      this.unreadableCount++;
    }
  }
}

/**
 * True for a label that its control's name keeps, and for an undrawn copy that only reserves space.
 * @param {Element} element @param {import("../dom/legibility.js").Concealment} concealment
 */
function isExpected(element, concealment) {
  if (concealment === "illegible") return isInControl(element) && findClosest(element, isDisabled) !== null;
  return isInControl(element) || findClosest(element, (ancestor) => ancestor.ariaHidden === "true") !== null;
}

/** @param {Element} element */
const isInControl = (element) =>
  findClosest(element, (ancestor) => getTag(ancestor) === "label" || CONTROL_ROLES.has(getRole(ancestor))) !==
  null;

/** @param {Visibility} visibility */
const isTransparent = ({ opacity, style }) => opacity < MIN_OPACITY || style.visibility === "hidden";

/** The outermost ancestor that is transparent, or null if the element is not. @param {Visibility} visibility */
function findTransparentRoot(visibility) {
  let root = isTransparent(visibility) ? visibility : null;
  while (root?.parent && isTransparent(root.parent)) root = root.parent;
  return root;
}

/** @param {Visibility} root */
function isAwaitingScroll({ box, area, display, opacity }) {
  // An inline box or a cell with `visibility: hidden` only reserves space.
  if (!area || !box.height || (opacity >= MIN_OPACITY && /^(inline|table-)/.test(display))) return false;
  const canScrollDown = area.bottom > innerHeight + 1;
  return box.bottom <= 0 || (canScrollDown && box.top > (1 - REVEAL_MARGIN) * innerHeight);
}
