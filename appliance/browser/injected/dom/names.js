// Computes accessible names. `Element.computedName` gives the same result but is too slow for a whole page.

import { canGenerateText, readPseudoContent } from "./generated_text.js";
import {
  clearOwnershipCache,
  isDisplayed,
  isOwned,
  listOwnedElements,
  listRoleChildren,
} from "./ownership.js";
import { CHECKABLE_ROLES, FIELD_ROLES, getRole, isBareDetails, parseWordSet } from "./roles.js";
import { getElementValue, isMasked, RANGE_ROLES } from "./states.js";
import { renderMarks } from "./text_marks.js";
import {
  getChildren,
  getTag,
  getVirtualNode,
  matchesSelector,
  normalizeBreakingWhitespace,
  normalizeWhitespace,
  truncateText,
} from "./tree.js";

const MAX_NAME_LENGTH = 300;
/** The limit before whitespace is collapsed. */
const MAX_SOURCE_LENGTH = 20 * MAX_NAME_LENGTH;
/** Roles whose name is their text. A snapshot shows that text once, as content. */
export const TEXT_NAMED_ROLES = parseWordSet("cell gridcell columnheader rowheader row heading tooltip term");
const CONTENT_NAMED_ROLES = new Set([
  ...CHECKABLE_ROLES,
  ...parseWordSet("button link menuitem option tab treeitem"),
]);
const CAPTION_TAGS = new Map([
  ["fieldset", "legend"],
  ["table", "caption"],
  ["figure", "figcaption"],
  ["svg", "title"],
]);
const DEFAULT_LABELS = new Map([
  ["submit", "Submit"],
  ["image", "Submit"],
  ["reset", "Reset"],
  ["file", "Choose File"],
]);
/** @type {Map<string, (text: string) => string>} */
const TEXT_TRANSFORMS = new Map([
  ["uppercase", (text) => text.toUpperCase()],
  ["lowercase", (text) => text.toLowerCase()],
  ["capitalize", (text) => text.replace(/(?<![\p{L}\p{N}'’_])\p{L}/gu, (letter) => letter.toUpperCase())],
]);
const NON_TEXT_TAGS = parseWordSet("script style noscript template title desc");
const NO_PSEUDO_NAME = { text: "", isAlt: false };
const OPAQUE_ROLES = parseWordSet("group menu tree listbox");

/**
 * Reads the parts of a name as they are drawn. Without one, the name is Chromium's.
 * @typedef {object} NameReader
 * @property {(node: Text, parent: Element, transform?: (text: string) => string) => string} readNamePart
 * @property {(node: Text, parent: Element, alt: string) => string} readPseudoAlt
 * @property {(children: Node[], parent: Element) => Node[]} arrangeNameParts
 * @property {(image: Element, alt: string) => string} readAlt
 */
/** @typedef {{ fromContent?: boolean, ignoresTextTransform?: boolean, keepsNonBreakingSpaces?: boolean, reader?: NameReader }} NameOptions */
/** @typedef {{ subject: Element, visited: Set<Element>, isReferenced: boolean, includesHidden: boolean, ignoresTextTransform: boolean, reader?: NameReader }} NameContext */

/**
 * @param {Element} element @param {string} role
 * @param {NameOptions} options
 */
export function getAccessibleName(element, role, options = {}) {
  const { fromContent = CONTENT_NAMED_ROLES.has(role), ignoresTextTransform = false, reader } = options;
  const context = {
    subject: element,
    visited: new Set([element]),
    isReferenced: false,
    includesHidden: false,
    ignoresTextTransform,
    reader,
  };
  const normalize = options.keepsNonBreakingSpaces ? normalizeBreakingWhitespace : normalizeWhitespace;
  const name =
    normalize(getAuthorName(element, context)) ||
    (fromContent && normalize(getContentName(element, context))) ||
    normalize(getFallbackName(element, role));
  return truncateText(renderMarks(name), MAX_NAME_LENGTH);
}

/**
 * Returns the name from `aria-labelledby`, `aria-label` or native markup.
 * @param {Element} element @param {NameContext} context
 */
function getAuthorName(element, context) {
  const references = context.isReferenced ? null : element.ariaLabelledByElements;
  const referencedName = references
    ?.map((label) =>
      getNameContribution(label, {
        ...context,
        visited: new Set(),
        isReferenced: true,
        includesHidden: isHidden(label),
      }),
    )
    .join(" ");
  if (referencedName?.trim()) return referencedName;
  const label = element.getAttribute("aria-label");
  return label?.trim() ? label : getNativeName(element, context);
}

/** @param {Element} element @param {NameContext} context @returns {string} */
function getNativeName(element, context) {
  const tag = getTag(element);
  const labels = getLabels(element).map((label) => getNameContribution(label, context));
  if (labels.some((text) => text.trim())) return labels.join(" ");
  if (element instanceof HTMLInputElement) {
    const { type } = element;
    if (type === "file") return DEFAULT_LABELS.get(type) ?? "";
    if (type !== "button" && !DEFAULT_LABELS.has(type)) return "";
    const alt = type === "image" ? element.alt || element.title : "";
    return alt || (element.getAttribute("value") ?? DEFAULT_LABELS.get(type) ?? "");
  }
  if (tag === "img" || tag === "area") {
    const alt = element.getAttribute("alt") ?? "";
    return context.reader && element !== context.subject ? context.reader.readAlt(element, alt) : alt;
  }
  if (isBareDetails(element)) return "Details";
  if (tag === "option" || tag === "optgroup") return /** @type {HTMLOptionElement} */ (element).label;
  const caption = CAPTION_TAGS.has(tag) && element.querySelector(`:scope > ${CAPTION_TAGS.get(tag)}`);
  if (!caption) return "";
  return tag === "svg" ? (caption.textContent ?? "") : getNameContribution(caption, context);
}

/** @param {Element} element @param {string} role */
function getFallbackName(element, role) {
  const title = element.getAttribute("title");
  const repeatsText = FIELD_ROLES.has(role) && title === element.textContent?.trim();
  return (
    (!repeatsText && title) ||
    element.getAttribute("placeholder") ||
    element.getAttribute("aria-placeholder") ||
    ""
  );
}

/**
 * Returns the text that `element` contributes to the name of `context.subject`.
 * @param {Element} element @param {NameContext} context @returns {string}
 */
function getNameContribution(element, context) {
  if (context.visited.has(element) || NON_TEXT_TAGS.has(getTag(element))) return "";
  context.visited.add(element);
  if (!context.includesHidden && isHidden(element)) return "";
  const role = getRole(element);
  if ((FIELD_ROLES.has(role) || RANGE_ROLES.has(role)) && element !== context.subject) {
    const value = getEmbeddedValue(element, role, context).trim();
    return ` ${value || element.getAttribute("aria-label") || getFallbackName(element, role)} `;
  }
  const name = element instanceof HTMLSlotElement ? "" : getAuthorName(element, context);
  if (name.trim()) return ` ${name} `;
  if (OPAQUE_ROLES.has(role) && !context.isReferenced) return "";
  const text = getContentName(element, context);
  const title =
    text.trim() || (role === "generic" && !context.isReferenced) ? "" : element.getAttribute("title");
  const isInline = getComputedStyle(element).display === "inline" && getTag(element) !== "br";
  return isInline && !title ? text : ` ${title || text} `;
}

/**
 * Returns the value of a control that is inside a label. Text content goes through `context.reader`.
 * @param {Element} control @param {string} role @param {NameContext} context
 */
function getEmbeddedValue(control, role, context) {
  if (control instanceof HTMLSelectElement)
    return [...control.selectedOptions].map((option) => option.label).join(" ");
  if (RANGE_ROLES.has(role)) {
    const value = getElementValue(control, role);
    return control.ariaValueText ?? (value && value === control.ariaValueNow ? String(Number(value)) : value);
  }
  if (matchesSelector(control, "input, textarea")) return getElementValue(control, role);
  const listbox =
    role === "listbox" ? control : listRoleChildren(control).find((child) => getRole(child) === "listbox");
  if (!listbox) return getContentName(control, context);
  return listRoleChildren(listbox)
    .filter((child) => getRole(child) === "option" && child.ariaSelected === "true")
    .map((option) => getNameContribution(option, context))
    .join(" ");
}

/** @param {Element} element @param {NameContext} context */
function getContentName(element, context) {
  const style = getComputedStyle(element);
  const transform = context.ignoresTextTransform ? undefined : TEXT_TRANSFORMS.get(style.textTransform);
  const reader = context.includesHidden ? undefined : context.reader;
  const hasPseudoText = canGenerateText(element);
  const before = hasPseudoText ? getPseudoName(element, "::before", reader) : NO_PSEUDO_NAME;
  let text = "";
  const children = isMasked(style) ? [] : getChildren(element);
  for (const child of reader?.arrangeNameParts(children, element) ?? children) {
    if (text.length > MAX_SOURCE_LENGTH) break;
    if (child instanceof Element) text += isOwned(child) ? "" : getNameContribution(child, context);
    else if (child instanceof Text)
      text += reader?.readNamePart(child, element, transform) ?? transform?.(child.data) ?? child.data;
  }
  const after = hasPseudoText ? getPseudoName(element, "::after", reader) : NO_PSEUDO_NAME;
  // Alternative text is separated from the element's other content, but not from the element's siblings.
  text = before.text + (before.isAlt && text ? " " : "") + text;
  text += (after.isAlt && text ? " " : "") + after.text;
  for (const owned of listOwnedElements(element)) {
    if (text.length > MAX_SOURCE_LENGTH) break;
    text += ` ${getNameContribution(owned, context)}`;
  }
  return text;
}

/** @param {Element} element @param {string} pseudo @param {NameReader} [reader] */
function getPseudoName(element, pseudo, reader) {
  const content = readPseudoContent(element, pseudo);
  if (!content) return NO_PSEUDO_NAME;
  const { display, visibility } = getComputedStyle(element, pseudo);
  if (visibility !== "visible") return NO_PSEUDO_NAME;
  const node = getVirtualNode(element, pseudo, content.text);
  const text =
    content.alt === null
      ? (reader?.readNamePart(node, element) ?? content.text)
      : (reader?.readPseudoAlt(node, element, content.alt) ?? content.alt);
  return { text: display === "inline" ? text : ` ${text} `, isAlt: Boolean(content.alt) };
}

/** @param {Element} element */
const isHidden = (element) => element.ariaHidden === "true" || !isDisplayed(element);

/** @type {Map<Node, Map<Element, HTMLLabelElement[]>>} */
const labelsByRoot = new Map();
const LABELABLE_TAGS = parseWordSet("input select textarea button meter output progress");

/**
 * `element.labels` searches the whole document on each access, so labels are indexed once per call.
 * @param {Element} element
 */
export function getLabels(element) {
  const tag = getTag(element);
  if (!LABELABLE_TAGS.has(tag) && !tag.includes("-")) return [];
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  let labels = labelsByRoot.get(root);
  if (!labels) {
    labels = Map.groupBy(root.querySelectorAll("label"), (label) => label.control ?? label);
    labelsByRoot.set(root, labels);
  }
  return labels.get(element) ?? [];
}

export function clearLabelCache() {
  labelsByRoot.clear();
  clearOwnershipCache();
}
