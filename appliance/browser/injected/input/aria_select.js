// Tracks a `select` on an ARIA combobox or listbox. The gateway sends the input; this module finds the next
// option to click, and verifies the result.

import { getDrawnName } from "../dom/drawn_names.js";
import { FIELD_ROLES, getRole } from "../dom/roles.js";
import { isDisabled, isReadOnly, isSecret } from "../dom/states.js";
import {
  containsNode,
  findClosest,
  getChildren,
  getFocusedElement,
  getNodeId,
  getParent,
  listRoots,
  matchesSelector,
  normalizeWhitespace,
} from "../dom/tree.js";
import { canScroll, getVisibleText, isViewportScroller, isVisible } from "../dom/visibility.js";
import { createFieldFinder } from "./field_verification.js";
import { checkActionable, resolveField } from "./fields.js";
import { matchOption, summarizeOptions } from "./option_matching.js";

/** @typedef {{ element: Element, label: string, value: string }} AriaOption */
/**
 * @typedef {object} AriaSelection
 * @property {() => Element | null} findWidget
 * @property {boolean} isListbox the widget is the list itself
 * @property {Set<Element>} priorListboxes visible before the action, so not the widget's popup
 * @property {string[]} values
 * @property {Map<string, string>} labelsByValue the values whose options were found
 * @property {Set<string>} selectedLabels as a multi-select list last showed them
 * @property {Set<string>} clickedLabels
 * @property {Map<string, AriaOption>} seenOptions by label, for the error message
 * @property {string} initialText
 */

const COMBOBOX_SELECTOR = "[role=combobox], [aria-haspopup=listbox]";
const FIELD_SELECTOR = `input:not([type=hidden], [aria-hidden=true]), textarea, ${COMBOBOX_SELECTOR}`;
/** A combobox shows its selection in itself, or in a sibling within this many ancestors. */
const MAX_WRAPPER_DEPTH = 3;
const SCROLL_FRACTION = 0.8;

/** @type {AriaSelection} */
let selection;

const listVisibleListboxes = () =>
  listRoots()
    .flatMap((root) => [...root.querySelectorAll("[role=listbox]")])
    .filter((listbox) => listOptionElements(listbox).length > 0);

/** @param {Element} parent @returns {Element[]} */
const listOptionElements = (parent) =>
  getChildren(parent).flatMap((child) => {
    if (!(child instanceof Element)) return [];
    return getRole(child) === "option"
      ? [child].filter((option) => isVisible(option))
      : listOptionElements(child);
  });

/** @param {Element} element @returns {AriaOption} */
function readOption(element) {
  const label = getDrawnName(element, "option");
  return {
    element,
    label,
    value: element.getAttribute("data-value") ?? element.getAttribute("value") ?? label,
  };
}

/** @param {Element} option */
const isSelected = (option) => (option.ariaChecked ?? option.ariaSelected) === "true";

/** Returns `{ isNative: true }` for a `select` element. @param {Element} element @param {string[]} values */
export function startAriaSelection(element, values) {
  const widget = resolveField(element);
  if (widget instanceof HTMLSelectElement) return { isNative: true };
  const isListbox = getRole(widget) === "listbox";
  if (!isListbox && !matchesSelector(widget, COMBOBOX_SELECTOR)) return { problem: "not-select" };
  const problem = checkActionable(widget) ?? (widget.ariaReadOnly === "true" && { problem: "read-only" });
  if (problem) return problem;
  const isSingle = isListbox && widget.ariaMultiSelectable !== "true";
  if (isSingle ? values.length !== 1 : !values.length && !isListbox)
    return { problem: "unfit", detail: isSingle ? "exactly one value" : "at least one value" };
  selection = {
    findWidget: createFieldFinder(widget),
    isListbox,
    priorListboxes: new Set(widget.ariaExpanded === "true" ? [] : listVisibleListboxes()),
    values,
    labelsByValue: new Map(),
    selectedLabels: new Set(),
    clickedLabels: new Set(),
    seenOptions: new Map(),
    initialText: readDisplayedTexts(widget).join("\n"),
  };
  return { isNative: false, isListbox };
}

