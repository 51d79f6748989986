// Finds a point whose hit test returns the target element.

import { getEditorSurface } from "../dom/editor_surfaces.js";
import { isInputLayer } from "../dom/graphics.js";
import { getAreaBox } from "../dom/image_maps.js";
import { hasClickListener } from "../dom/monitor_client.js";
import { getAccessibleName, getLabels } from "../dom/names.js";
import { CONTROL_ROLES, FIELD_ROLES, getRole } from "../dom/roles.js";
import { isDisabled } from "../dom/states.js";
import {
  containsNode,
  findClosest,
  findClosestBySelector,
  getElementAtPoint,
  getParent,
  matchesSelector,
  normalizeWhitespace,
} from "../dom/tree.js";
import { findSliderThumb, getVisibility, isVisible } from "../dom/visibility.js";
import { describeElement } from "../snapshot/lines.js";
import { armGuard } from "./event_guard.js";
import { SCROLL_ALIGNMENTS, scrollFieldClear, scrollIntoView } from "./scroll_into_view.js";

const SAMPLE_FRACTIONS = [0.5, 0.15, 0.85];
const CONTROL_SELECTOR = "a[href], button, input, select, textarea, [role]";

/** The element that appeared under the pointer since it last moved. @type {Element | null} */
let elementUnderIdleMouse = null;
for (const type of ["mouseover", "mousemove"]) {
  const recordHover = (/** @type {Event} */ { isTrusted, target }) => {
    if (isTrusted) elementUnderIdleMouse = type === "mouseover" && target instanceof Element ? target : null;
  };
  addEventListener(type, recordHover, true);
}

/**
 * A menu that opens under the pointer may select the item there on the first `mousemove`. If that event is
 * the move to the target, the click goes to the wrong item, so an extra move must precede it.
 * @param {Element} element
 */
function needsMouseMove(element) {
  const list = findClosestBySelector(element, "ul, ol, [role=listbox], [role=menu]");
  return list !== null && containsNode(list, elementUnderIdleMouse);
}

/** Returns `element` and the elements that stand for it on the screen. @param {Element} element */
function listClickTargets(element) {
  const thumb = getVisibility(element)?.isVisible ? null : findSliderThumb(element);
  return [getEditorSurface(element) ?? thumb ?? element, ...getLabels(element)];
}

/** Whether Chromium draws `element` in a popup outside the page. @param {Element} element */
export function isDropdownOption(element) {
  const select = element instanceof HTMLOptionElement ? element.closest("select") : null;
  return select !== null && !element.getClientRects().length;
}

/**
 * Whether `hitElement` is a checkbox or radio button that lies over `element` instead of having
 * it as a label. Policy evaluated the text of `element`, so the input must have no other name.
 * @param {Element} element @param {Element | null} hitElement
 */
function isOverlayInput(element, hitElement) {
  if (!hitElement || !matchesSelector(hitElement, "input:is([type=checkbox], [type=radio]):enabled"))
    return false;
  const wrapper = getParent(hitElement);
  if (!wrapper || !containsNode(wrapper, element)) return false;
  const text = normalizeWhitespace(element.textContent);
  return (
    !CONTROL_ROLES.has(getRole(element)) &&
    wrapper.querySelectorAll(CONTROL_SELECTOR).length === 1 &&
    normalizeWhitespace(wrapper.textContent) === text &&
    ["", text].includes(getAccessibleName(hitElement, getRole(hitElement)))
  );
}

/**
 * Whether `hitElement` is in `element` or its label, and not in a nested control.
 * @param {Element} element @param {Element | null} hitElement
 */
export function isHitOnElement(element, hitElement) {
  const clickTargets = [element, ...listClickTargets(element)];
  const nearest = findClosest(
    hitElement,
    (ancestor) => clickTargets.includes(ancestor) || CONTROL_ROLES.has(getRole(ancestor)),
  );
  return (nearest !== null && clickTargets.includes(nearest)) || isOverlayInput(element, hitElement);
}

/**
 * Whether a descendant, such as a card's close button, may handle the click instead of `element`.
 * @param {Element} element @param {Element | null} hitElement
 */
function isInterceptedByDescendant(element, hitElement) {
  if (hitElement !== element && hitElement instanceof HTMLIFrameElement) return true;
  return (
    hasClickListener(element) &&
    containsNode(element, hitElement) &&
    findClosest(hitElement, hasClickListener) !== element
  );
}

/** Returns the client rects of `element`, or those of its content if it has none. @param {Element} element */
export function getBoxes(element) {
  if (element instanceof HTMLAreaElement) return [getAreaBox(element)];
  const filterNonEmpty = (/** @type {DOMRectList} */ boxes) =>
    [...boxes].filter((box) => box.width >= 1 && box.height >= 1);
  const ownBoxes = filterNonEmpty(element.getClientRects());
  if (ownBoxes.length) return ownBoxes;
  const range = new Range();
  range.selectNodeContents(element);
  return filterNonEmpty(range.getClientRects());
}

/** @param {Element} clickTarget */
function* generateSamplePoints(clickTarget) {
  for (const box of getBoxes(clickTarget).slice(0, 4)) {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
    if (width < 1 || height < 1) continue;
    for (const y of SAMPLE_FRACTIONS)
      for (const x of SAMPLE_FRACTIONS) yield { x: left + x * width, y: top + y * height };
  }
}

/**
 * Describes the dialog, button, link or other element that covers `element`.
 * @param {Element} hitElement @param {Element} element
 */
