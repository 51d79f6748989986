// Pastes the run's clipboard after a paste shortcut, which has no default action (see `cdp/paste_keys.py`).

import { isScriptedEditor } from "../dom/editor_surfaces.js";
import { checkSecretInput } from "../dom/secret_guard.js";
import { isTextControl } from "../dom/states.js";
import { getFocusedElement, matchesSelector } from "../dom/tree.js";
import { isVisible } from "../dom/visibility.js";
import { beginEdit } from "../input/edits.js";
import { isFilledTextRetained } from "../input/field_verification.js";
import { getSelectedRanges, insertHtml, insertImage, insertText } from "./insertion.js";
import { sendReport } from "./reports.js";
import { getSelectedFieldText } from "./selection.js";

/** @typedef {import("./reports.js").ClipboardContent} ClipboardContent */
/** @typedef {{ problem?: string, detail?: string, unverified?: string }} Verification */
/**
 * @typedef {object} Paste
 * @property {ClipboardContent} content
 * @property {boolean} wasRead the page's own script has accessed `content`
 * @property {(() => Verification) | null} verify null until the shortcut has arrived
 */

const { scheduler } = /** @type {any} */ (globalThis);

/** The paste that policy has allowed in this document, until the next action. @type {Paste | null} */
let currentPaste = null;

/** Called just before the shortcut is sent. @param {ClipboardContent} content */
export function preparePaste(content) {
  currentPaste = { content, wasRead: false, verify: null };
  addEventListener("keydown", onKeyDown, true);
}

export function discardPaste() {
  currentPaste = null;
}

/** Called once the page is idle. @returns {Verification} */
export function verifyPaste() {
  const blocked = checkSecretInput();
  if (blocked || !currentPaste) return blocked ?? {};
  const { verify, wasRead } = currentPaste;
  const result = verify ? verify() : { problem: "unseen" };
  if (!wasRead || !result.problem || result.problem === "clipboard-empty") return result;
  // A page that reads the data may put it anywhere, or may have rejected it.
  return result.problem === "not-pasted" || result.problem === "unseen"
    ? {}
    : { unverified: "paste-intercepted" };
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  const paste = currentPaste;
  if (!paste || paste.verify || !event.isTrusted || event.keyCode !== 0) return;
  paste.verify = () => ({ problem: "not-pasted" });
  const runDefaultAction = () => {
    const { defaultPrevented, ctrlKey, shiftKey } = event;
    paste.verify = defaultPrevented ? () => ({}) : dispatchPaste(paste, ctrlKey && shiftKey);
    if (defaultPrevented && !paste.wasRead && !checkSecretInput()) sendReport("paste-shortcut-cancelled");
  };
  // This priority runs before a timer, with which a grid reads the field that its `keydown` listener focused.
  scheduler.postTask(runDefaultAction, { priority: "user-blocking" });
}

/** @param {Paste} paste @param {boolean} isPlainText @returns {() => Verification} */
function dispatchPaste(paste, isPlainText) {
  const clipboardData = createDataTransfer(paste.content, isPlainText);
  const text = clipboardData.getData("text/plain").replaceAll(/\r\n?/g, "\n");
  const html = clipboardData.getData("text/html");
  const [imageUrl] = Object.entries(isPlainText ? {} : paste.content.files)
    .filter(([type]) => type === "image/png")
    .map(([type, base64]) => `data:${type};base64,${base64}`);
  const isEmpty = !clipboardData.types.length;
  const options = { bubbles: true, cancelable: true, composed: true };
  const getTarget = () => getFocusedElement() ?? document.documentElement;
  beginEdit(getTarget(), text);
  const verifyFieldChange = watchField(getTarget(), paste);
  const isAllowed = getTarget().dispatchEvent(new ClipboardEvent("paste", { ...options, clipboardData }));
  if (isEmpty) return () => ({ problem: "clipboard-empty" });
  if (!isAllowed) return verifyFieldChange;

  // A `paste` listener may have moved the focus.
  const field = getTarget();
  if (!matchesSelector(field, ":read-write")) return () => ({ problem: "not-pasted" });
  const data = isTextControl(field)
    ? { data: text }
    : {
        dataTransfer: clipboardData,
        targetRanges: getSelectedRanges(field).map((range) => new StaticRange(range)),
      };
  if (
    !field.dispatchEvent(new InputEvent("beforeinput", { ...options, ...data, inputType: "insertFromPaste" }))
  )
    return verifyFieldChange;
  if (isTextControl(field)) return insertIntoTextControl(field, text, paste.wasRead);
  const isRich = /** @type {HTMLElement} */ (field).contentEditable !== "plaintext-only";
  const isInserted =
    (isRich && html && insertHtml(field, html)) ||
    (text && insertText(field, text)) ||
    (isRich && imageUrl && insertImage(imageUrl));
  return () => (isInserted ? {} : { problem: "not-pasted" });
}

