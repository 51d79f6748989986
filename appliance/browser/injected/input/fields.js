// Prepares a field for input, and verifies afterwards that the field accepted it.

import { recordNameAfterInput } from "../dom/editor_names.js";
import {
  findHiddenInput,
  getEditorSurface,
  isOutOfFlow,
  isScriptedEditor,
  isTerminal,
} from "../dom/editor_surfaces.js";
import { getVisibleValue } from "../dom/editor_text.js";
import { CHECKABLE_ROLES, getRole, isEditingHost, parseWordSet } from "../dom/roles.js";
import { checkSecretInput, readRedacted } from "../dom/secret_guard.js";
import {
  getCheckedState,
  isDisabled,
  isReadOnly,
  isSecret,
  isTextControl,
  maskField,
} from "../dom/states.js";
import {
  containsNode,
  findClosest,
  getElementAtPoint,
  getFocusedElement,
  getNodeId,
  matchesSelector,
} from "../dom/tree.js";
import { isVisible } from "../dom/visibility.js";
import { getPageRoot } from "../snapshot/walker.js";
import { checkEditorSecret, startEditorInput, verifyEditorFill, verifyEditorTyping } from "./editors.js";
import { armGuard } from "./event_guard.js";
import { createFieldFinder, isFilledTextRetained, isTypedTextRetained } from "./field_verification.js";
import { cancelKeyRelease, scheduleKeyRelease } from "./key_release.js";
import { assignFirstLines, isLongText } from "./long_text.js";
import { compareNumbers } from "./numbers.js";
import { scrollFieldClear, scrollIntoView } from "./scroll_into_view.js";
import { approachSliderValue } from "./sliders.js";

/** Input types with a picker and no caret, each with an example. Their value is assigned, not typed. */
const PICKER_EXAMPLES = new Map([
  ["date", "2027-01-31"],
  ["time", "13:45"],
  ["datetime-local", "2027-01-31T13:45"],
  ["month", "2027-01"],
  ["week", "2027-W05"],
  ["color", "#1a2b3c"],
  ["range", "a number within its range and on its step"],
]);
const ACTIVATED_ROLES = parseWordSet("button link checkbox radio switch");
const TEXT_TYPES = parseWordSet("text search email url tel password number textarea");

/**
 * @typedef {object} TextInput
 * @property {() => Element | null} findField
 * @property {string} initialValue
 * @property {boolean} replacesSameText
 * @property {boolean} isHidden
 * @property {"contenteditable" | "scripted" | null} editor
 */
/** @type {TextInput | null} */
let pendingTextInput = null;

/** @param {Element} element */
export const resolveField = (element) =>
  (element instanceof HTMLLabelElement && element.control) || findHiddenInput(element) || element;
/** @param {Element} field */
const getFieldText = (field) =>
  isTextControl(field) ? field.value : /** @type {HTMLElement} */ (field).innerText;
/** @param {Element} element */
export const isEditable = (element) => element instanceof HTMLElement && element.isContentEditable;

/** @param {Element} field */
export function checkActionable(field, mayBeHidden = false) {
  if (!mayBeHidden && !isVisible(field)) return { problem: "hidden" };
  if (isDisabled(field)) return { problem: "disabled" };
  // A modal dialog does not inherit `inert` from its ancestors.
  const boundary = findClosest(
    field,
    (ancestor) => ancestor.hasAttribute("inert") || matchesSelector(ancestor, "dialog:modal"),
  );
  return boundary?.hasAttribute("inert") ? { problem: "focus" } : null;
}

/** Called for each ancestor frame of a field. @param {Element} frame */
export const checkFrameActionable = (frame) =>
  checkActionable(frame) ?? (containsNode(getPageRoot(), frame) ? {} : { problem: "focus" });

/** @param {Element} element */
export function focusAndGuard(element) {
  const scrolled = scrollFieldClear(getEditorSurface(element) ?? element);
  const host = findClosest(element, isEditingHost) ?? element;
  const field = /** @type {HTMLElement} */ (isEditable(element) ? host : element);
  field.focus({ preventScroll: true });
  const isBodyFocused = field === document.body && getFocusedElement() === field;
  if (!isBodyFocused && !containsNode(field, getFocusedElement())) return { problem: "focus" };
  armGuard(field, "keys", (hitElement) => containsNode(field, hitElement));
  return { scrolled };
}

