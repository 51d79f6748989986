// Sends clipboard reports to the gateway, through a CDP binding that exists only in the isolated world. A
// binding call is delivered even if the page then navigates or opens a dialog.

/**
 * @typedef {object} ClipboardContent
 * @property {Record<string, string>} texts by media type
 * @property {Record<string, string>} files in base64, by media type
 */
/** @typedef {"copied" | "empty" | "secret" | "too-large" | "paste-shortcut-cancelled"} Outcome */

/** Equals `MAX_CONTENT_LENGTH` in `runs/clipboard.py`. */
const MAX_CONTENT_LENGTH = 16 * 2 ** 20;
/** Bounds what a page that copies in a loop sends through the CDP pipe, which all runs share. */
const MAX_LENGTH_PER_ACTION = 2 * MAX_CONTENT_LENGTH;
const MIN_CHARGED_LENGTH = 2 ** 16;

let remainingLength = MAX_LENGTH_PER_ACTION;

export function resetReportQuota() {
  remainingLength = MAX_LENGTH_PER_ACTION;
}

/**
 * Returns whether `outcome` was sent.
 * @param {Outcome} outcome @param {ClipboardContent} [content] @param {boolean} [isReadable]
 */
export function sendReport(outcome, content, isReadable) {
  if (remainingLength < 0) return false;
  const { length } = JSON.stringify(content ?? {});
  remainingLength -= Math.min(Math.max(length, MIN_CHARGED_LENGTH), MAX_CONTENT_LENGTH);
  const isTooLarge = length > MAX_CONTENT_LENGTH || remainingLength < 0;
  const report = isTooLarge ? { outcome: "too-large" } : { outcome, content, isReadable };
  /** @type {any} */ (globalThis).fumehoodClipboard(JSON.stringify({ ...report, origin: self.origin }));
  return !isTooLarge;
}
