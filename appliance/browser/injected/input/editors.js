// Replaces and reads back the text of an editor through the events that every editor handles. The clipboard
// events are synthetic and have their own data, so no clipboard is read or written.

import { recordNameBeforeInput } from "../dom/editor_names.js";
import {
  getEditContext,
  getExposedText,
  hasTextCanvas,
  isScriptedEditor,
  isTerminal,
} from "../dom/editor_surfaces.js";
import { normalizeEditorText, OMITTED_LINES, readEditorSource, readEditorText } from "../dom/editor_text.js";
import { waitForAnimationFrame } from "../dom/idle.js";
import { containsSecret, redactText } from "../dom/secret_guard.js";
import { isSecret } from "../dom/states.js";
import { containsNode, getFocusedElement } from "../dom/tree.js";
import { clearVisibilityCache } from "../dom/visibility.js";
import { armGuard } from "./event_guard.js";
import { isFilledTextRetained } from "./field_verification.js";
import { assignFirstLines } from "./long_text.js";

const CHANGE_TIMEOUT_MS = 500;

/**
 * The editor of the current action.
 * @typedef {object} EditorInput
 * @property {Element} editor
 * @property {string} initialText the drawn text before the input
 * @property {string | null} copiedText the whole text after the input, if the editor reported it
 */
/** @type {EditorInput} */
let current;

/** @param {Element} editor */
const readDrawnText = (editor) =>
  isScriptedEditor(editor) ? readEditorText(editor) : readEditorSource(editor);

/** @param {Element} editor has the focus */
export function startEditorInput(editor) {
  current = { editor, initialText: readDrawnText(editor), copiedText: null };
  recordNameBeforeInput(editor);
}

/** The guard of typed secrets sees no synthetic event, and no selection of a scripted editor. @param {Element} field */
export const checkEditorSecret = (field) =>
  isScriptedEditor(field) && containsSecret(getExposedText(field)) ? { problem: "editor-secret" } : null;

/** Called before each further input of the action. */
export function guardEditorInput() {
  const { editor } = current;
  if (!containsNode(editor, getFocusedElement())) return { problem: "lost-focus" };
  armGuard(editor, "keys", (hitElement) => containsNode(editor, hitElement));
  return {};
}

/**
 * Selects all of the editor's text, or puts the caret after it. A scripted editor needs the key as well.
 * @param {"all" | "end"} extent
 */
export async function setEditorSelection(extent) {
  const { editor } = current;
  const editContext = getEditContext(editor);
  editContext?.updateSelection(extent === "all" ? 0 : editContext.text.length, editContext.text.length);
  if (isScriptedEditor(editor)) return {};
  getSelection()?.selectAllChildren(editor);
  if (extent === "end") getSelection()?.modify("move", "forward", "documentboundary");
  // An editor updates its own selection on `selectionchange`.
  await waitForAnimationFrame();
  return {};
}

/** Returns whether the editor handled the event. @param {"copy" | "paste"} type @param {DataTransfer} clipboardData */
function dispatchClipboardEvent(type, clipboardData) {
  const event = new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true });
  let hasPropagated = false;
  const recordPropagation = () => {
    hasPropagated = true;
  };
  addEventListener(type, recordPropagation, { once: true });
  current.editor.dispatchEvent(event);
  removeEventListener(type, recordPropagation);
  return event.defaultPrevented || !hasPropagated;
}

/** Editors insert pasted text verbatim, while they indent and complete typed text. @param {string} text */
export function pasteIntoEditor(text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  return { isHandled: dispatchClipboardEvent("paste", clipboardData) };
}

/** @param {string} text */
export const assignEditorLines = (text) => ({ remainder: assignFirstLines(current.editor, text) });

/** Returns the selected text, including the lines that are not drawn, or null if the editor reports none. */
export function copyEditorSelection() {
  const { editor } = current;
  const clipboardData = new DataTransfer();
  dispatchClipboardEvent("copy", clipboardData);
  const buffer = editor instanceof HTMLTextAreaElement ? editor : getEditContext(editor);
  const bufferText = buffer && ("value" in buffer ? buffer.value : buffer.text);
  const text =
    clipboardData.getData("text/plain") || bufferText?.slice(buffer?.selectionStart, buffer?.selectionEnd);
  return text ? normalizeEditorText(text) : null;
}