/** @param {Element} field */
export function dispatchChangeEvents(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/** Called before a key press. @param {Element} element */
export const focusElement = (element) =>
  checkActionable(resolveField(element)) || focusAndGuard(resolveField(element));

/**
 * Called before `text` is filled in or typed.
 * @param {Element} element @param {string} text @param {boolean} shouldReplace
 * @param {boolean} isFocusTarget the action has no target, and `element` has the focus
 */
export function startTextInput(element, text, shouldReplace, isFocusTarget = false) {
  cancelKeyRelease();
  const field = resolveField(element);
  const type = isTextControl(field) ? field.type : "";
  const isScripted = isScriptedEditor(field);
  const acceptsText = isScripted || isEditable(field) || TEXT_TYPES.has(type) || PICKER_EXAMPLES.has(type);
  if (shouldReplace && !acceptsText)
    return { problem: field instanceof HTMLSelectElement ? "is-select" : "not-field" };
  if (shouldReplace && isTerminal(field)) return { problem: "terminal" };
  // A space would activate a button that still has the focus from an earlier click.
  const ignoresText = matchesSelector(field, "html, body") || ACTIVATED_ROLES.has(getRole(field));
  if (isFocusTarget && !acceptsText && ignoresText) return { problem: "no-focus" };
  // A page that draws its own field may keep the focus in an invisible one.
  const problem =
    checkActionable(field, isFocusTarget) ||
    (isReadOnly(field) && { problem: "read-only" }) ||
    checkEditorSecret(field);
  if (problem) return problem;
  if (shouldReplace && isTextControl(field) && !isScripted) {
    const violation = findConstraintViolation(field, text);
    if (violation) return { problem: "unfit", detail: violation };
  }
  const hadFocus = containsNode(field, getFocusedElement());
  const focusResult = focusAndGuard(field);
  if ("problem" in focusResult) return focusResult;
  if (type === "password") maskField(/** @type {HTMLElement} */ (field));
  const setsValueDirectly =
    isTextControl(field) &&
    PICKER_EXAMPLES.has(type) &&
    (shouldReplace || (text !== "" && !findConstraintViolation(field, text)));
  const replacesSameText = setsValueDirectly || (hadFocus && String(getSelection()) === text);
  const editor = isScripted ? "scripted" : shouldReplace && isEditingHost(field) ? "contenteditable" : null;
  pendingTextInput = acceptsText
    ? {
        findField: createFieldFinder(field),
        initialValue: getFieldText(field),
        replacesSameText,
        editor,
        isHidden: !isVisible(field),
      }
    : null;
  if (editor) startEditorInput(field);
  if (isTerminal(field)) return { ...focusResult, editor: "terminal" };
  // The gateway moves the selection of a scripted editor with keys.
  if (isScripted) return shouldReplace || !hadFocus ? { ...focusResult, editor } : focusResult;
  if (setsValueDirectly) {
    const key = approachSliderValue(field, text);
    if (key) return { ...focusResult, done: true, key };
    field.value = text;
    dispatchChangeEvents(field);
    return { ...focusResult, done: true };
  }
  // An empty text is entered with the Delete key.
  if (shouldReplace && text && isTextControl(field)) scheduleKeyRelease(field);
  const isLong = shouldReplace && isLongText(text);
  if (isLong && field instanceof HTMLTextAreaElement && !isSecret(field))
    return { ...focusResult, remainder: assignFirstLines(field, text) };
  if (acceptsText && (shouldReplace || !hadFocus)) {
    if (isTextControl(field)) field.select();
    else getSelection()?.selectAllChildren(field);
    const isInsideEditor = isEditable(field) && !isEditingHost(field);
    if (!shouldReplace && isInsideEditor) getSelection()?.collapseToEnd();
    else if (!shouldReplace) getSelection()?.modify("move", "forward", "documentboundary");
  }
  return { ...focusResult, editor, isLong };
}

/**
 * Describes the constraint of `field` that `text` violates, or returns "".
 * @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} text
 */
function findConstraintViolation(field, text) {
  if (field.maxLength >= 0 && text.length > field.maxLength && field.type !== "number") {
    return `at most ${field.maxLength} characters`;
  }
  if (field instanceof HTMLTextAreaElement) return "";
  if (/[\r\n]/.test(text)) return "a single line";
  if (field.type !== "number" && !PICKER_EXAMPLES.has(field.type)) return "";
  const probeInput = document.createElement("input");
  for (const name of ["type", "min", "max", "step"])
    probeInput.setAttribute(name, field.getAttribute(name) ?? "");
  probeInput.value = text;
  const isAccepted =
    field.type === "range"
      ? text !== "" && Number(probeInput.value) === Number(text)
      : field.type === "color"
        ? probeInput.value === text.toLowerCase()
        : probeInput.value !== "" || text === "";
  return isAccepted
    ? ""
    : `a value like ${PICKER_EXAMPLES.get(field.type) ?? "12.5"}`.replace("a value like a ", "a ");
}

/** Called once the page is idle. @param {string} text @param {boolean} shouldReplace */
export function verifyTextInput(text, shouldReplace) {
  cancelKeyRelease();
  const blocked = checkSecretInput();
  if (blocked) return blocked;
  const field = pendingTextInput?.findField();
  if (!pendingTextInput || !field) return {};
  const { initialValue, editor } = pendingTextInput;
  if (editor) recordNameAfterInput(field);
  if (editor) return shouldReplace ? verifyEditorFill(field, text) : verifyEditorTyping(text);
  const currentValue = getFieldText(field);
  const readValue = () =>
    readRedacted(() => (isSecret(field) ? null : getVisibleValue(field, getRole(field))));
  const isRetained = shouldReplace
    ? isFilledTextRetained(text, initialValue, currentValue)
    : isTypingAccepted(field, text, currentValue, pendingTextInput);
  if (!isRetained)
    return { problem: currentValue === initialValue ? "unchanged" : "altered", value: readValue() };
  const language =
    findClosest(field, (ancestor) => ancestor.hasAttribute("lang"))?.getAttribute("lang") ?? "";
  if (compareNumbers(text, currentValue, language) === "ambiguous") return { ambiguousNumber: readValue() };
  return pendingTextInput.isHidden ? { unverified: "hidden-field" } : {};
}

/**
 * @param {Element} field @param {string} text @param {string} currentValue
 * @param {TextInput} before
 */
function isTypingAccepted(field, text, currentValue, { initialValue, replacesSameText }) {
  if (currentValue === initialValue) return !text || /[\n\t]/.test(text) || replacesSameText;
  // The page may have moved the focus to the next field mid-text, and a picker's value has a different order
  // than its keystrokes.
  const isPicker = isTextControl(field) && PICKER_EXAMPLES.has(field.type);
  const hasLostFocus = !containsNode(getFocusedElement() ?? field, field);
  return isPicker || hasLostFocus || isTypedTextRetained(text, initialValue, currentValue);
}

/** @type {() => Element | null} */
let findCheckable = () => null;

/** @param {Element} element */
export function inspectCheckable(element) {
  const field = resolveField(element);
  const role = getRole(field);
  if (!CHECKABLE_ROLES.has(role)) return { problem: "not-checkable" };
  findCheckable = createFieldFinder(field);
  return { checked: getCheckedState(field), radio: role.endsWith("radio") };
}

/** Returns null if the element has been detached. */
export function getCurrentCheckedState() {
  const field = findCheckable();
  return field && getCheckedState(field);
}

/** @param {string} expectedState */
export const verifyChecked = (expectedState) =>
  (getCurrentCheckedState() ?? expectedState) === expectedState ? {} : { problem: "unchanged" };

/** A page may lay a transparent file input over a styled button. @param {Element} element */
function findCoveringFileInput(element) {
  const inputs = [...(element.parentElement?.querySelectorAll("input[type=file]") ?? [])].filter(
    (input) => !containsNode(element, input) && isOutOfFlow(getComputedStyle(input)),
  );
  if (!inputs.length || checkActionable(element)) return null;
  scrollIntoView(element);
  const { left, top, width, height } = element.getBoundingClientRect();
  const hitElement = getElementAtPoint(left + width / 2, top + height / 2);
  return inputs.find((input) => input === hitElement) ?? null;
}

/**
 * Describes the file input that `element` is, labels or is covered by. Returns `{}` if there is none.
 * @param {Element} element
 */
export function getFileInput(element) {
  const ownField = resolveField(element);
  const field = matchesSelector(ownField, "input[type=file]") ? ownField : findCoveringFileInput(element);
  if (!field) return {};
  if (isDisabled(field)) return { problem: "disabled" };
  return { id: getNodeId(field) };
}
