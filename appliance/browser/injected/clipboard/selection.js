// Serializes the selection in the formats that Chromium's copy command would write.

import { clearContrastCaches } from "../dom/contrast.js";
import { isMasked, isTextControl } from "../dom/states.js";
import { TextReader } from "../dom/text_reader.js";
import {
  getFocusedElement,
  getParent,
  getTag,
  listRoots,
  matchesSelector,
  normalizeWhitespace,
} from "../dom/tree.js";
import { clearVisibilityCache, getVisibility, isVisible } from "../dom/visibility.js";

/** A copy of a part of one of these elements keeps the element, as it keeps an inline ancestor. */
const STRUCTURAL_SELECTOR = "table, thead, tbody, tfoot, tr, ul, ol, pre, h1, h2, h3, h4, h5, h6";
/** Equals `MAX_QUOTED_LENGTH` in `runs/clipboard.py`. */
const MAX_QUOTED_LENGTH = 500;
const URL_ATTRIBUTE = /^(href|src)$/;

/** Returns the selection's text by media type. @returns {Record<string, string>} */
export function serializeSelection() {
  const field = getFocusedElement();
  if (isTextControl(field)) {
    const text = getSelectedFieldText(field);
    if (text) return { "text/plain": text };
  }
  const selection = findSelection();
  const text = String(selection ?? getSelection()).replaceAll("\u00a0", " ");
  if (!selection) return { "text/plain": text };
  return { "text/plain": text, "text/html": serializeRange(selection.getRangeAt(0)) };
}

/** In Chromium a shadow root has its own selection, which the document reports as collapsed. */
const findSelection = () =>
  listRoots()
    .map((root) => /** @type {Document} */ (root).getSelection())
    .find((candidate) => candidate?.rangeCount && !candidate.getRangeAt(0).collapsed);

/** Whether a person can read the part of the selection that a reply quotes. */
export function isSelectionReadable() {
  clearVisibilityCache();
  clearContrastCaches();
  const field = getFocusedElement();
  if (isTextControl(field) && getSelectedFieldText(field)) return isVisible(field);
  const range = findSelection()?.getRangeAt(0);
  if (!range) return false;
  const reader = new TextReader(getVisibility);
  const iterator = document.createNodeIterator(range.commonAncestorContainer, NodeFilter.SHOW_TEXT);
  let length = 0;
  for (
    let node = iterator.nextNode();
    node instanceof Text && length < MAX_QUOTED_LENGTH;
    node = iterator.nextNode()
  ) {
    const parent = getParent(node);
    if (!parent || !range.intersectsNode(node) || !isCopyable(parent)) continue;
    const visibility = getVisibility(parent);
    if (visibility) reader.readText(node, visibility);
    if (!visibility || reader.concealment) return false;
    if (node !== range.startContainer) length += normalizeWhitespace(node.data).length;
  }
  return true;
}

/** An email or number input has no selection range. @param {HTMLInputElement | HTMLTextAreaElement} field */
export const getSelectedFieldText = (field) =>
  field.selectionStart === null
    ? String(getSelection())
    : field.value.slice(field.selectionStart, field.selectionEnd ?? undefined);

/** @param {Range} range */
function serializeRange(range) {
  const container = document.implementation.createHTMLDocument().body;
  /** @param {Node} node @param {Element} parentCopy */
  const copyNode = (node, parentCopy) => {
    if (!range.intersectsNode(node)) return;
    if (node instanceof Text) {
      const end = node === range.endContainer ? range.endOffset : node.length;
      parentCopy.append(node.data.slice(node === range.startContainer ? range.startOffset : 0, end));
    } else if (node instanceof Element && isCopyable(node)) {
      const copy = parentCopy.appendChild(copyElement(node, container.ownerDocument));
      for (const child of node.childNodes) copyNode(child, copy);
    }
  };
  let root = range.commonAncestorContainer;
  while (root.parentNode && isPartOfCopy(root)) root = root.parentNode;
  const style = root instanceof Element ? getComputedStyle(root) : null;
  let rootCopy = container;
  if (style?.whiteSpaceCollapse.startsWith("preserve") && /\n|\t| {2}/.test(String(range))) {
    rootCopy = container.appendChild(container.ownerDocument.createElement("span"));
    rootCopy.style.whiteSpace = style.whiteSpace;
  }
  if (!style || !isMasked(style)) for (const child of root.childNodes) copyNode(child, rootCopy);
  return container.innerHTML;
}

/** Whether the copy includes `ancestor` itself, and not only its descendants. @param {Node} ancestor */
function isPartOfCopy(ancestor) {
  if (!(ancestor instanceof Element)) return ancestor instanceof Text;
  if (matchesSelector(ancestor, "[contenteditable]")) return false;
  return getComputedStyle(ancestor).display === "inline" || matchesSelector(ancestor, STRUCTURAL_SELECTOR);
}

/** A paste must not reveal hidden or masked text, or the value of a field. @param {Element} element */
function isCopyable(element) {
  const style = getComputedStyle(element);
  if (isMasked(style) || /^(input|textarea|select)$/.test(getTag(element))) return false;
  return (
    style.display === "contents" ||
    Element.prototype.checkVisibility.call(element, { visibilityProperty: true })
  );
}

/** Returns a copy without children, whose URLs are absolute. @param {Element} element @param {Document} owner */
function copyElement(element, owner) {
  const copy = owner.importNode(element, false);
  for (const attribute of copy.attributes)
    if (URL_ATTRIBUTE.test(attribute.name))
      attribute.value = URL.parse(attribute.value, document.baseURI)?.href ?? attribute.value;
  return copy;
}
