// Entry point: the methods that the gateway calls. It runs in an isolated world, which the page cannot patch.

import { resetCopyCapture } from "./clipboard/copy.js";
import { discardPaste, preparePaste, verifyPaste } from "./clipboard/paste.js";
import { watchAlerts } from "./dom/alerts.js";
import { clearContrastCaches } from "./dom/contrast.js";
import {
  expectPendingApprovals,
  finishIfIdle,
  resumeTracking,
  startTracking,
  waitForAnimationFrame,
  waitUntilIdle,
} from "./dom/idle.js";
import { syncClickListeners } from "./dom/monitor_client.js";
import { clearLabelCache } from "./dom/names.js";
import { FRAME_SELECTOR } from "./dom/roles.js";
import { checkSecretInput, protectSecrets, readRedacted, resetInputGuard } from "./dom/secret_guard.js";
import { adoptShadowRoot } from "./dom/shadow_hosts.js";
import { getFocusedElement, getNodeById, getNodeId, listRoots } from "./dom/tree.js";
import { clearVisibilityCache } from "./dom/visibility.js";
import {
  findFilterField,
  findNextOption,
  scrollListbox,
  startAriaSelection,
  verifyAriaSelection,
} from "./input/aria_select.js";
import {
  inspectSlider,
  startSliderInput,
  verifySliderValue,
  waitForSliderChange,
} from "./input/aria_slider.js";
import { suppressClick, verifyDrag, watchDrag } from "./input/drag.js";
import {
  assignEditorLines,
  compareCopiedText,
  compareDrawnText,
  guardEditorInput,
  pasteIntoEditor,
  setEditorSelection,
  waitForEditorChange,
} from "./input/editors.js";
import { beginEdit, commitEdits, discardEdits } from "./input/edits.js";
import { disarmGuard } from "./input/event_guard.js";
import {
  checkFrameActionable,
  focusElement,
  getCurrentCheckedState,
  getFileInput,
  inspectCheckable,
  resolveField,
  startTextInput,
  verifyChecked,
  verifyTextInput,
} from "./input/fields.js";
import { finishFileDrop, takeDragOver, watchFileDrop } from "./input/file_drop.js";
import { describeOpenPicker, setPickerValue } from "./input/native_pickers.js";
import {
  inspectNativeOption,
  selectNativeOption,
  selectOptions,
  verifySelection,
} from "./input/native_select.js";
import { findClickPoint, findDropPoint, hitTestFrame, mapPointToParent } from "./input/pointer.js";
import { checkPosition, findPositionPoint } from "./input/position.js";
import { getVisibleBounds, scrollContainer, scrollToElement } from "./input/scroll.js";
import {
  inspectSecretField,
  maskSecretFields,
  maskSecretTexts,
  readSecretValue,
  startTypingCode,
  writeSecret,
} from "./input/secrets.js";
import { findTextPoint } from "./input/text_points.js";
import {
  getDistanceToSpan,
  getDistanceToSpanEnd,
  planEditorSelection,
  selectText,
  verifyEditorSelection,
  verifyTextSelection,
} from "./input/text_selection.js";
import { captureBriefSnapshot, captureFullSnapshot, filterHiddenIds } from "./snapshot/capture.js";
import { describeElement } from "./snapshot/lines.js";
import { clearIdentityCaches } from "./snapshot/row_identity.js";
import { clearSurroundingsCaches, hasChangedSurroundings, recordEdit } from "./snapshot/surroundings.js";
import { locateTarget } from "./snapshot/targets.js";

/**
 * Called with an element id, the expected role, name and fingerprint (or null), then their own arguments.
 * @type {Record<string, Function>}
 */
const ELEMENT_METHODS = {
  describeElement: (/** @type {Element} */ element) => ({
    ...describeElement(element),
    hasChangedSurroundings: hasChangedSurroundings(element),
  }),
  findClickPoint,
  findDropPoint,
  checkPosition,
  findPositionPoint,
  watchDrag,
  suppressClick,
  getFileInput,
  checkFrameActionable,
  hitTestFrame,
  mapPointToParent,
  focusElement,
  startTextInput,
  inspectSecretField,
  readSecretValue,
  writeSecret,
  startTypingCode,
  findTextPoint,
  selectText,
  selectOptions,
  inspectNativeOption,
  selectNativeOption,
  startAriaSelection,
  inspectSlider,
  startSliderInput,
  waitForSliderChange,
  inspectCheckable,
  scrollToElement,
  getVisibleBounds,
  scrollContainer,
};

