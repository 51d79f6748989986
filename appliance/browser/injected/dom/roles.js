// Computes ARIA roles that match Chromium's accessibility tree.

import { getEditContext } from "./editor_surfaces.js";
import { hasClickListener } from "./monitor_client.js";
import { findClosest, getParent, getTag } from "./tree.js";

/** @param {string} words */
export const parseWordSet = (words) => new Set(words.split(/\s+/));

export const FRAME_SELECTOR = "iframe, frame, object[data], embed[src]";
export const FIELD_ROLES = parseWordSet("textbox searchbox combobox spinbutton slider listbox");
export const TABLE_ROLES = parseWordSet("table grid treegrid");
export const CHECKABLE_ROLES = parseWordSet("checkbox radio switch menuitemcheckbox menuitemradio");
export const CONTROL_ROLES = new Set([
  ...FIELD_ROLES,
  ...CHECKABLE_ROLES,
  ...parseWordSet("button link menuitem option tab treeitem"),
]);
/** Roles that add nothing to the text in them. */
export const TRANSPARENT_ROLES = parseWordSet(
  "generic svg rowgroup code emphasis strong subscript superscript time caption",
);
const KNOWN_ROLES = new Set([
  ...CONTROL_ROLES,
  ...parseWordSet(`alert alertdialog application article banner blockquote caption cell code columnheader
    complementary contentinfo definition deletion dialog document emphasis feed figure form generic grid
    gridcell group heading img insertion list listitem log main marquee math menu menubar meter navigation
    none note paragraph progressbar radiogroup region row rowgroup rowheader scrollbar search separator
    status strong subscript superscript table tablist tabpanel term time timer toolbar tooltip tree
    treegrid`),
]);
const ROLE_SYNONYMS = new Map([
  ["image", "img"],
  ["presentation", "none"],
  ["directory", "list"],
]);

/** @param {Record<string, string>} tagsByRole */
const invertRoleTable = (tagsByRole) =>
  new Map(Object.entries(tagsByRole).flatMap(([role, tags]) => tags.split(" ").map((tag) => [tag, role])));

const ROLE_BY_TAG = invertRoleTable({
  article: "article",
  blockquote: "blockquote",
  button: "button",
  caption: "caption",
  complementary: "aside",
  definition: "dd",
  dialog: "dialog",
  figure: "figure",
  form: "form",
  group: "fieldset optgroup",
  heading: "h1 h2 h3 h4 h5 h6",
  iframe: "iframe frame",
  list: "ul ol menu",
  listitem: "li",
  main: "main",
  math: "math",
  meter: "meter",
  navigation: "nav",
  option: "option",
  paragraph: "p",
  progressbar: "progress",
  row: "tr",
  rowgroup: "thead tbody tfoot",
  search: "search",
  separator: "hr",
  status: "output",
  table: "table",
  term: "dt",
  textbox: "textarea",
  video: "video",
  audio: "audio",
});
const ROLE_BY_INPUT_TYPE = invertRoleTable({
  button: "button submit reset image file",
  checkbox: "checkbox",
  radio: "radio",
  searchbox: "search",
  slider: "range",
  spinbutton: "number",
});
const SECTIONING_TAGS = parseWordSet("article aside main nav section");

/** @param {string} role */
export const normalizeRole = (role) => ROLE_SYNONYMS.get(role) ?? role;

/** With `designMode` the root element is editable too, but the body takes the focus. @param {Element} element */
export const isEditingHost = (element) =>
  element instanceof HTMLElement &&
  (element.isContentEditable === true
    ? element !== document.documentElement &&
      (element === document.body || !element.parentElement?.isContentEditable)
    : getEditContext(element) !== null);

/** @param {Element} row */
export const findTable = (row) =>
  findClosest(row, (ancestor) => getTag(ancestor) === "table" || /table|grid$/.test(ancestor.role ?? ""));

/** A closed `details` without a `summary` draws only the browser's own marker. @param {Element} element */
export const isBareDetails = (element) =>
  element instanceof HTMLDetailsElement && !element.open && !element.querySelector(":scope > summary");

/** @param {Element} element */
const isLabelled = (element) =>
  element.hasAttribute("aria-label") ||
  element.hasAttribute("aria-labelledby") ||
  element.hasAttribute("title");

/** @param {Element} element @returns {string} */
export function getRole(element) {
  const roleAttribute = element.getAttribute("role");
  const role = roleAttribute
    ?.toLowerCase()
    .split(/\s+/)
    .map(normalizeRole)
    .find((word) => KNOWN_ROLES.has(word));
  if (role && role !== "none") return getTag(element) === "iframe" ? "iframe" : role;
  const nativeRole = getNativeRole(element);
  // role="none" does not apply to a focusable element.
  return role && !CONTROL_ROLES.has(nativeRole) && nativeRole !== "iframe" ? "generic" : nativeRole;
}

/** @param {Element} element @returns {string} */
function getNativeRole(element) {
  const tag = getTag(element);
  if (getEditContext(element)) return "textbox";
  switch (tag) {
    case "a":
    case "area":
      return element.hasAttribute("href") || element.hasAttribute("xlink:href") || hasClickListener(element)
        ? "link"
        : "generic";
    case "input": {
      const { type, list } = /** @type {HTMLInputElement} */ (element);
      const role = ROLE_BY_INPUT_TYPE.get(type) ?? "textbox";
      return list && /^(text|search|email|url|tel|number)$/.test(type) ? "combobox" : role;
    }
    case "select": {
      const { multiple, size } = /** @type {HTMLSelectElement} */ (element);
      return multiple || size > 1 ? "listbox" : "combobox";
    }
    case "object":
    case "embed":
      return element.hasAttribute(tag === "object" ? "data" : "src") ? "iframe" : "generic";
    case "summary":
      return element.parentElement instanceof HTMLDetailsElement ? "button" : "generic";
    case "details":
      return isBareDetails(element) ? "button" : "group";
    case "img":
      return element.getAttribute("alt") === "" && !isLabelled(element) ? "generic" : "img";
    case "svg":
      if (isLabelled(element) || element.querySelector(":scope > title")) return "img";
      return element.parentElement instanceof SVGElement ? "generic" : "svg";
    case "canvas":
      return isLabelled(element) ? "img" : "canvas";
    case "td":
      return element.closest("table")?.matches("[role=grid], [role=treegrid]") ? "gridcell" : "cell";
    case "th":
      return getHeaderRole(element);
    case "section":
      return isLabelled(element) ? "region" : "generic";
    case "header":
    case "footer":
      if (findClosest(getParent(element), (ancestor) => SECTIONING_TAGS.has(getTag(ancestor))))
        return "generic";
      return tag === "header" ? "banner" : "contentinfo";
    default:
      return element.hasAttribute("contenteditable") || tag === "body"
        ? getEditableRole(element, tag)
        : (ROLE_BY_TAG.get(tag) ?? "generic");
  }
}

/** @param {Element} element @param {string} tag */
const getEditableRole = (element, tag) =>
  isEditingHost(element) ? "textbox" : (ROLE_BY_TAG.get(tag) ?? "generic");

/** @param {Element} cell */
function getHeaderRole(cell) {
  const scope = cell.getAttribute("scope") ?? "";
  if (scope) return scope.startsWith("row") ? "rowheader" : "columnheader";
  const siblings = [cell.previousElementSibling, cell.nextElementSibling];
  return siblings.some((sibling) => sibling?.localName === "td" && sibling.textContent)
    ? "rowheader"
    : "columnheader";
}
