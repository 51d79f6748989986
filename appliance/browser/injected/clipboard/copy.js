// Reports what a page copies, through a `copy` or `cut` event or through `navigator.clipboard`.

import { selectionIntersectsSecret } from "../dom/secret_guard.js";
import { hasSecretValue } from "../dom/states.js";
import { getFocusedElement, matchesSelector } from "../dom/tree.js";
import { listTextControls } from "../input/secrets.js";
import { resetReportQuota, sendReport } from "./reports.js";
import { isSelectionReadable, serializeSelection } from "./selection.js";

/** @typedef {import("./reports.js").ClipboardContent} ClipboardContent */

/** Equals the redactor's `MIN_WORD_LENGTH`: a shorter value matches only the whole text. */
const MIN_SUBSTRING_LENGTH = 4;
const { scheduler } = /** @type {any} */ (globalThis);

/** Runs before each action. It also restores the listeners, which `document.open` removes. */
export function resetCopyCapture() {
  resetReportQuota();
  for (const type of /** @type {const} */ (["copy", "cut"])) addEventListener(type, captureCopyEvent, true);
}

function isSecretSelected() {
  const field = getFocusedElement();
  return (field !== null && hasSecretValue(field)) || selectionIntersectsSecret();
}

/** @param {string[]} texts */
function containsSecretFieldValue(texts) {
  const fields = listTextControls();
  return fields.filter(hasSecretValue).some(({ value }) => {
    return texts.some((text) =>
      value.length < MIN_SUBSTRING_LENGTH ? text === value : text.includes(value),
    );
  });
}

/**
 * Returns whether the copy was reported.
 * @param {ClipboardContent} content @param {boolean} isFromSecret
 * @param {boolean} isReadable `content` is a selection that a person can read
 */
function reportCopy(content, isFromSecret, isReadable = false) {
  if (!isFromSecret && !containsSecretFieldValue(Object.values(content.texts)))
    return sendReport("copied", content, isReadable);
  sendReport("secret");
  return false;
}

/**
 * Chromium reads the event's data or the selection after the last listener, and then makes the data unreadable.
 * @param {ClipboardEvent} event
 */
function captureCopyEvent(event) {
  const { clipboardData } = event;
  if (!event.isTrusted || !clipboardData) return;
  const controller = new AbortController();
  const { signal } = controller;
  /** @type {Record<string, string>[]} */
  let [eventTexts, selectionTexts] = [{}, {}];
  let [isFromSecret, isReadable] = [false, false];
  const readEventData = () => {
    if (event.eventPhase === Event.NONE) return;
    eventTexts = Object.fromEntries(clipboardData.types.map((type) => [type, clipboardData.getData(type)]));
  };
  const readSelection = () => {
    isFromSecret ||= isSecretSelected();
    const isAllowed =
      event.type === "copy" ||
      matchesSelector(getFocusedElement() ?? document.documentElement, ":read-write");
    selectionTexts = isAllowed && !event.defaultPrevented ? serializeSelection() : {};
    isReadable = !event.defaultPrevented && isSelectionReadable();
  };
  const finish = () => {
    if (signal.aborted) return;
    controller.abort();
    const texts = event.defaultPrevented ? eventTexts : selectionTexts;
    if (isFromSecret || Object.values(texts).some(Boolean))
      reportCopy({ texts, files: {} }, isFromSecret, isReadable && !event.defaultPrevented);
    else sendReport("empty");
  };
  /** @param {Event} currentEvent */
  const finishIfLast = (currentEvent) => {
    if (currentEvent !== event || !(event.cancelBubble || event.currentTarget === window)) return;
    readEventData();
    readSelection();
    finish();
  };
  for (const target of event.composedPath())
    for (const capture of [true, false])
      target.addEventListener(event.type, finishIfLast, { capture, signal });
  // After `stopImmediatePropagation` no listener runs, so these three statements are the only source.
  readEventData();
  readSelection();
  performance.addEventListener("fumehood:clipboard-data-set", readEventData, { signal });
  scheduler.postTask(finish, { priority: "user-blocking" });
}

/** @param {unknown} formats */
const toStringRecord = (formats) =>
  Object.fromEntries(Object.entries(formats ?? {}).map(([type, value]) => [type, String(value)]));

// As for a `copy` event, only a document that has just received input may write.
performance.addEventListener("fumehood:clipboard-write", (event) => {
  if (!navigator.userActivation.isActive) return;
  const { texts, files } = JSON.parse(/** @type {CustomEvent} */ (event).detail);
  const content = { texts: toStringRecord(texts), files: toStringRecord(files) };
  if (reportCopy(content, isSecretSelected())) event.preventDefault();
});