export function reportObstruction(hitElement, element) {
  const namedAncestor = findClosest(
    hitElement,
    (ancestor) => containsNode(ancestor, element) || /dialog|button|link/.test(getRole(ancestor)),
  );
  return {
    problem: "covered",
    by: describeElement(namedAncestor && !containsNode(namedAncestor, element) ? namedAncestor : hitElement),
  };
}

/** @param {Element} element @param {"pointer" | "hover" | "drop"} purpose @param {boolean} shouldCenter */
export function findClickPoint(element, purpose, shouldCenter) {
  if (isDropdownOption(element)) return { problem: "option" };
  if (!isVisible(element)) return { problem: "hidden" };
  const control = (element instanceof HTMLLabelElement && element.control) || element;
  if (purpose === "pointer" && isDisabled(control)) return { problem: "disabled" };
  const clickTargets = listClickTargets(element).filter(
    (clickTarget, index) => !index || getVisibility(clickTarget)?.isVisible,
  );
  const isField = purpose === "pointer" && FIELD_ROLES.has(getRole(element));
  const wasScrolled = isField && scrollFieldClear(clickTargets[0]);
  // If the element only wraps one control, a hit on that control is valid.
  const [innerControl, secondControl] = element.querySelectorAll(CONTROL_SELECTOR);
  const isWrapper =
    innerControl &&
    !secondControl &&
    (!hasClickListener(element) || CONTROL_ROLES.has(getRole(element))) &&
    innerControl.textContent?.trim() === element.textContent?.trim();
  const isValidTarget = (/** @type {Element | null} */ hitElement) =>
    isHitOnElement(element, hitElement) ||
    isInputLayer(element, hitElement) ||
    (isWrapper && containsNode(innerControl, hitElement)) ||
    (purpose !== "pointer" && containsNode(element, hitElement));
  let obstruction = null;
  for (const block of shouldCenter ? SCROLL_ALIGNMENTS : [null, ...SCROLL_ALIGNMENTS]) {
    for (const clickTarget of clickTargets) {
      if (block) scrollIntoView(clickTarget, block);
      let bestPoint = null;
      for (const point of generateSamplePoints(clickTarget)) {
        const hitElement = getElementAtPoint(point.x, point.y);
        if (!isValidTarget(hitElement)) {
          if (block) obstruction ??= hitElement;
        } else if (purpose === "pointer" && isInterceptedByDescendant(element, hitElement)) {
          bestPoint ??= point;
        } else {
          bestPoint = point;
          break;
        }
      }
      if (bestPoint) {
        if (purpose !== "drop") armGuard(element, purpose, isValidTarget);
        return {
          ...bestPoint,
          scrolled: wasScrolled || block !== null,
          stir: purpose === "pointer" && needsMouseMove(element),
        };
      }
    }
  }
  return obstruction ? reportObstruction(obstruction, element) : { problem: "hidden" };
}

/**
 * Converts a point in `frame` to the coordinates of the parent document.
 * @param {HTMLElement} frame @param {number} x @param {number} y
 */
export function mapPointToParent(frame, x, y) {
  const style = getComputedStyle(frame);
  // Rotation and scaling map the center of a box to the center of its bounding rect.
  const offset = getTotalTransform(frame).transformPoint({
    x: x + frame.clientLeft + Number.parseFloat(style.paddingLeft) - frame.offsetWidth / 2,
    y: y + frame.clientTop + Number.parseFloat(style.paddingTop) - frame.offsetHeight / 2,
    w: 0,
  });
  const box = frame.getBoundingClientRect();
  return [box.left + box.width / 2 + offset.x, box.top + box.height / 2 + offset.y];
}

/** @param {Element} element */
function getTotalTransform(element) {
  const matrix = new DOMMatrix().scale(element.currentCSSZoom);
  findClosest(element, (ancestor) => {
    const { rotate, scale, transform } = getComputedStyle(ancestor);
    const [x, y = x] = scale === "none" ? [1] : scale.split(" ").map(Number);
    const rotationAndScale = new DOMMatrix().rotate(Number(/^(\S+)deg$/.exec(rotate)?.[1] ?? 0)).scale(x, y);
    matrix.preMultiplySelf(rotationAndScale.multiply(new DOMMatrix(transform)));
  });
  return matrix;
}

/**
 * As `mapPointToParent`, and checks that nothing covers `frame` at that point.
 * @param {HTMLElement} frame @param {number} innerX @param {number} innerY @param {boolean} shouldGuard
 */
export function hitTestFrame(frame, innerX, innerY, shouldGuard) {
  const [x, y] = mapPointToParent(frame, innerX, innerY);
  const point = { x, y };
  const hitElement = getElementAtPoint(point.x, point.y);
  if (hitElement !== frame)
    return hitElement && hitElement !== getParent(frame)
      ? reportObstruction(hitElement, frame)
      : { problem: "hidden" };
  // A press that reaches this document has missed the frame.
  if (shouldGuard) armGuard(frame, "pointer", () => false);
  return { ...point, scrolled: false };
}

/**
 * Ignores obstructions, because the dragged element may cover the drop target.
 * @param {Element} element @param {unknown} _ @param {boolean} shouldCenter
 */
export function findDropPoint(element, _, shouldCenter) {
  const result = findClickPoint(element, "drop", shouldCenter);
  const [point] = "problem" in result && result.problem === "covered" ? generateSamplePoints(element) : [];
  return point ? { ...point, scrolled: true } : result;
}
