// Reads an element's states and value. Neither ever includes a password.

import {
  CHECKABLE_ROLES,
  CONTROL_ROLES,
  FIELD_ROLES,
  isEditingHost,
  parseWordSet,
  TABLE_ROLES,
} from "./roles.js";
import { findClosest, getTag, matchesSelector, normalizeWhitespace } from "./tree.js";
import { formatGridStates, formatRowState } from "./virtual_grids.js";

export const RANGE_ROLES = parseWordSet("slider spinbutton progressbar meter scrollbar");
const UNREPORTED_INPUT_TYPES = parseWordSet(
  "text search number range checkbox radio button submit reset image",
);
/** A field remains secret after the page changes its type to reveal the password. */
const secretFields = new WeakSet();

/** @param {unknown} node @returns {node is HTMLInputElement | HTMLTextAreaElement} */
export const isTextControl = (node) =>
  node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement;

/** Whether `-webkit-text-security` masks the text. @param {CSSStyleDeclaration} style */
export const isMasked = (style) => /disc|circle|square/.test(style.getPropertyValue("-webkit-text-security"));

/** @param {Element} element */
export function isSecret(element) {
  const hasMaskedText = isMasked(getComputedStyle(element));
  if (!isTextControl(element)) return hasMaskedText;
  if (hasMaskedText || element.type === "password" || element.autocomplete.includes("-password"))
    secretFields.add(element);
  return secretFields.has(element);
}

/** Masks `field` permanently, even if the page changes its type. @param {HTMLElement} field */
export function maskField(field) {
  secretFields.add(field);
  field.style.setProperty("-webkit-text-security", "disc", "important");
}

/** @param {Element} element */
export const hasSecretValue = (element) =>
  isSecret(element) && Boolean("value" in element ? element.value : element.textContent);

/** @param {Element} element */
export const isDisabled = (element) =>
  matchesSelector(element, ":disabled") ||
  findClosest(element, (ancestor) => ancestor.ariaDisabled === "true") !== null;

/** @param {Element} element */
export const isReadOnly = (element) =>
  /** @type {HTMLInputElement} */ (element).readOnly === true || element.ariaReadOnly === "true";

/** @param {Element} element @returns {string} "true", "false" or "mixed" */
export function getCheckedState(element) {
  if (element instanceof HTMLInputElement && (element.type === "checkbox" || element.type === "radio")) {
    return element.indeterminate && element.type === "checkbox" ? "mixed" : String(element.checked);
  }
  return element.ariaChecked ?? "false";
}

/** @param {Element} element @param {string} role */
export function getElementValue(element, role) {
  if (element instanceof HTMLSelectElement) {
    return [...element.selectedOptions].map((option) => option.label).join(", ");
  }
  if (isTextControl(element)) {
    if (element instanceof HTMLInputElement && element.files) {
      return [...element.files].map((file) => file.name).join(", ");
    }
    return FIELD_ROLES.has(role) && !isSecret(element) ? element.value : "";
  }
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement)
    return `${element.value}`;
  if (RANGE_ROLES.has(role)) return element.ariaValueText ?? element.ariaValueNow ?? "";
  const isTextField =
    isEditingHost(element) || (/^(text|search)box$/.test(role) && element instanceof HTMLElement);
  // The `innerText` of an element that has no box includes its hidden and masked text.
  return isTextField && element.checkVisibility()
    ? normalizeWhitespace(/** @type {HTMLElement} */ (element).innerText)
    : "";
}

/** @param {string} name @param {string | null} state */
const formatTristate = (name, state) =>
  state === "true" ? ` [${name}]` : state === "mixed" ? ` [${name}=mixed]` : "";

/** @param {Element} heading */
export const getHeadingLevel = (heading) =>
  Math.min(Number(heading.ariaLevel) || Number(getTag(heading)[1]) || 2, 9);

/** Returns the bracketed states of a snapshot line. @param {Element} element @param {string} role */
export function formatStates(element, role) {
  if (role === "heading") return ` [level=${getHeadingLevel(element)}]`;
  const gridStates = formatGridPartStates(element, role);
  if (!CONTROL_ROLES.has(role) && !element.hasAttribute("role")) return gridStates;
  const details = getTag(element) === "summary" ? element.parentElement : element;
  const expanded = details instanceof HTMLDetailsElement ? String(details.open) : element.ariaExpanded;
  const selected = element instanceof HTMLOptionElement ? String(element.selected) : element.ariaSelected;
  let states = CHECKABLE_ROLES.has(role) ? formatTristate("checked", getCheckedState(element)) : gridStates;
  // Only focusable elements inherit a container's `aria-disabled`.
  const isFocusableOrMarked =
    element.ariaDisabled ||
    element.hasAttribute("tabindex") ||
    /** @type {HTMLElement} */ (element).tabIndex >= 0;
  if (CONTROL_ROLES.has(role) && (isFocusableOrMarked || isEditingHost(element)) && isDisabled(element))
    states += " [disabled]";
  if (expanded === "false") states += " [expanded=false]";
  states += formatTristate("expanded", expanded) + formatTristate("pressed", element.ariaPressed);
  states += formatTristate("selected", selected);
  return FIELD_ROLES.has(role) || element instanceof HTMLInputElement
    ? states + formatFieldStates(element)
    : states;
}

/** @param {Element} element @param {string} role */
export const isCheckableCell = (element, role) =>
  (role === "cell" || role === "gridcell") && Boolean(element.ariaChecked);

/** @param {Element} element @param {string} role */
function formatGridPartStates(element, role) {
  if (role === "row") return formatRowState(element);
  // A cell may draw its value as an icon.
  if (isCheckableCell(element, role))
    return formatTristate("checked", element.ariaChecked) || " [checked=false]";
  if (role !== "columnheader") return TABLE_ROLES.has(role) ? formatGridStates(element) : "";
  return /^(ascending|descending)$/.test(element.ariaSort ?? "") ? ` [sort=${element.ariaSort}]` : "";
}

/** @param {Element} element */
function formatFieldStates(element) {
  const field = /** @type {HTMLInputElement} */ (element);
  let states =
    element instanceof HTMLInputElement && !UNREPORTED_INPUT_TYPES.has(field.type)
      ? ` [type=${field.type}]`
      : "";
  if (hasSecretValue(element)) states += " [filled]";
  if (isReadOnly(element)) states += " [readonly]";
  if (field.required || element.ariaRequired === "true") states += " [required]";
  if (element.ariaInvalid === "true" || matchesSelector(element, ":user-invalid")) states += " [invalid]";
  return states;
}