/** @type {Record<string, Function>} */
const DOCUMENT_METHODS = {
  captureBriefSnapshot,
  captureFullSnapshot,
  filterHiddenIds,
  locateTarget,
  waitUntilIdle: async (
    /** @type {Verification} */ verification,
    /** @type {Parameters<typeof waitUntilIdle>} */ ...args
  ) => addVerification(await waitUntilIdle(...args), verification),
  finishInput,
  expectPendingApprovals,
  resumeTracking,
  watchAlerts,
  watchFileDrop,
  takeDragOver,
  finishFileDrop,
  maskSecretFields,
  maskSecretTexts,
  protectSecrets,
  describeOpenPicker,
  setPickerValue,
  preparePaste,
  verifyPaste,
  getOrigin: () => self.origin,
  verifyKeyPress: () => checkSecretInput() ?? {},
  disarmGuard,
  getCurrentCheckedState,
  verifyChecked,
  verifyTextInput,
  guardEditorInput,
  setEditorSelection,
  pasteIntoEditor,
  assignEditorLines,
  waitForEditorChange,
  compareDrawnText,
  compareCopiedText,
  planEditorSelection,
  getDistanceToSpan,
  getDistanceToSpanEnd,
  verifyEditorSelection,
  verifyTextSelection,
  verifySelection,
  findNextOption,
  findFilterField,
  scrollListbox,
  verifyAriaSelection,
  verifySliderValue,
  waitForAnimationFrame,
  scrollPage: scrollContainer.bind(null, null),
  startTracking,
  verifyDrag: () => ({ ...verifyDrag(), ...checkSecretInput() }),
  getFocusedId: () => getNodeId(getFocusedElement() ?? document.documentElement),
  listFrameElementIds: () =>
    listRoots().flatMap((root) => [...root.querySelectorAll(FRAME_SELECTOR)].map(getNodeId)),
  getPageExtent: () => {
    const {
      scrollWidth: width,
      scrollHeight: height,
      clientWidth,
    } = document.firstElementChild
      ? (document.scrollingElement ?? document.documentElement)
      : { scrollWidth: innerWidth, scrollHeight: innerHeight, clientWidth: innerWidth };
    // Screenshot coordinates start at the left edge, but a right-to-left page scrolls from the right edge.
    const { direction, writingMode } = getComputedStyle(document.body ?? document.documentElement);
    const scrollOriginX = direction === "rtl" || writingMode.endsWith("-rl") ? width - clientWidth : 0;
    const view = visualViewport ?? { width: innerWidth, height: innerHeight, scale: 1 };
    const viewportSize = { width: view.width, height: view.height, scale: view.scale };
    return { x: scrollOriginX + scrollX, y: scrollY, width, height, view: viewportSize };
  },
};

/** These return page content, so they run with secrets redacted. */
const READ_METHODS = new Set([
  "captureBriefSnapshot",
  "captureFullSnapshot",
  "describeElement",
  "locateTarget",
]);
/** These need the monitor's current list of click listeners. */
const LISTENER_METHODS = new Set(["captureBriefSnapshot", "captureFullSnapshot", "watchDrag"]);
/** These change a field's value to their first argument. */
const EDIT_METHODS = new Set(["selectOptions", "startTextInput", "writeSecret"]);

/** @typedef {[name: string, ...args: unknown[]] | null} Verification Checks that an action took effect. */

/** @param {object | null} report @param {Verification} verification */
function addVerification(report, verification) {
  commitEdits();
  clearCaches();
  if (!report || !verification) return report;
  const result = invokeMethod(verification[0], verification.slice(1));
  return { ...report, tookEffect: !result.problem && !result.ambiguousNumber && !result.unverified };
}

/**
 * Disarms the guard and, if the page is already idle, verifies the action, in one round trip.
 * @param {Verification} verification
 */
async function finishInput(verification) {
  const outcome = disarmGuard();
  return {
    outcome,
    settled: outcome === "landed" ? addVerification(await finishIfIdle(), verification) : null,
  };
}

/** The caches are valid only until the page's scripts run again. */
function clearCaches() {
  clearVisibilityCache();
  clearContrastCaches();
  clearIdentityCaches();
  clearLabelCache();
  clearSurroundingsCaches();
}

/** @param {Element} element @param {[role: string, name: string, fingerprint: number]} expected */
function matchesExpected(element, expected) {
  const [, , role, name, , , fingerprint] = readRedacted(() => describeElement(element)).line;
  clearCaches();
  return role === expected[0] && String(name).toWellFormed() === expected[1] && fingerprint === expected[2];
}

/** @param {string} name @param {any[]} args */
function invokeMethod(name, args) {
  if (name in DOCUMENT_METHODS) return DOCUMENT_METHODS[name](...args);
  const [id, expected, ...rest] = args;
  const element = getNodeById(id) ?? (id === getNodeId(emptyRoot) ? emptyRoot : null);
  if (!(element instanceof Element)) return { problem: "gone" };
  if (expected && !matchesExpected(element, expected)) return { problem: "changed" };
  if (EDIT_METHODS.has(name)) beginEdit(resolveField(element), String(rest[0]));
  if (name === "selectText") {
    // An editor draws other lines when its selection moves.
    recordEdit(resolveField(element));
    clearCaches();
  }
  return ELEMENT_METHODS[name](element, ...rest);
}

/**
 * Returns valid Unicode. `JSON.stringify` escapes a surrogate only if it is unpaired.
 * @param {unknown} result
 */
const serializeResult = (result) =>
  JSON.stringify(result ?? null).replace(/\\(?:\\|ud[89a-f]..)/g, (match) =>
    match.length > 2 ? "\ufffd" : match,
  );

const api = {
  getNodeById,
  adoptShadowRoot,
  /**
   * Arguments and results are JSON strings, which CDP transfers much faster than objects.
   * @param {string} name @param {string} args @param {boolean} startsAction
   */
  async call(name, args, startsAction) {
    if (startsAction) startTracking();
    if (startsAction || name === "startTracking") {
      resetInputGuard();
      resetCopyCapture();
      discardPaste();
    }
    // A failed action leaves its edits uncommitted, and later changes must not be attributed to it.
    if (startsAction || name === "startTracking" || READ_METHODS.has(name)) discardEdits();
    clearCaches();
    if (LISTENER_METHODS.has(name)) syncClickListeners();
    const invoke = () => invokeMethod(name, JSON.parse(args));
    return serializeResult(await (READ_METHODS.has(name) ? readRedacted(invoke) : invoke()));
  },
};

// A page can remove its root element, which then reads as an empty one. Only this world sees the override.
const emptyRoot = document.createElementNS("http://www.w3.org/1999/xhtml", "html");
Object.defineProperty(document, "documentElement", {
  get: () => document.firstElementChild ?? emptyRoot,
  configurable: true,
});

// An element with id="fumehood" is also a property of the window, but not an own property.
if (!Object.hasOwn(globalThis, "fumehood")) Object.defineProperty(globalThis, "fumehood", { value: api });
