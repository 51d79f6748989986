// Cancels input events that target another element, so that a page that changes between the hit test and the
// input cannot redirect the action.

import { getEditContext } from "../dom/editor_surfaces.js";
import { clearLabelCache } from "../dom/names.js";
import { CONTROL_ROLES, FIELD_ROLES, getRole } from "../dom/roles.js";
import {
  containsNode,
  findClosest,
  getElementAtPoint,
  getFocusedElement,
  hasClosedRoot,
  matchesSelector,
} from "../dom/tree.js";
import { getFingerprint } from "../snapshot/lines.js";
import { clearIdentityCaches } from "../snapshot/row_identity.js";
import { EVENT_TYPES, setInputHandler } from "./event_relay.js";

/**
 * `unseen`: no event arrived. `landed`: the input hit the target. `missed`: the first event did not.
 * `slipped`: the press hit the target but the release did not. `displaced`: a repeated click did not.
 * @type {"unseen" | "landed" | "missed" | "slipped" | "displaced"}
 */
let outcome = "unseen";

/**
 * @param {Element} element @param {keyof typeof EVENT_TYPES} kind
 * @param {(hitElement: Element | null) => boolean} isValidTarget
 * @param {boolean} hasEditedRow the action itself has changed the row, so its fingerprint is not compared
 */
export function armGuard(element, kind, isValidTarget, hasEditedRow = false) {
  outcome = "unseen";
  const readFingerprint = (subject = element) => {
    clearIdentityCaches();
    clearLabelCache();
    return getFingerprint(subject, getRole(subject));
  };
  const initialFingerprint = readFingerprint();
  /**
   * Set at the first event, before the page's hover handlers can change the row.
   * @type {boolean | undefined}
   */
  let isUnchanged;
  let hasClicked = false;
  /** A page may re-render the element between the clicks of a double click. @param {Element | null} hitElement */
  const isOtherControl = (hitElement) => {
    const control = findClosest(hitElement, (ancestor) => CONTROL_ROLES.has(getRole(ancestor)));
    if (!control || FIELD_ROLES.has(getRole(control))) return false;
    if (containsNode(control, element) || isValidTarget(hitElement)) return false;
    return (
      element.isConnected ||
      control.textContent !== element.textContent ||
      readFingerprint(control) !== initialFingerprint
    );
  };
  /** @param {Event} event */
  const checkEvent = (event) => {
    if (!event.isTrusted || ![...EVENT_TYPES[kind], ...EVENT_TYPES.hover].includes(event.type)) return;
    isUnchanged ??= hasEditedRow || readFingerprint() === initialFingerprint;
    if (!EVENT_TYPES[kind].includes(event.type)) return;
    const hitElement = getEventTarget(event);
    if (outcome === "unseen") {
      outcome = isUnchanged && isValidTarget(hitElement) ? "landed" : "missed";
    } else if (hasClicked) {
      if (event.type === "pointerdown" && isOtherControl(hitElement)) outcome = "displaced";
    } else if (
      outcome === "landed" &&
      event.type === "click" &&
      !isValidTarget(hitElement) &&
      isPlainButton(element)
    ) {
      outcome = "slipped";
    }
    if (outcome === "landed") {
      hasClicked ||= event.type === "click";
      return;
    }
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  setInputHandler(checkEvent);
  if (kind === "keys")
    getEditContext(element)?.addEventListener("textupdate", recordTextUpdate, { once: true });
}

/** Text that is inserted into an EditContext raises no event in the document. @param {Event} event */
function recordTextUpdate(event) {
  if (event.isTrusted && outcome === "unseen") outcome = "landed";
}

/** @param {Event} event */
function getEventTarget(event) {
  const [target] = event.composedPath();
  if (!(target instanceof Element)) return null;
  if (!hasClosedRoot(target)) return target;
  return event instanceof MouseEvent ? getElementAtPoint(event.clientX, event.clientY) : getFocusedElement();
}

/**
 * Whether `element` needs both the press and the release. Menus and pickers open on the press, and the
 * release then targets the popup.
 * @param {Element} element
 */
const isPlainButton = (element) =>
  element.isConnected &&
  /^(link|button|checkbox|radio|switch)$/.test(getRole(element)) &&
  matchesSelector(element, "a, button, input") &&
  !element.ariaHasPopup &&
  !element.ariaExpanded;

export function disarmGuard() {
  setInputHandler(null);
  return outcome;
}
