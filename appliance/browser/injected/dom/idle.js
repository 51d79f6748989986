// Waits for the work that an action started, and reports the part of it that is unfinished.

import { hasShownAlerts, resumeWatchingAlerts, takeVanishedAlerts, watchAlerts } from "./alerts.js";
import { isAwaitedAnimation, listRunningAnimations } from "./animations.js";
import { watchDecorations } from "./decorations.js";
import { isPageEmpty } from "./emptiness.js";
import { ignoreLoadingImages, trackLoadingImages } from "./loading_images.js";
import { getPendingWork, notifyMonitor } from "./monitor_client.js";

const POLL_INTERVAL_MS = 4;
const EMPTY_PAGE_POLL_INTERVAL_MS = 20;
const BUSY_PAGE_TIMEOUT_MS = 100;
const MAX_ANIMATION_PASSES = 3;
const MAX_DOWNLOADS = 20;

/** @typedef {{ parseMs?: number, loadMs?: number, workMs?: number, emptyMs?: number }} Timeouts */

/** URLs of clicked download links, which start no request that the monitor sees. @type {string[]} */
let downloads = [];
/** The number of tracked requests that are pending approval. */
let pendingApprovalCount = 0;
let actionSerial = 0;
let actionStartTime = 0;
let isUnloading = false;
/** @type {(value?: unknown) => void} */
let wakeWaiter = () => {};

/** @type {any} */ (globalThis).navigation.addEventListener("navigate", (/** @type {any} */ event) => {
  if (event.downloadRequest === null) isUnloading = !event.destination.sameDocument;
  else if (downloads.length < MAX_DOWNLOADS) downloads.push(event.destination.url.slice(0, 8000));
  wakeWaiter();
});
/** @type {any} */ (globalThis).navigation.addEventListener("currententrychange", () => {
  isUnloading = false;
});
document.addEventListener("readystatechange", () => wakeWaiter());
performance.addEventListener("fumehood:idle", () => wakeWaiter());

/** @param {number} count */
export function expectPendingApprovals(count) {
  pendingApprovalCount = Math.max(pendingApprovalCount, count);
}

/** Called before an approved request is forwarded. */
export const resumeTracking = () => notifyMonitor("resume");

export function startTracking() {
  actionSerial++;
  actionStartTime = performance.now();
  pendingApprovalCount = 0;
  isUnloading = false;
  downloads = [];
  watchAlerts(false);
  watchDecorations();
  ignoreLoadingImages();
  notifyMonitor("start");
}

const { scheduler } = /** @type {any} */ (globalThis);
const postTask = scheduler.postTask.bind(scheduler);
/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Resolves on a ready state change, a navigation, the monitor's idle event, or after `timeoutMs`. */
const waitForProgress = (timeoutMs = POLL_INTERVAL_MS) =>
  new Promise((resolve) => {
    wakeWaiter = resolve;
    setTimeout(resolve, timeoutMs);
  });

/** Resolves when the page has run every task that it has queued, such as a framework's rendering. */
const drainTaskQueue = () =>
  Promise.race([postTask(() => {}, { priority: "background" }), sleep(BUSY_PAGE_TIMEOUT_MS)]);

export const waitForAnimationFrame = () =>
  Promise.race([new Promise(requestAnimationFrame), sleep(BUSY_PAGE_TIMEOUT_MS)]);

/** Returns a function that tells whether less than `ms` has passed. @param {number} ms */
function startDeadline(ms) {
  const deadline = performance.now() + ms;
  return () => performance.now() < deadline;
}

function hasAwaitedWork() {
  const { awaitedCount, awaitedRequestCount } = getPendingWork();
  return awaitedCount > Math.min(awaitedRequestCount, pendingApprovalCount);
}

