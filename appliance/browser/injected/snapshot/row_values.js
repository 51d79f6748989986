// Reads the values that identify a row: its texts, its `alt` texts and its fields' values.

import { isEditorSurface } from "../dom/editor_surfaces.js";
import { getChildren, getFlatText, getShadowRoot, getTag } from "../dom/tree.js";

/** The first character of a value is its kind. */
export const VALUE_KIND = {
  text: "t",
  link: "l",
  button: "b",
  field: "f",
  implicit: "i",
  edited: "e",
  digest: "d",
};
/** An element with more text than this is a page layout, and its text is read as one digest. */
const MAX_ROW_TEXT = 5000;

const UNIT_PATTERN = "ms|[smhd]|(?:[Ss]ec(?:ond)?|[Mm]in(?:ute)?|[Hh](?:ou)?r|[Dd]ay|[Ww]eek)s?";
const DURATION_PATTERN = String.raw`(?:\d+(?:[.,]\d+)?\s?(?:${UNIT_PATTERN}),?\s?){1,4}|(?:an?|a few) (?:second|minute|hour|day)s?`;
const TIME_PATTERN = String.raw`\d{1,3}(?::[0-5]\d){1,2}(?:\.\d+)?(?:\s?[AaPp][Mm])?`;
const PERCENTAGE_PATTERN = String.raw`\d+(?:[.,]\d+)?\s?%`;
const VOLATILE_PATTERN = new RegExp(
  String.raw`(?<![\p{L}\d_#./:-])(?:${TIME_PATTERN}|${PERCENTAGE_PATTERN}|(?:${DURATION_PATTERN})(?:\s?ago)?|[Jj]ust now)(?![\p{L}\d_])`,
  "gu",
);
const VOLATILE_PREFILTER = /\d(?::|\s?[%smhdwSMHDW])|ust now|an? /;

/** @type {Map<Element, string>} */
const textCache = new Map();
/** @type {Map<Node, string[]>} */
const valuesByNode = new Map();

export function clearValueCaches() {
  textCache.clear();
  valuesByNode.clear();
}

/** Cached for one call, since one element may contain thousands of controls. @param {Element} element */
export function getCachedText(element) {
  let text = textCache.get(element);
  if (text === undefined) {
    text = (getShadowRoot(element) ? getFlatText(element) : String(element.textContent)).trim();
    textCache.set(element, text);
  }
  return text;
}

/** @param {Node} node */
export const isOversized = (node) => node instanceof Element && getCachedText(node).length > MAX_ROW_TEXT;

/** Whether `textContent` is all that the element shows. @param {Element} element */
export const isTextOnly = (element) =>
  !element.firstElementChild && !getShadowRoot(element) && !(element instanceof HTMLSlotElement);

/** @param {string} text */
export function hashText(text, seed = 0) {
  let hash = seed ^ 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

/** @param {Node} node @param {Element} [editedField] is read as a constant, whatever its value */
export function readValues(node, editedField) {
  let values = editedField ? undefined : valuesByNode.get(node);
  if (values) return values;
  values = [];
  if (node instanceof Element && isOversized(node)) {
    values.push(VALUE_KIND.digest + hashText(getCachedText(node)));
    collectValues([...node.querySelectorAll("input")], VALUE_KIND.text, values, editedField);
  } else collectValues([node], VALUE_KIND.text, values, editedField);
  if (!editedField) valuesByNode.set(node, values);
  return values;
}

/** @param {Node[]} nodes @param {string} kind of their texts @param {string[]} values @param {Element} [editedField] */
function collectValues(nodes, kind, values, editedField) {
  // Frameworks render `{seconds}s` as two adjacent text nodes.
  let text = "";
  for (const node of nodes) {
    if (node instanceof Text) text += node.data;
    if (!(node instanceof Element)) continue;
    if (text.trim()) values.push(kind + text.trim());
    text = "";
    const tag = getTag(node);
    if (node === editedField) {
      values.push(VALUE_KIND.edited);
    } else if (tag === "input" || tag === "select" || tag === "textarea") {
      values.push(readField(node));
    } else if (tag === "div" && node.firstElementChild && isEditorSurface(node)) {
      // Its nodes change with scrolling, highlighting and a terminal's output.
      values.push(VALUE_KIND.implicit);
    } else if (tag === "img") {
      const alt = node.getAttribute("alt");
      if (alt) values.push(kind + alt);
    } else if (tag !== "script" && tag !== "style" && tag !== "canvas") {
      const isButton = tag === "button" || node.getAttribute("role") === "button";
      const innerKind = isButton ? VALUE_KIND.button : tag === "a" ? VALUE_KIND.link : kind;
      const ownText = isTextOnly(node) ? node.textContent.trim() : null;
      if (ownText === null) collectValues(getChildren(node), innerKind, values, editedField);
      else if (ownText) values.push(innerKind + ownText);
    }
  }
  if (text.trim()) values.push(kind + text.trim());
}

/** @param {Element} field */
function readField(field) {
  const { type, value } = /** @type {HTMLInputElement} */ (field);
  if (field instanceof HTMLSelectElement) return `${VALUE_KIND.field}${value}\n${field.textContent}`;
  if (/^(button|submit|reset|image)$/.test(type)) return VALUE_KIND.button + value;
  if (/^(checkbox|radio|hidden)$/.test(type)) return VALUE_KIND.implicit + value;
  return type === "password" ? VALUE_KIND.field : VALUE_KIND.field + value;
}

/** Replaces each duration, time and percentage in a text with a constant. @param {string} value */
export function maskVolatile(value) {
  const isText = value[0] === VALUE_KIND.text || value[0] === VALUE_KIND.link;
  return isText && VOLATILE_PREFILTER.test(value)
    ? value[0] + value.slice(1).replace(VOLATILE_PATTERN, "\0")
    : value;
}

/** Whether `values` contain more than the labels of actions, which every row may share. @param {string[]} values */
export function canIdentifyRow(values) {
  const kinds = new Set(values.filter((value) => /.[\p{L}\p{N}]/su.test(value)).map((value) => value[0]));
  return (
    kinds.has(VALUE_KIND.text) ||
    kinds.has(VALUE_KIND.field) ||
    (kinds.has(VALUE_KIND.link) && kinds.has(VALUE_KIND.button))
  );
}
