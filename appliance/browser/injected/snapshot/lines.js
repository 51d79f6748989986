// Builds snapshot lines as tuples. The gateway renders them as text, so a page cannot forge a line.

import { getSnapshotName } from "../dom/drawn_names.js";
import { listFormerNames } from "../dom/editor_names.js";
import { findHiddenInput, getEditorSurface, hasTextCanvas, isTerminal } from "../dom/editor_surfaces.js";
import { getVisibleValue, OMITTED_LINES } from "../dom/editor_text.js";
import { isGraphic } from "../dom/graphics.js";
import { getAccessibleName, TEXT_NAMED_ROLES } from "../dom/names.js";
import { CONTROL_ROLES, FIELD_ROLES, getRole, parseWordSet } from "../dom/roles.js";
import { formatStates } from "../dom/states.js";
import {
  findClosest,
  getNodeId,
  getTag,
  matchesSelector,
  normalizeWhitespace,
  sliceText,
} from "../dom/tree.js";
import { getVisibleText } from "../dom/visibility.js";
import { getIdentity } from "./row_identity.js";
import { getCachedText, hashText, isOversized } from "./row_values.js";
import { findRow, getRowLabelElement, internRow, ROW_SELECTOR } from "./rows.js";

/**
 * `fingerprint` is null for a node without a ref. It changes when the node is reused for another record with
 * the same role and name.
 * @typedef {[id: number, depth: number, role: string, name: string, states: string, text: string, fingerprint: number | null]} Line
 */

/** These get refs, as controls do, so that they can be the target of a snapshot, scroll or screenshot. */
export const CONTAINER_ROLES =
  parseWordSet(`alertdialog application article complementary dialog form grid iframe main menu
  navigation region table tabpanel tree treegrid`);
const MAX_OWN_TEXT = 300;
/** Below the length at which a walker truncates the end of a value. */
const MAX_TERMINAL_TEXT = 2900;

/** @param {Element} element @param {string} role */
export function getFingerprint(element, role) {
  if (CONTAINER_ROLES.has(role)) return 0;
  const row = findRow(element);
  const rowFingerprint = row ? getIdentity(row).fingerprint : 0;
  if (CONTROL_ROLES.has(role) || isGraphic(element) || row?.kind === "container") return rowFingerprint;
  // An element without a name is identified by its content too.
  const isSmall = element.childElementCount < 20;
  if (matchesSelector(element, ROW_SELECTOR) || (isSmall && getCachedText(element).length <= MAX_OWN_TEXT))
    return hashText(String(getIdentity(internRow("container", element)).fingerprint), rowFingerprint);
  return hashText(isSmall ? getCachedText(element).slice(0, MAX_OWN_TEXT) : "", rowFingerprint);
}

/** @param {Element} element @param {string} role @param {number} depth @returns {Line} */
export function buildLine(element, role, depth) {
  const fingerprint =
    CONTROL_ROLES.has(role) || CONTAINER_ROLES.has(role) ? getFingerprint(element, role) : null;
  const isPlainText = TEXT_NAMED_ROLES.has(role) && !element.hasAttributes();
  const name = isPlainText ? "" : getSnapshotName(element, role);
  /** @type {Line} */
  const line = [
    getNodeId(element),
    depth,
    role,
    name,
    formatStates(element, role),
    isPlainText ? "" : getVisibleValue(element, role),
    fingerprint,
  ];
  if (getEditorSurface(element)) adaptEditorLine(line, element);
  return line;
}

/** @param {Line} line @param {Element} input is the hidden input of an editor */
function adaptEditorLine(line, input) {
  const text = line[5];
  if (!text && hasTextCanvas(input)) line[4] += " [textOnCanvas]";
  // A terminal's newest output is at its end.
  if (isTerminal(input) && text.length > MAX_TERMINAL_TEXT)
    line[5] = `${OMITTED_LINES}\n${sliceText(text, -MAX_TERMINAL_TEXT, text.length).replace(/^.*\n/, "")}`;
}

/** Returns the start of an element's visible text. @param {Element} element @param {number} maxLength */
function getTextPreview(element, maxLength) {
  let part = element;
  // Reading all of a large container would cost as much as a snapshot.
  while (isOversized(part)) {
    const child = [...part.children].find(
      (candidate) => candidate.checkVisibility() && getCachedText(candidate),
    );
    if (!child) break;
    part = child;
  }
  return sliceText(normalizeWhitespace(getVisibleText(part)), 0, maxLength);
}

/** Describes one element for policy input and error messages. @param {Element} element */
export function describeElement(element) {
  const role = getRole(element);
  const line = buildLine(element, role, 0);
  line[6] ??= getFingerprint(element, role);
  if (!line[3] && !FIELD_ROLES.has(role) && element instanceof HTMLElement && getTag(element) !== "body") {
    line[5] ||= getTextPreview(element, 80);
  }
  // A click on the text of a button is a click on the button, and a click on a native option changes its list.
  const control =
    (element instanceof HTMLOptionElement ? element.closest("select") : null) ??
    findClosest(element, (ancestor) => CONTROL_ROLES.has(getRole(ancestor))) ??
    findHiddenInput(element) ??
    element;
  const controlRole = getRole(control);
  const rowAnchor = getRowLabelElement(element);
  return {
    line,
    isNamedByText: TEXT_NAMED_ROLES.has(role) && !line[3],
    formerNames: listFormerNames(element, line[3]),
    origin: self.origin,
    row: rowAnchor ? getTextPreview(rowAnchor, 160) : "",
    role: controlRole,
    // Policy rules match names, so a mark or an unreadable style must not change this one.
    name: getAccessibleName(control, controlRole) || (FIELD_ROLES.has(controlRole) ? "" : line[5]),
    type: "type" in control && typeof control.type === "string" ? sliceText(control.type, 0, 40) : "",
  };
}
