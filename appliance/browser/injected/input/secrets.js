// Writes secrets to fields, and masks them in screenshots.

import { queryAll } from "../dom/queries.js";
import { FRAME_SELECTOR } from "../dom/roles.js";
import {
  expectCode,
  listSecretTextNodes,
  markSecretField,
  selectionIntersectsSecret,
} from "../dom/secret_guard.js";
import { isSecret, maskField } from "../dom/states.js";
import { getNodeId, listRoots } from "../dom/tree.js";
import { resolveField, startTextInput } from "./fields.js";
import { maskHighlightForPrint } from "./print_masks.js";

const HIGHLIGHT_NAME = "fumehood-secret";
const highlightSheet = new CSSStyleSheet();

export const listTextControls = () => /** @type {HTMLInputElement[]} */ (queryAll("input, textarea"));

/** @param {Element} element */
export function inspectSecretField(element) {
  const field = resolveField(element);
  if (!(field instanceof HTMLInputElement)) return { problem: "not-secret" };
  if (field.type !== "password" && !field.autocomplete.includes("one-time-code"))
    return { problem: "not-secret" };
  return {
    room: field.maxLength < 0 ? 1000 : field.maxLength,
    charset: document.characterSet,
    names: [field.name, field.id],
  };
}

/** @param {Element} element @param {string} text @param {boolean} isPlaceholder */
export function writeSecret(element, text, isPlaceholder) {
  const inspection = inspectSecretField(element);
  const result = "problem" in inspection ? inspection : startTextInput(element, text, true);
  if ("problem" in result) return result;
  (isPlaceholder ? maskField : markSecretField)(/** @type {HTMLElement} */ (resolveField(element)));
  document.execCommand("insertText", false, text);
  return result;
}

/** Clears the field first: after other text, `maxlength` would truncate the code. @param {Element} element @param {string} code */
export function startTypingCode(element, code) {
  const clearResult = startTextInput(element, "", true);
  if ("problem" in clearResult) return clearResult;
  if (/** @type {HTMLInputElement} */ (resolveField(element)).value) document.execCommand("delete");
  expectCode(code);
  return { ...startTextInput(element, code, false), scrolled: clearResult.scrolled };
}

/**
 * Returns the value that an operator typed into a secret field, so that the gateway can redact it.
 * @param {Element} element
 */
export function readSecretValue(element) {
  if (!(element instanceof HTMLInputElement)) return {};
  if (!isSecret(element) && !element.autocomplete.includes("one-time-code")) return {};
  maskField(element);
  return { text: element.value };
}

/** Called before a screenshot. Masks password fields that the page has switched to plain text. */
export function maskSecretFields() {
  for (const field of listTextControls()) if (isSecret(field) && field.type !== "password") maskField(field);
  return { origin: self.origin, frames: queryAll(FRAME_SELECTOR).map(getNodeId) };
}

/** Masks each field and text node that contains one of `texts`. @param {string[]} texts @param {boolean} isPrinting */
export function maskSecretTexts(texts, isPrinting) {
  const containsAnyText = (/** @type {string} */ content) =>
    texts.some((text) => content.includes(text) || content.includes(encodeURIComponent(text)));
  for (const field of listTextControls()) if (containsAnyText(field.value)) maskField(field);
  // Chromium paints the selection over a custom highlight.
  if (selectionIntersectsSecret()) getSelection()?.removeAllRanges();
  const highlight = new Highlight();
  highlightSheet.replaceSync(
    `::highlight(${HIGHLIGHT_NAME}) { color: transparent; background-color: #888; text-shadow: none }`,
  );
  for (const root of listRoots()) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const initialSize = highlight.size;
    const secretNodes = new Set(listSecretTextNodes(root).map(([node]) => node));
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      if (!secretNodes.has(node) && !containsAnyText(node.nodeValue ?? "")) continue;
      const range = new Range();
      range.selectNodeContents(node);
      highlight.add(range);
    }
    if (highlight.size > initialSize && !root.adoptedStyleSheets.includes(highlightSheet))
      root.adoptedStyleSheets = [...root.adoptedStyleSheets, highlightSheet];
  }
  CSS.highlights.set(HIGHLIGHT_NAME, highlight);
  if (isPrinting) maskHighlightForPrint(highlight);
}
