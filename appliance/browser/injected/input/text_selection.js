// Selects a range of text, or puts the caret at one of its ends.

import { recordNameAfterInput } from "../dom/editor_names.js";
import { isScriptedEditor, isTerminal } from "../dom/editor_surfaces.js";
import { hasUndrawnLines, normalizeEditorText } from "../dom/editor_text.js";
import { isEditingHost } from "../dom/roles.js";
import { containsSecret } from "../dom/secret_guard.js";
import { isSecret, isTextControl } from "../dom/states.js";
import { findOccurrences, getPartRect, scrollPartIntoView, TextIndex } from "../dom/text_ranges.js";
import { getFocusedElement } from "../dom/tree.js";
import { getViewport, intersectsArea } from "../dom/visibility.js";
import { checkEditorSecret, copyEditorSelection, startEditorInput } from "./editors.js";
import { checkActionable, focusAndGuard, isEditable, resolveField } from "./fields.js";

/** @typedef {import("../dom/text_ranges.js").Span} Span */
/** @typedef {{ text: string | null, nth: number | null, caret: "start" | "end" | null }} SelectionRequest */

/** Whether the selection that the action made still exists. */
let isSelectionRetained = () => true;
/** @type {Element | null} */
let selectedField = null;
/** The text of a scripted editor, and the span of it to select. @type {{ source: string, span: Span }} */
let editorPlan;

/**
 * Returns the span of `source` that `request` selects, or a problem. With a secret in `source`, the result does
 * not depend on the text, which could otherwise test the secret one character at a time.
 * @param {string} source @param {SelectionRequest} request @returns {Span | { problem: string, detail?: string }}
 */
function findSpan(source, { text, nth }) {
  if (containsSecret(source)) return { problem: "secret-selection" };
  if (text === null) return [0, source.length];
  const spans = findOccurrences(source, normalizeEditorText(text));
  if (!spans.length) return { problem: "no-text" };
  const isAmbiguous = nth === null ? spans.length > 1 : nth > spans.length;
  const detail = spans.length === 1 ? "once" : `${spans.length} times`;
  return isAmbiguous ? { problem: "occurrences", detail } : spans[(nth ?? 1) - 1];
}

/**
 * For a scripted or virtualized editor, only moves the focus. The gateway then selects with keys.
 * @param {Element} element @param {SelectionRequest} request
 */
export function selectText(element, request) {
  const field = resolveField(element);
  const problem = checkActionable(field) ?? checkEditorSecret(field);
  if (problem) return problem;
  if (isSecret(field)) return { problem: "secret-selection" };
  if (isTerminal(field)) return { problem: "terminal" };
  [isSelectionRetained, selectedField] = [() => true, field];
  if (!isScriptedEditor(field) && !(isEditingHost(field) && hasUndrawnLines(field)))
    return isTextControl(field) ? selectInControl(field, request) : selectInElement(field, request);
  const focusResult = focusAndGuard(field);
  startEditorInput(field);
  return { ...focusResult, editor: "scripted" };
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field @param {SelectionRequest} request */
function selectInControl(field, request) {
  if (field.selectionStart === null) return { problem: "no-selection" };
  const span = findSpan(field.value, request);
  if ("problem" in span) return span;
  const focusResult = focusAndGuard(field);
  const [start, end] = [span[request.caret === "end" ? 1 : 0], span[request.caret === "start" ? 0 : 1]];
  field.setSelectionRange(start, end);
  isSelectionRetained = () => field.selectionStart === start && field.selectionEnd === end;
  return focusResult;
}

/** @param {Element} element @param {SelectionRequest} request */
function selectInElement(element, request) {
  const index = new TextIndex(element);
  const span = findSpan(index.source, request);
  if ("problem" in span) return span;
  const selection = /** @type {Selection} */ (getSelection());
  const parts = index.getParts(span);
  const isInEditor = isEditable(element);
  if (!parts.length && !(isInEditor && request.text === null)) return { problem: "no-text" };
  const focusResult = isInEditor ? focusAndGuard(element) : { scrolled: false };
  if ("problem" in focusResult) return focusResult;
  // The next key must not go to the field that had the focus.
  if (!isInEditor) /** @type {HTMLElement | null} */ (getFocusedElement())?.blur();
  const [first, last] = [parts[0], parts[parts.length - 1]];
  const rect = request.text === null ? undefined : getPartRect(first);
  const scrolled = rect !== undefined && !intersectsArea(getViewport(), rect);
  if (scrolled) scrollPartIntoView(first);
  if (request.text === null) selection.selectAllChildren(element);
  else selection.setBaseAndExtent(first.node, first.start, last.node, last.end);
  if (request.caret === "start") selection.collapseToStart();
  if (request.caret === "end") selection.collapseToEnd();
  const selectedText = String(selection);
  if (!request.caret && parts.length && !selectedText) return { problem: "no-selection" };
  // A virtualized editor draws other lines when its selection changes.
  isSelectionRetained = () =>
    request.text === null
      ? Boolean(String(selection)) === Boolean(selectedText)
      : String(selection) === selectedText;
  return { scrolled: scrolled || focusResult.scrolled };
}

export function verifyTextSelection() {
  recordNameAfterInput(selectedField);
  return isSelectionRetained() ? {} : { problem: "no-selection" };
}

/** Call it with all of a scripted editor's text selected. @param {SelectionRequest} request */
export function planEditorSelection(request) {
  const source = copyEditorSelection();
  const span = source === null ? { problem: "no-selection" } : findSpan(source, request);
  if ("problem" in span) return span;
  editorPlan = { source: source ?? "", span };
  return { ...getDistanceToSpan(false), length: countGraphemes(editorPlan.source.slice(...span)) };
}

/** An arrow key moves the caret by one grapheme. @param {string} text */
const countGraphemes = (text) =>
  new Intl.Segmenter()
    .segment(text)
    [Symbol.iterator]()
    .reduce((count) => count + 1, 0);

/**
 * Returns the distance from the caret to the planned span, which is negative if the caret is after its start.
 * @param {boolean} isPrefixSelected the text before the caret is selected; otherwise the caret is at offset 0
 */
export function getDistanceToSpan(isPrefixSelected) {
  const offset = isPrefixSelected ? (copyEditorSelection()?.length ?? 0) : 0;
  return getDistance(offset, editorPlan.span[0]);
}

/** Returns the distance from the end of a selection that starts at the planned span to that span's end. */
export function getDistanceToSpanEnd() {
  const [start, end] = editorPlan.span;
  return getDistance(start + (copyEditorSelection()?.length ?? 0), end);
}

/** @param {number} offset @param {number} targetOffset */
function getDistance(offset, targetOffset) {
  const between = editorPlan.source.slice(Math.min(offset, targetOffset), Math.max(offset, targetOffset));
  const sign = Math.sign(targetOffset - offset);
  return { lines: sign * (between.split("\n").length - 1), characters: sign * countGraphemes(between) };
}

export function verifyEditorSelection() {
  const { source, span } = editorPlan;
  return copyEditorSelection() === source.slice(...span) ? {} : { problem: "no-selection" };
}
