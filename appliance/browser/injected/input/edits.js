// Preserves a row's fingerprint across the run's own edit of a field in that row, and the page's reaction to
// the edit.

import { isScriptedEditor } from "../dom/editor_surfaces.js";
import { getFocusedElement } from "../dom/tree.js";
import {
  areEqual,
  clearIdentityCaches,
  getIdentity,
  includesAll,
  isRenumberedPeer,
  PEER_DISTANCE,
  restoreFingerprint,
} from "../snapshot/row_identity.js";
import { canIdentifyRow, maskVolatile, VALUE_KIND } from "../snapshot/row_values.js";
import { listPeers, listRowsContaining, readRow } from "../snapshot/rows.js";
import { recordEdit } from "../snapshot/surroundings.js";
import { isFilledTextRetained } from "./field_verification.js";

/** @typedef {import("../snapshot/rows.js").Row} Row */
/**
 * @typedef {object} Edit The state of a row before `field` was edited.
 * @property {Element} field
 * @property {string} initialValue
 * @property {string} enteredValue before the page's handlers ran
 * @property {import("../snapshot/row_identity.js").Identity} identity
 * @property {string[]} values
 * @property {string[][]} peers
 */

/** @type {Map<Row, Edit>} */
const edits = new Map();
/** Its `change` and `focusout` events come with a later action, but belong to its edit. @type {Element | null} */
let lastEditedField = null;

/** @param {unknown} field @returns {field is HTMLInputElement} */
const isCheckable = (field) => field instanceof HTMLInputElement && /^(checkbox|radio)$/.test(field.type);

/** @param {Element} field */
function getValue(field) {
  if (isCheckable(field)) return String(field.checked);
  return String("value" in field ? field.value : field.textContent);
}

/** A checkbox's `value` often identifies its row, so it is never left out. @param {Row} row @param {Element} field */
const readWithoutField = (row, field) => readRow(row, isCheckable(field) ? undefined : field);

/** @param {Row} row */
const readPeers = (row) =>
  listPeers(row, 2 * PEER_DISTANCE).flatMap((side) => side.map((peer) => readRow(peer)));

/** @param {Element} field */
export function beginEdit(field, enteredValue = getValue(field)) {
  clearIdentityCaches();
  recordEdit(field);
  for (const row of listRowsContaining(field)) {
    if (edits.has(row)) continue;
    const [identity, values, peers] = [getIdentity(row), readWithoutField(row, field), readPeers(row)];
    edits.set(row, { field, initialValue: getValue(field), enteredValue, identity, values, peers });
  }
}

/** Call when the page is idle after an action. */
export function commitEdits() {
  clearIdentityCaches();
  for (const [row, edit] of edits) if (isSameRow(row, edit)) restoreFingerprint(row, edit.identity);
  edits.clear();
}

export const discardEdits = () => edits.clear();

/** False if the edit may have made the list sort, filter or advance. @param {Row} row @param {Edit} edit */
function isSameRow(row, { field, initialValue, enteredValue, values: before, peers }) {
  const [after, value] = [readWithoutField(row, field), getValue(field)];
  // The input of a scripted editor has only a part of its text.
  const isRetained = isScriptedEditor(field) || isFilledTextRetained(enteredValue, initialValue, value);
  if (isRetained && areEqual(before, after)) return true;
  if (isRenumberedPeer(before, after, peers)) return false;
  if (isRetained && includesAll(after, before)) return true;
  const [maskedBefore, maskedAfter] = [before.map(maskVolatile), after.map(maskVolatile)];
  if (
    !(isRetained ? isLabelPreserved(maskedBefore, maskedAfter, value) : areEqual(maskedBefore, maskedAfter))
  )
    return false;
  const unchanged = maskedBefore.filter((rowValue) => maskedAfter.includes(rowValue));
  const entered = isRetained && !isCheckable(field) ? [VALUE_KIND.field + value] : [];
  // Blank rows are identical until one is edited.
  const isIdentical = (/** @type {string[]} */ peer) =>
    entered.length > 0 &&
    areEqual(
      peer,
      before.map((rowValue) => (rowValue === VALUE_KIND.edited ? VALUE_KIND.field + initialValue : rowValue)),
    );
  const sharesUnchanged = (/** @type {string[]} */ peer) =>
    !isIdentical(peer) && includesAll(peer.map(maskVolatile), unchanged);
  return canIdentifyRow([...unchanged, ...entered]) && ![...peers, ...readPeers(row)].some(sharesUnchanged);
}

/**
 * A row's first text usually names its record. It may change only to `fieldValue`, or in its digits if it
 * follows a field, as a total or a counter does.
 * @param {string[]} before @param {string[]} after @param {string} fieldValue
 */
function isLabelPreserved(before, after, fieldValue) {
  const index = before.findIndex((value) => value[0] === VALUE_KIND.text || value[0] === VALUE_KIND.link);
  if (index < 0 || after.includes(before[index]) || after[index]?.slice(1) === fieldValue) return true;
  const followsField = before
    .slice(0, index)
    .some((value) => value[0] === VALUE_KIND.field || value === VALUE_KIND.edited);
  const [oldLabel, newLabel] = [before, after].map((values) => values[index]?.replace(/[\d.,]+/g, ""));
  return followsField && oldLabel === newLabel;
}

/** @param {string} type @param {(event: Event) => void} listener */
const addCaptureListener = (type, listener) => addEventListener(type, listener, true);

addCaptureListener("beforeinput", (event) => {
  const field = getFocusedElement();
  // Enter may submit the row, as a click does.
  const isEnter = /^insert(LineBreak|Paragraph)$/.test(/** @type {InputEvent} */ (event).inputType);
  if (event.isTrusted && field && !isEnter && !edits.size) beginEdit(field);
});
addCaptureListener("input", () => {
  const field = getFocusedElement();
  for (const edit of edits.values()) {
    if (edit.field !== field || isCheckable(field)) continue;
    edit.enteredValue = getValue(field);
    lastEditedField = field;
  }
});
for (const type of ["change", "focusout"]) {
  addCaptureListener(type, (event) => {
    if (!event.isTrusted || event.composedPath()[0] !== lastEditedField || !lastEditedField) return;
    beginEdit(lastEditedField);
    lastEditedField = null;
  });
}
addCaptureListener("click", (event) => {
  if (!event.isTrusted) return;
  // A click may delete or replace its row, so its effects are not part of an edit.
  commitEdits();
  const [target] = event.composedPath();
  if (isCheckable(target)) beginEdit(target);
});
