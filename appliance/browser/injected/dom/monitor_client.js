// Exchanges DOM events with the monitor, which runs in the page's main world.

const clickListenerTargets = new WeakSet();

/** @param {Event} event */
const recordListener = (event) => clickListenerTargets.add(event.composedPath()[0]);

/** @param {"start" | "extend" | "mark-reported" | "unmark-reported" | "suspend" | "resume" | "report-listeners" | "report-work" | "prepare-query"} command */
export function notifyMonitor(command) {
  performance.dispatchEvent(new Event(`fumehood:${command}`));
}

export function getPendingWork() {
  let response = "";
  /** @param {Event} event */
  const readResponse = (event) => {
    response = String(/** @type {CustomEvent} */ (event).detail);
  };
  performance.addEventListener("fumehood:work-report", readResponse);
  notifyMonitor("report-work");
  performance.removeEventListener("fumehood:work-report", readResponse);
  // The page can forge the response, so each value is reduced to a non-negative integer.
  const numbers = response.split(" ", 10).map((part) => Math.max(Number(part) | 0, 0));
  const [wrote, usedWorker, awaitedCount = 0, awaitedRequestCount = 0, nextTimerMs = 0] = numbers;
  const [request = 0, stream = 0, message = 0, task = 0, timer = 0] = numbers.slice(5);
  return {
    mayHaveWritten: wrote > 0,
    hasUsedWorker: usedWorker > 0,
    awaitedCount,
    awaitedRequestCount,
    nextTimerMs,
    counts: { request, stream, message, task, timer },
  };
}

/**
 * Returns whether the page listens for the end of a transition of `element`, or of its load if it is an image.
 * The monitor then tracks that load as a request.
 * @param {Element} element @param {"transition" | "image"} kind
 */
export function queryEndListener(element, kind) {
  notifyMonitor("prepare-query");
  const options = { detail: kind, cancelable: true, composed: true };
  return !element.dispatchEvent(new CustomEvent("fumehood:query-end-listener", options));
}

export function syncClickListeners() {
  addEventListener("fumehood:click-listener", recordListener, true);
  notifyMonitor("report-listeners");
}

/** @param {Element} element */
export const hasClickListener = (element) =>
  clickListenerTargets.has(element) || element.hasAttribute("onclick");
