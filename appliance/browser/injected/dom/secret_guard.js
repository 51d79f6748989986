// Keeps a typed secret whole. The proxy and the redactor recognize only the whole value, so input must
// not edit or move a part of it, and a search must not match a part of it.

import { getExposedText, isScriptedEditor } from "./editor_surfaces.js";
import { isSecret, isTextControl, maskField } from "./states.js";
import { findClosest, getFocusedElement, hasClosedRoot, listRoots } from "./tree.js";

/** Equals the redactor's minimum length: a shorter value matches only as a whole word. */
const MIN_SUBSTRING_LENGTH = 6;
/** A terminal or an editor may wrap a line at any character, and indent the rest. */
const SOFT_LINE_BREAK = "(?:\\n *)?";
const NON_EDITING_KEY = /^(Enter|Tab|Escape|Shift|Control|Alt|Meta|Home|End|Page\w+|Arrow\w+)$/;
const NAME_ATTRIBUTE = /^(aria-label|title|alt|placeholder)$/;
const GUARDED_EVENTS = ["keydown", "beforeinput", "copy", "cut", "dragstart"];

/** @type {[pattern: RegExp, placeholder: string, isShort: boolean][]} */
let patterns = [];
/** True while a field has a secret that the page may have reformatted or split; false once it is overwritten.
 * @type {Map<Element, boolean>} */
const secretFields = new Map();
/** The digits of a one-time code that the gateway has yet to type. */
let pendingDigits = "";
let isCodeKey = false;
let wasBlocked = false;

/** @param {Record<string, string>} placeholders by value; empty disables the protection */
export function protectSecrets(placeholders) {
  patterns = Object.entries(placeholders)
    .sort(([first], [second]) => second.length - first.length)
    .map(([value, placeholder]) => {
      const source = [value, encodeURIComponent(value)]
        .map((text) => [...text].map(RegExp.escape).join(SOFT_LINE_BREAK))
        .join("|");
      const isShort = value.length < MIN_SUBSTRING_LENGTH;
      const pattern = new RegExp(isShort ? `(?<![0-9a-z])(?:${source})(?![0-9a-z])` : source, "gi");
      return [pattern, placeholder, isShort];
    });
  resetInputGuard();
}

/** @param {string} text */
export const redactText = (text) =>
  patterns.reduce((result, [pattern, placeholder]) => result.replace(pattern, () => placeholder), text);
/** @param {string} text */
export const containsSecret = (text) => patterns.some(([pattern]) => text.search(pattern) >= 0);

/** @param {HTMLElement} field */
export function markSecretField(field) {
  secretFields.set(field, true);
  maskField(field);
}

/** Each field that receives one of these digits is marked as a secret field. @param {string} code */
export function expectCode(code) {
  pendingDigits = code;
}

/** Runs before each action. It also restores the listeners, which `document.open` removes. */
export function resetInputGuard() {
  [pendingDigits, isCodeKey, wasBlocked] = ["", false, false];
  for (const type of patterns.length ? GUARDED_EVENTS : []) addEventListener(type, guardInput, true);
}

export const checkSecretInput = () => (wasBlocked ? { problem: "partial-secret" } : null);