/** An application that starts late is empty until then. @param {number} timeoutMs */
async function waitForContent(timeoutMs) {
  const deadline = performance.now() + timeoutMs;
  while (performance.now() < deadline && !pendingApprovalCount && isPageEmpty()) {
    await drainTaskQueue();
    const { counts, nextTimerMs } = getPendingWork();
    const { timer, ...otherCounts } = counts;
    const hasDueTimer = timer && performance.now() + nextTimerMs < deadline;
    if (!hasDueTimer && !Object.values(otherCounts).some(Boolean) && document.readyState === "complete")
      break;
    notifyMonitor("extend");
    await waitForProgress(EMPTY_PAGE_POLL_INTERVAL_MS);
  }
}

/** Returns the animations that are still running, or null if they are unknown. @param {number} timeoutMs */
async function waitForWork(timeoutMs) {
  const hasTimeLeft = startDeadline(timeoutMs);
  /** @type {Animation[]} */
  let animations = [];
  for (let animationPassCount = 0; ;) {
    await drainTaskQueue();
    // The report must be sent before the document is replaced, or its alerts would be lost.
    if (!hasTimeLeft() || (isUnloading && hasShownAlerts())) return null;
    if (hasAwaitedWork() || animations.some((animation) => animation.playState === "running")) {
      await waitForProgress();
      continue;
    }
    // The events for the end of an animation are dispatched in the next frame.
    if (animations.length) {
      animations = [];
      await waitForAnimationFrame();
      continue;
    }
    if (trackLoadingImages()) continue;
    const running = listRunningAnimations(actionStartTime);
    animations = running.filter(isAwaitedAnimation);
    if (!animations.length || animationPassCount++ === MAX_ANIMATION_PASSES) return running;
  }
}

/**
 * @param {Timeouts} timeouts for parsing the document, for loading its images and frames, for the action's
 * work, and for the first content of an empty page
 * @param {boolean} waitsForFrame scroll events and observers fire only in the next animation frame
 * @param {number} approvalCount
 */
export async function waitUntilIdle(timeouts, waitsForFrame, approvalCount) {
  const { parseMs = 0, loadMs = 0, workMs = 0, emptyMs = 0 } = timeouts;
  expectPendingApprovals(approvalCount);
  if (workMs) notifyMonitor("unmark-reported");
  if (parseMs) watchAlerts(true);
  else resumeWatchingAlerts();
  for (const hasTimeLeft = startDeadline(parseMs); document.readyState === "loading" && hasTimeLeft();)
    await waitForProgress();
  for (const hasTimeLeft = startDeadline(loadMs); document.readyState !== "complete" && hasTimeLeft();)
    await waitForProgress();
  await waitForContent(emptyMs);
  if (waitsForFrame) await waitForAnimationFrame();
  const report = buildReport(await waitForWork(workMs));
  return { ...report, isEmpty: emptyMs > 0 && isPageEmpty() };
}

/** As `waitUntilIdle`, but returns null instead of waiting. */
export async function finishIfIdle() {
  const initialSerial = actionSerial;
  await drainTaskQueue();
  // A navigation that is pending approval can delay this call until the next action has started.
  if (initialSerial !== actionSerial || pendingApprovalCount || hasAwaitedWork()) return null;
  if (trackLoadingImages()) return null;
  const animations = listRunningAnimations(actionStartTime);
  return animations.some(isAwaitedAnimation) ? null : buildReport(animations);
}

/** @param {Animation[] | null} animations */
function buildReport(animations) {
  if (!animations) trackLoadingImages();
  const { counts, nextTimerMs, mayHaveWritten, hasUsedWorker } = getPendingWork();
  counts.request = Math.max(counts.request - pendingApprovalCount, 0);
  notifyMonitor("mark-reported");
  if (pendingApprovalCount) notifyMonitor("suspend");
  pendingApprovalCount = 0;
  const alerts = takeVanishedAlerts(isUnloading);
  isUnloading = false;
  return {
    counts: { ...counts, animation: (animations ?? listRunningAnimations(actionStartTime)).length },
    isLoading: document.readyState !== "complete",
    nextTimerMs,
    mayHaveWritten,
    hasUsedWorker,
    downloads,
    alerts,
  };
}