/** An editor may insert pasted text asynchronously, and draws it in a later frame. */
export async function waitForEditorChange() {
  const deadline = performance.now() + CHANGE_TIMEOUT_MS;
  do {
    await waitForAnimationFrame();
    clearVisibilityCache();
  } while (readDrawnText(current.editor) === current.initialText && performance.now() < deadline);
  return {};
}

/** @param {string} text */
export const compareDrawnText = (text) => ({
  isEqual: readDrawnText(current.editor) === normalizeEditorText(text),
});

/** Call it with all of the text selected. `isEqual` is null if the editor reports no text. @param {string} text */
export function compareCopiedText(text) {
  const copiedText = copyEditorSelection();
  // With nothing selected, code editors copy the caret's line and a line break.
  current.copiedText = copiedText === "\n" && !text ? "" : copiedText;
  return { isEqual: current.copiedText === null ? null : current.copiedText === normalizeEditorText(text) };
}

/** @param {string} text */
const removeWhitespace = (text) => text.replace(/\s+/g, "");

/** Whether `drawnText` may be a part of `text`, with soft line breaks. @param {string} drawnText @param {string} text */
function isExcerpt(drawnText, text) {
  const content = removeWhitespace(text);
  const parts = drawnText.split(OMITTED_LINES).map(removeWhitespace);
  return parts.length > 1 ? parts.every((part) => content.includes(part)) : parts[0] === content;
}

/** Reports the first line in which `actual` differs from `expected`. @param {string} expected @param {string} actual */
function reportDifference(expected, actual) {
  if (isSecret(current.editor)) return { problem: "altered" };
  const [expectedLines, actualLines] = [expected.split("\n"), redactText(actual).split("\n")];
  const index = expectedLines.findIndex((line, lineIndex) => line !== actualLines[lineIndex]);
  const lineIndex = index < 0 ? expectedLines.length : index;
  return { problem: "altered-line", detail: lineIndex + 1, value: actualLines.join("\n") };
}

/** Called once the page is idle after `fill`. @param {Element} editor may replace the one that was filled @param {string} text */
export function verifyEditorFill(editor, text) {
  const { initialText, copiedText } = current;
  const [expected, drawnText] = [normalizeEditorText(text), readDrawnText(editor)];
  const isScripted = isScriptedEditor(editor);
  if (drawnText === expected && (!isScripted || copiedText === null || copiedText === expected)) return {};
  if (copiedText === expected && isExcerpt(drawnText, expected)) return {};
  const isFormatted =
    !isScripted && !text.includes("\n") && isFilledTextRetained(text, initialText, drawnText);
  if (isFormatted) return { unverified: "reformatted" };
  const isReadable = !isScripted || Boolean(drawnText || initialText);
  if (copiedText === null && (!isReadable || (isScripted && isExcerpt(drawnText, expected))))
    return { unverified: isReadable ? "drawn-only" : "unreadable" };
  if (isReadable && drawnText === initialText) return { problem: "unchanged" };
  if (copiedText === expected) return isReadable ? { unverified: "drawn-differently" } : {};
  return reportDifference(expected, isScripted ? (copiedText ?? drawnText) : readEditorText(editor));
}

/**
 * Called once the page is idle after `type` in a scripted editor. No change is not an error, because a terminal
 * does not echo a password.
 * @param {string} text
 */
export function verifyEditorTyping(text) {
  const drawnText = readDrawnText(current.editor);
  // The editor may add to the text, and a terminal's output may scroll it away.
  const lastWord = text.trim().split(/\s/).at(-1) ?? "";
  const hasLastWord = isTerminal(current.editor) || removeWhitespace(drawnText).includes(lastWord);
  const isShown = !text.trim() || (drawnText !== current.initialText && hasLastWord);
  if (isShown) return {};
  return { unverified: !drawnText && hasTextCanvas(current.editor) ? "unreadable" : "not-shown" };
}