/** Returns the widget's list, if it is open and has options. */
function findListbox() {
  const widget = selection.findWidget();
  if (!widget || selection.isListbox) return widget;
  const root = /** @type {Document | ShadowRoot} */ (widget.getRootNode());
  const owners = [widget, ...widget.querySelectorAll("input")];
  const popups = owners.flatMap((owner) => [
    ...(owner.ariaControlsElements ?? []),
    ...(owner.getAttribute("aria-owns") ?? "").split(/\s+/).flatMap((id) => root.getElementById(id) ?? []),
  ]);
  const listboxes = listVisibleListboxes();
  const referenced = listboxes.find((listbox) =>
    [widget, ...popups].some((popup) => containsNode(popup, listbox)),
  );
  if (referenced || popups.length) return referenced ?? null;
  const opened = listboxes.filter((listbox) => !selection.priorListboxes.has(listbox));
  return opened.length === 1 ? opened[0] : null;
}

/**
 * Returns the id of the option to click for `value`, or `isDone` if it needs no click. With a null `value`,
 * returns the next option of a multi-select list to deselect.
 * @param {string | null} value
 */
export function findNextOption(value) {
  const listbox = findListbox();
  const options = listbox ? listOptionElements(listbox).map(readOption) : [];
  const isMultiple = listbox?.ariaMultiSelectable === "true";
  if (isMultiple) recordSelectedLabels(options);
  if (value === null) {
    const label = listUnexpectedLabels().find((other) => !selection.clickedLabels.has(other));
    if (label !== undefined && !listbox) return { problem: "no-listbox", detail: label };
    const option = options.find((other) => other.label === label);
    return option ? recordClick(option, isMultiple) : { isDone: true };
  }
  if (!listbox) return { problem: "no-listbox", detail: value };
  for (const option of options) selection.seenOptions.set(option.label, option);
  const match = matchOption(options, value);
  if ("problem" in match) {
    const seenOptions = summarizeOptions([...selection.seenOptions.values()]);
    return match.problem === "no-option" ? { ...match, options: seenOptions } : match;
  }
  const { element, label } = match.option;
  const isTwin = (/** @type {AriaOption} */ other) =>
    other.element !== element && other.label === label && other.value === match.option.value;
  if (match.option.value === label && options.some(isTwin)) return { problem: "same-name", detail: value };
  if (isDisabled(element)) return { problem: "option-disabled", detail: value };
  selection.labelsByValue.set(value, label);
  // In a single-select popup, `aria-selected` may mark only the highlighted option, so that is clicked.
  const hasOtherSelection = options.some((other) => other.element !== element && isSelected(other.element));
  const isToggle = isMultiple || hasOtherSelection || (!selection.isListbox && hasChip(label));
  if (isSelected(element) && (isToggle || selection.isListbox)) return { isDone: true };
  return recordClick(match.option, isMultiple);
}

/** Whether a tag picker shows `label` beside its input. @param {string} label */
function hasChip(label) {
  const widget = selection.findWidget();
  return (
    widget instanceof HTMLInputElement &&
    selection.initialText.split("\n").slice(1).includes(label) &&
    widget.value === ""
  );
}

/** @param {AriaOption[]} options of a multi-select list */
function recordSelectedLabels(options) {
  for (const { element, label } of options) {
    if (isSelected(element)) selection.selectedLabels.add(label);
    else selection.selectedLabels.delete(label);
  }
}

/** A click toggles an option, and may close the list before it shows that. @param {AriaOption} option @param {boolean} isMultiple */
function recordClick({ element, label }, isMultiple) {
  selection.clickedLabels.add(label);
  selection.selectedLabels.delete(label);
  return { id: getNodeId(element), isMultiple };
}

/** Returns the selected labels that are not among the action's values. */
const listUnexpectedLabels = () => [
  ...selection.selectedLabels.difference(new Set(selection.labelsByValue.values())),
];

