// An editor may report its caret's position in its name. A name that the run's own text input has changed does
// not make the editor's ref stale.

import { getSnapshotName } from "./drawn_names.js";
import { isScriptedEditor } from "./editor_surfaces.js";

/** Equals the maximum number of steps in a call, whose reply shows the new name. */
const MAX_FORMER_NAMES = 64;

/** The editor of the last text input, and its names from the oldest. @type {{ editor: Element, names: string[] } | null} */
let history = null;

/** Returns [] if anything but a text input gave `editor` its current `name`. @param {Element} editor @param {string} name */
export const listFormerNames = (editor, name) =>
  history?.editor === editor && history.names.at(-1) === name ? history.names.slice(0, -1) : [];

/** @param {Element} editor */
export function recordNameBeforeInput(editor) {
  const name = getSnapshotName(editor, "textbox");
  history = isScriptedEditor(editor) ? { editor, names: [...listFormerNames(editor, name), name] } : null;
}

/** @param {Element | null} editor */
export function recordNameAfterInput(editor) {
  if (!history || history.editor !== editor) return;
  const name = getSnapshotName(history.editor, "textbox");
  const removeNumbers = (/** @type {string} */ text) => text.replace(/\d+/g, "");
  if (removeNumbers(name) === removeNumbers(history.names[0]))
    history.names = [...history.names.slice(-MAX_FORMER_NAMES), name];
}
