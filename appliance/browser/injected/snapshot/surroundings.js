// Detects that the text around an element has been replaced since the last snapshot, although its ref is valid.
// The element may then belong to another record, or a timer or a total may have changed, so the reply only says so.

import { getEditorSurface, isTerminal } from "../dom/editor_surfaces.js";
import { isTextControl } from "../dom/states.js";
import { getFlatText, getNodeById, getParent, queryDescendants } from "../dom/tree.js";
import { CONTAINER_ROLES } from "./lines.js";
import { getIdentity, includesAll } from "./row_identity.js";
import { canIdentifyRow, getCachedText, readValues, VALUE_KIND } from "./row_values.js";
import { findRow } from "./rows.js";

/** The surroundings of an element outside a list are its largest ancestor with at most this much text. */
const MAX_REGION_TEXT = 1000;

/** @type {WeakMap<Element, string[]>} */
const recordedValues = new WeakMap();
/** The values that the run has replaced by editing them, since the last snapshot. @type {Set<string>} */
const editedValues = new Set();
/** @type {Set<Element>} */
const editedFields = new Set();
/** @type {Map<Element, string[]>} */
const regionValuesByElement = new Map();
/** @type {Map<Element, string>} */
const startsByElement = new Map();

export function clearSurroundingsCaches() {
  regionValuesByElement.clear();
  startsByElement.clear();
}

/** @param {import("./lines.js").Line[]} lines of a snapshot */
export function recordSurroundings(lines) {
  editedValues.clear();
  editedFields.clear();
  for (const [id, , role, , , , fingerprint] of lines) {
    const element = fingerprint === null || CONTAINER_ROLES.has(role) ? null : getNodeById(id);
    if (element instanceof Element) recordedValues.set(element, readSurroundings(element));
  }
}

/** Call it before the run edits `field`, or selects text in it. @param {Element} field */
export function recordEdit(field) {
  if (editedFields.has(field)) return;
  editedFields.add(field);
  clearSurroundingsCaches();
  const editor = getEditorSurface(field) ?? field;
  for (const value of addEditorTexts(readValues(editor), editor)) editedValues.add(value);
  // The start of an ancestor's text includes an editor's text, but not the value of a native field.
  if (editor === field && isTextControl(field)) return;
  for (let ancestor = getParent(field); ancestor; ancestor = getParent(ancestor))
    editedValues.add(readStart(ancestor));
}

/** Text that was only added, such as a validation message, is no change. @param {Element} element */
export function hasChangedSurroundings(element) {
  const expected = recordedValues
    .get(element)
    ?.filter((value) => value[0] !== VALUE_KIND.button && !editedValues.has(value));
  return expected !== undefined && !includesAll(readSurroundings(element), expected);
}

/** @param {Element} element */
function readSurroundings(element) {
  const row = findRow(element);
  if (row?.kind === "container" || row?.kind === "segment")
    return addEditorTexts(getIdentity(row).values, row.anchor);
  // A link's URL identifies its record.
  const href = element instanceof HTMLAnchorElement ? element.getAttribute("href") : null;
  if (href && !/^(#$|javascript:)/i.test(href)) return [VALUE_KIND.link + href];
  return readRegion(element);
}

/** @param {Element} element @returns {string[]} */
function readRegion(element) {
  const parent = element === document.body ? null : getParent(element);
  let values = regionValuesByElement.get(element);
  if (values) return values;
  if (parent && isSmall(parent)) values = readRegion(parent);
  else {
    values = isSmall(element) ? addEditorTexts(readValues(element), element) : [];
    // The start of a long text, such as a message, stands for all of it.
    if (parent && !canIdentifyRow(values)) values = [...values, readStart(parent)];
  }
  regionValuesByElement.set(element, values);
  return values;
}

/** Returns one value with the first `MAX_REGION_TEXT` characters or more. @param {Element} element */
function readStart(element) {
  const start = startsByElement.get(element) ?? VALUE_KIND.text + getFlatText(element, MAX_REGION_TEXT);
  startsByElement.set(element, start);
  return start;
}

/** @param {Element} element */
const isSmall = (element) => readStart(element).length <= MAX_REGION_TEXT;

/** A row's values leave out the text of an editor with a hidden input. @param {string[]} values @param {Element | null} container */
function addEditorTexts(values, container) {
  if (!container || !values.includes(VALUE_KIND.implicit)) return values;
  const surfaces = [...queryDescendants(container, "textarea, [role=textbox]")].flatMap((input) =>
    isTerminal(input) ? [] : (getEditorSurface(input) ?? []),
  );
  return [...values, ...surfaces.map((surface) => VALUE_KIND.digest + getCachedText(surface))];
}