/** Returns the id and the value of the focused input that filters the options, if there is one. */
export function findFilterField() {
  const [field, widget] = [getFocusedElement(), selection.findWidget()];
  if (selection.isListbox || !widget || !(field instanceof HTMLInputElement)) return {};
  if (!FIELD_ROLES.has(getRole(field)) || isReadOnly(field) || isSecret(field)) return {};
  const listbox = findListbox();
  const popup = listbox && findClosest(listbox, (ancestor) => containsNode(ancestor, field));
  const isRelated = containsNode(widget, field) || (popup && !containsNode(popup, widget));
  return isRelated ? { id: getNodeId(field), value: field.value } : {};
}

/**
 * Scrolls the list to its start or by one page, so that a virtual list renders other options.
 * @param {boolean} toStart @returns {boolean} whether it moved
 */
export function scrollListbox(toStart) {
  const [listbox, widget] = [findListbox(), selection.findWidget()];
  const [option] = listbox ? listOptionElements(listbox) : [];
  const scroller = findClosest(option ?? null, (ancestor) => canScroll(ancestor, false));
  if (!scroller || isViewportScroller(scroller)) return false;
  if (!selection.isListbox && containsNode(scroller, widget)) return false;
  const [scrollTop, clientHeight] = [scroller.scrollTop, scroller.clientHeight];
  scroller.scrollTo({ top: toStart ? 0 : scrollTop + SCROLL_FRACTION * clientHeight, behavior: "instant" });
  return scroller.scrollTop !== scrollTop;
}

/**
 * Returns the widget's value, then the visible texts in it and in its wrappers that contain no other field.
 * Options are excluded.
 * @param {Element} widget
 */
function readDisplayedTexts(widget) {
  let wrapper = widget;
  for (let depth = 0; depth < MAX_WRAPPER_DEPTH; depth++) {
    const parent = getParent(wrapper);
    if (!parent || parent === document.body) break;
    const isOtherField = (/** @type {Element} */ field) => !containsNode(widget, field) && isVisible(field);
    if ([...parent.querySelectorAll(FIELD_SELECTOR)].some(isOtherField)) break;
    wrapper = parent;
  }
  /** @type {(element: Element) => string[]} */
  const listTexts = (element) => {
    if (getRole(element) === "listbox") return [];
    const children = getChildren(element);
    const hasOwnText = children.some((child) => child instanceof Text && child.data.trim());
    if (hasOwnText && !element.querySelector("[role=listbox]"))
      return [normalizeWhitespace(getVisibleText(element))];
    return children.filter((child) => child instanceof Element).flatMap(listTexts);
  };
  const input = widget instanceof HTMLInputElement ? widget : widget.querySelector("input");
  return [input && !isSecret(input) ? input.value : "", ...listTexts(wrapper).filter(Boolean)];
}

/** Called once the page is idle. A widget that the page has removed has accepted its selection. */
export function verifyAriaSelection() {
  const widget = selection.findWidget();
  if (!widget || !isVisible(widget)) return {};
  const listbox = findListbox();
  const options = listbox ? listOptionElements(listbox).map(readOption) : [];
  const texts = selection.isListbox ? [] : readDisplayedTexts(widget);
  const initialTexts = new Set(selection.initialText.split("\n"));
  /** A widget may show a part of the label, such as a country's code. @param {string} label */
  const isDisplayed = (label) =>
    texts.some(
      (text) =>
        text === label ||
        (text !== "" && !initialTexts.has(text) && (text.includes(label) || label.includes(text))),
    );
  const isMultiple = listbox?.ariaMultiSelectable === "true";
  for (const [value, label] of selection.labelsByValue) {
    const option = options.find((other) => other.label === label);
    // While the list is open, the input's value may be only the filter text.
    const isAccepted =
      selection.isListbox || (option && (isMultiple || texts[0] === value))
        ? !option || isSelected(option.element)
        : isDisplayed(label) || isDisplayed(value);
    if (!isAccepted) return { problem: "not-selected", detail: label };
  }
  if (isMultiple) recordSelectedLabels(options);
  const [unexpectedLabel] = listUnexpectedLabels();
  return unexpectedLabel ? { problem: "not-deselected", detail: unexpectedLabel } : {};
}