/**
 * Returns the verification of a paste whose default action the page cancels, as an editor and a validator both do.
 * @param {Element} field @param {Paste} paste @returns {() => Verification}
 */
function watchField(field, paste) {
  const readContent = () => (isTextControl(field) ? field.value : field.innerHTML);
  // A grid or an editor with a hidden input draws the result elsewhere.
  const isDrawnField = matchesSelector(field, ":read-write") && isVisible(field) && !isScriptedEditor(field);
  const initialContent = readContent();
  return () => {
    const isAccepted = isDrawnField ? !field.isConnected || readContent() !== initialContent : paste.wasRead;
    return isAccepted ? {} : { problem: "unchanged" };
  };
}

/** @param {ClipboardContent} content @param {boolean} isPlainText */
function createDataTransfer({ texts, files }, isPlainText) {
  const dataTransfer = new DataTransfer();
  for (const [type, text] of Object.entries(texts))
    if (!isPlainText || type === "text/plain") dataTransfer.setData(type, text);
  const type = "image/png";
  if (files[type] && !isPlainText)
    dataTransfer.items.add(new File([Uint8Array.fromBase64(files[type])], "image.png", { type }));
  return dataTransfer;
}

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} field @param {string} clipboardText
 * @param {boolean} mayTruncate the page has read the text, as a segmented code input does
 * @returns {() => Verification}
 */
function insertIntoTextControl(field, clipboardText, mayTruncate) {
  let text = clipboardText;
  if (field instanceof HTMLInputElement) text = text.replace(/(?<!\n)\n+$/, "").replaceAll("\n", " ");
  if (!text) return () => ({ problem: "not-pasted" });
  const { value: initialValue, maxLength, selectionStart } = field;
  const selectedText = getSelectedFieldText(field);
  const isPositionKnown = selectionStart !== null || selectedText === initialValue;
  const start = selectionStart ?? 0;
  const expected = initialValue.slice(0, start) + text + initialValue.slice(start + selectedText.length);
  if (maxLength >= 0 && expected.length > maxLength && field.type !== "number" && !mayTruncate)
    return () => ({ problem: "unfit", detail: `at most ${maxLength} characters` });
  insertText(field, text);
  return () => {
    const { value } = field;
    const isRetained = isPositionKnown
      ? isFilledTextRetained(expected, initialValue, value)
      : value !== initialValue;
    return isRetained ? {} : { problem: value === initialValue ? "unchanged" : "altered" };
  };
}

performance.addEventListener("fumehood:clipboard-data-accessed", () => {
  if (currentPaste) currentPaste.wasRead = true;
});
performance.addEventListener("fumehood:clipboard-read", (event) => {
  if (!currentPaste) return;
  currentPaste.wasRead = true;
  const detail = JSON.stringify(currentPaste.content);
  performance.dispatchEvent(new CustomEvent("fumehood:clipboard-content", { detail }));
  event.preventDefault();
});