/** @param {Event} event */
function guardInput(event) {
  if (!patterns.length || !event.isTrusted || isAllowed(event)) return;
  wasBlocked = true;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {Event} event */
function isAllowed(event) {
  const inputType = event instanceof InputEvent ? event.inputType : "";
  // The undo stack belongs to the document, so undo can change a field that does not have the focus.
  if (inputType.startsWith("history")) return !secretFields.keys().some((field) => field.isConnected);
  const target = /** @type {Node} */ (event.composedPath()[0]);
  // The target of an event from a closed shadow root is the host.
  const field = findClosest(
    target instanceof Element && hasClosedRoot(target) ? getFocusedElement() : target,
    (element) => !element.parentElement?.isContentEditable,
  );
  if (!(field instanceof HTMLElement)) return true;
  if (inputType === "insertFromDrop") return !hasSecret(field);
  if (event instanceof ClipboardEvent || event instanceof DragEvent)
    return !hasSecret(field) && !selectionIntersectsSecret();

  if (event instanceof KeyboardEvent) {
    isCodeKey = event.key === pendingDigits[0];
    pendingDigits = isCodeKey ? pendingDigits.slice(1) : "";
  }
  if (isCodeKey) {
    if (isTextControl(field)) markSecretField(field);
    return true;
  }
  if (!hasSecret(field) || isFullySelected(field)) {
    if (inputType && inputType !== "insertLineBreak" && secretFields.has(field))
      secretFields.set(field, false);
    return true;
  }
  // Keys are checked too, since an input mask edits the value in its own keydown listener.
  if (event instanceof KeyboardEvent)
    return NON_EDITING_KEY.test(event.key) || ((event.ctrlKey || event.metaKey) && event.code === "KeyA");
  return inputType === "insertLineBreak" && field instanceof HTMLInputElement;
}

/** @param {HTMLElement} field */
function hasSecret(field) {
  if (isScriptedEditor(field) && containsSecret(getExposedText(field))) return true;
  if (!isTextControl(field)) return field.isContentEditable && containsSecret(field.textContent);
  return field.value !== "" && (secretFields.get(field) || containsSecret(field.value));
}

/** @param {HTMLElement} field */
function isFullySelected(field) {
  if (isScriptedEditor(field)) return false;
  // An email or number input has no selection range.
  if (isTextControl(field) && field.selectionStart !== null)
    return field.selectionStart === 0 && field.selectionEnd === field.value.length;
  const selection = getSelection();
  if (isTextControl(field)) return String(selection).length === field.value.length;
  return Boolean(selection?.rangeCount) && String(selection?.getRangeAt(0)) === field.textContent;
}

/**
 * Replaces each match in the concatenation of `texts`. The text in which a match starts gets `placeholder`.
 * @param {string[]} texts @param {RegExp} pattern @param {string} placeholder
 */
function replaceAcrossTexts(texts, pattern, placeholder) {
  const source = texts.join("");
  const matches = source.matchAll(pattern);
  let [match, position, textEnd] = [matches.next().value, 0, 0];
  return texts.map((text) => {
    textEnd += text.length;
    let result = "";
    for (; match && match.index < textEnd; match = matches.next().value) {
      result += source.slice(position, match.index) + placeholder;
      position = match.index + match[0].length;
    }
    result += source.slice(position, textEnd);
    position = Math.max(position, textEnd);
    return result;
  });
}

/**
 * Returns each text node that has a secret or a part of one, with its redacted text. Highlighting and line
 * wrapping split a secret across nodes.
 * @param {Document | ShadowRoot} root @returns {[node: Node, redactedText: string][]}
 */
export function listSecretTextNodes(root) {
  if (!patterns.length) return [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  /** @type {Node[]} */
  const nodes = [];
  for (let node = walker.nextNode(); node; node = walker.nextNode()) nodes.push(node);
  let texts = nodes.map((node) => node.nodeValue ?? "");
  for (const [pattern, placeholder, isShort] of patterns)
    texts = isShort
      ? texts.map((text) => text.replace(pattern, () => placeholder))
      : replaceAcrossTexts(texts, pattern, placeholder);
  return nodes.flatMap((node, index) => (texts[index] === node.nodeValue ? [] : [[node, texts[index]]]));
}

/** Whether the selection includes any part of a text node that contains a secret. */
export function selectionIntersectsSecret() {
  return listRoots().some((root) => {
    // In Chromium a shadow root has its own selection.
    const selection = /** @type {Document} */ (root).getSelection();
    if (selection?.type !== "Range") return false;
    return listSecretTextNodes(root).some(([node]) => selection.getRangeAt(0).intersectsNode(node));
  });
}

/**
 * Calls `search` with the `value` attribute of each secret field cleared. Frameworks copy a field's value
 * to that attribute, where a selector could test it one character at a time.
 * @template T @param {() => T} search
 */
export function runWithoutSecretAttributes(search) {
  const fields = listRoots()
    .flatMap((root) => [...root.querySelectorAll("input, textarea")])
    .filter((field) => field.getAttribute("value") && isSecret(field));
  const values = fields.map((field) => field.getAttribute("value") ?? "");
  for (const field of fields) field.setAttribute("value", "");
  try {
    return readRedacted(search, true);
  } finally {
    for (const [index, field] of fields.entries()) field.setAttribute("value", values[index]);
  }
}

/**
 * Calls `read` while the DOM has a placeholder in place of each secret. `read` must be synchronous.
 * @template T @param {() => T} read
 * @param {boolean} allAttributes for a selector; otherwise only those that give an accessible name
 */
export function readRedacted(read, allAttributes = false) {
  if (!patterns.length) return read();
  const replacements = listRoots().flatMap(listSecretTextNodes);
  for (const root of listRoots()) {
    const selector = allAttributes ? "*" : "input, textarea, [aria-label], [title], [alt]";
    for (const element of root.querySelectorAll(selector)) {
      if (isTextControl(element) && containsSecret(element.value)) markSecretField(element);
      // Not `element.attributes`, which a form's field of that name shadows.
      for (const name of Element.prototype.getAttributeNames.call(element)) {
        if (!allAttributes && !NAME_ATTRIBUTE.test(name)) continue;
        const attribute = Element.prototype.getAttributeNode.call(element, name);
        if (attribute && containsSecret(attribute.value))
          replacements.push([attribute, redactText(attribute.value)]);
      }
    }
  }
  const originals = replacements.map(([node]) => node.nodeValue);
  for (const [node, redactedText] of replacements) node.nodeValue = redactedText;
  try {
    return read();
  } finally {
    for (const [index, [node]] of replacements.entries()) node.nodeValue = originals[index];
  }
}
