// Records the alerts, statuses and toasts that an action shows, since they may vanish before its reply.

import { listAlerts } from "./alert_index.js";
import { clearContrastCaches } from "./contrast.js";
import { readRedacted } from "./secret_guard.js";
import { getFlatText, normalizeWhitespace } from "./tree.js";
import { clearVisibilityCache, getVisibleText } from "./visibility.js";

const SAMPLE_INTERVAL_MS = 40;
/** Sampling takes at most about this fraction of the page's time. */
const MAX_TIME_FRACTION = 0.1;
/** Exceeds the longest `wait`, and ends the sampling after an action that failed. */
const MAX_WATCH_MS = 130_000;
/** A larger live region is page content. */
const MAX_TEXT_LENGTH = 500;
const MAX_ALERTS = 5;

/** The text of each alert at the previous sample. @type {Map<Element, string>} */
let textByAlert = new Map();
/** The texts that have appeared, oldest first, each with its redacted form. @type {Map<string, string>} */
const shownTexts = new Map();
let sampleTimer = 0;

/** @param {Element} alert */
const readAlert = (alert) => normalizeWhitespace(getVisibleText(alert));

function readVisibleAlerts() {
  const alerts = listAlerts().filter((alert) => {
    const { length } = normalizeWhitespace(getFlatText(alert));
    return length > 0 && length <= MAX_TEXT_LENGTH;
  });
  clearVisibilityCache();
  clearContrastCaches();
  return new Map(alerts.map((alert) => [alert, readAlert(alert)]));
}

/** @param {number} endTime */
function sampleAlerts(endTime) {
  const [startTime, previousTexts] = [performance.now(), textByAlert];
  textByAlert = readVisibleAlerts();
  for (const [alert, text] of textByAlert) {
    if (text && text !== previousTexts.get(alert))
      shownTexts.set(
        text,
        readRedacted(() => readAlert(alert)),
      );
  }
  const delayMs = Math.max(SAMPLE_INTERVAL_MS, (performance.now() - startTime) / MAX_TIME_FRACTION);
  if (startTime < endTime) sampleTimer = setTimeout(sampleAlerts, delayMs, endTime);
}

/** @param {boolean} isNewDocument otherwise the alerts that are already visible are ignored */
export function watchAlerts(isNewDocument) {
  shownTexts.clear();
  textByAlert = isNewDocument ? new Map() : readVisibleAlerts();
  resumeWatchingAlerts();
}

export function resumeWatchingAlerts() {
  clearTimeout(sampleTimer);
  sampleTimer = setTimeout(sampleAlerts, SAMPLE_INTERVAL_MS, performance.now() + MAX_WATCH_MS);
}

export const hasShownAlerts = () => shownTexts.size > 0;

/** Stops watching. Returns the latest texts that were shown and are no longer, or all if `isUnloading`. */
export function takeVanishedAlerts(isUnloading = false) {
  clearTimeout(sampleTimer);
  const texts = [...shownTexts.keys()].slice(-10 * MAX_ALERTS);
  const visibleTexts = texts.length && !isUnloading ? [...readVisibleAlerts().values()] : [];
  const removeNumbers = (/** @type {string} */ text) => text.replace(/\d+/g, "0");
  // Nested alerts repeat a text, and so do a text that grows and a counter.
  const isRepeated = (/** @type {string} */ text) =>
    visibleTexts.some(
      (visible) => visible.includes(text) || removeNumbers(visible) === removeNumbers(text),
    ) || texts.some((other) => other !== text && other.includes(text));
  const vanishedTexts = texts.filter((text) => !isRepeated(text));
  const redactedTexts = vanishedTexts.slice(-MAX_ALERTS).map((text) => shownTexts.get(text));
  for (const text of vanishedTexts) shownTexts.delete(text);
  return redactedTexts;
}
