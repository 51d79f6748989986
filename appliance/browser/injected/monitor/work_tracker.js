// Separates the work that an action started from the page's background work. Work belongs to the action unless
// it starts in a callback of background work, so an existing clock or polling loop never delays a reply. The
// page load counts as the first action. All of an action's work is reported, and only some of it is awaited.

import { addCaptureListener, dispatchNativeEvent, eventBus, getTime, NativeEvent } from "./natives.js";

const LOAD_WINDOW_MS = 270;
const INPUT_WINDOW_MS = 550;
const MAX_RENEWALS = 8;
/** A longer chain of work is a loop, and becomes background work. */
const MAX_GENERATION = 8;
/** Work that is due this long after an action, or is this old, is not attributed to it. */
const MAX_AGE_MS = 60_000;

/** @typedef {"request" | "stream" | "message" | "task" | "timer"} WorkKind */
/**
 * @typedef {object} Work
 * @property {WorkKind} kind
 * @property {number} dueTime for a timer; otherwise its start time
 * @property {number} awaitedUntil
 * @property {number} generation 0 for an action's own work, 1 once a reply has listed it as pending, and one
 * more for each step that follows from that. Only generation 0 is awaited.
 * @property {boolean} isInherited it originates from an earlier action
 * @property {boolean} [isTransient] the next action does not inherit it
 * @property {boolean} [isSuspended] it may be pending approval
 */

/** In the order of the report's counts. @type {WorkKind[]} */
const WORK_KINDS = ["request", "stream", "message", "task", "timer"];
/** @type {Set<Work>} */
const actionWork = new Set();
/** The method, URL and body of each request that has had a response since the last write. @type {Set<string>} */
const respondedRequestKeys = new Set();
/** The generation of the work whose callback is running: Infinity for background work. */
let currentGeneration = 0;
let isCurrentInherited = false;
let mayHaveWritten = false;
let hasUsedWorker = false;
let renewalCount = 0;
let lastInputTime = 0;
let windowMs = LOAD_WINDOW_MS;
/** A timer that is due after this time is not awaited. */
let deadline = getTime() + windowMs;

export const isPageLoad = () => windowMs === LOAD_WINDOW_MS;
export const hasInputSince = (/** @type {number} */ time) => lastInputTime > time;
export const getWindowMs = () => windowMs;
export const isBeforeDeadline = () => getTime() < deadline;
const isTracking = () => getTime() < deadline + MAX_AGE_MS;

const { scheduler } = /** @type {any} */ (globalThis);
const postTask = scheduler.postTask.bind(scheduler);

export function resetDeadline() {
  currentGeneration = 0;
  deadline = getTime() + windowMs;
}

/**
 * Keeps the unfinished work that earlier replies listed, because this action may depend on it: a debounced
 * function that already has a timer does not start another.
 */
export function startTracking() {
  const followsPageLoad = isPageLoad();
  windowMs = INPUT_WINDOW_MS;
  resetDeadline();
  for (const work of actionWork) {
    const isRecent = work.dueTime > getTime() - MAX_AGE_MS;
    const isKept =
      work.generation && isRecent && !work.isTransient && (!followsPageLoad || work.kind === "request");
    if (!isKept && !work.isSuspended) actionWork.delete(work);
    if (followsPageLoad) work.generation = MAX_GENERATION;
    work.isInherited = true;
  }
  respondedRequestKeys.clear();
  mayHaveWritten = hasUsedWorker = false;
  renewalCount = 0;
  for (const type of ["pointerdown", "pointerup", "keydown", "beforeinput"])
    addCaptureListener(window, type, onInput);
}

function onInput() {
  lastInputTime = getTime();
  resetDeadline();
}

export function markReported() {
  for (const work of actionWork) work.generation ||= 1;
}

/** The gateway may wait several times for one action, and only the last report reaches the reply. */
export function unmarkReported() {
  for (const work of actionWork) if (!work.isInherited) work.generation = 0;
}

export function suspendRequests() {
  for (const work of actionWork) work.isSuspended ||= work.kind === "request";
}

/** Work that follows the response to an approved request belongs to the action that waits for it. */
export function resumeRequests() {
  resetDeadline();
  for (const work of actionWork)
    if (work.isSuspended)
      Object.assign(work, { isSuspended: false, isInherited: false, generation: 0, awaitedUntil: Infinity });
}

/**
 * Registers work that is awaited for up to `maxWaitMs`.
 * @param {WorkKind} kind @returns {Work}
 */
export function beginWork(kind, maxWaitMs = Infinity, delayMs = 0, isNewStep = true) {
  const generation = currentGeneration && currentGeneration + Number(isNewStep);
  const isInherited = generation > 0 && isCurrentInherited;
  const work = {
    kind,
    generation,
    isInherited,
    dueTime: getTime() + delayMs,
    awaitedUntil: getTime() + maxWaitMs,
  };
  if (generation > MAX_GENERATION || !isTracking() || delayMs > MAX_AGE_MS) return work;
  if (document.readyState === "loading" && !generation) resetDeadline();
  if (kind === "timer" && work.dueTime > deadline) work.awaitedUntil = 0;
  actionWork.add(work);
  return work;
}

/**
 * A request that repeats an earlier one with no write between them may be polling, as may a long chain of
 * requests. Such a request is awaited only until `deadline`, and does not extend it.
 * @param {string} key @param {boolean} isWrite
 */
export function beginRequest(key, isWrite) {
  const mayBePolling = respondedRequestKeys.has(key) || renewalCount >= MAX_RENEWALS;
  const work = beginWork("request", mayBePolling ? deadline - getTime() : Infinity);
  mayHaveWritten ||= isWrite && !work.generation;
  const onResponse = () => {
    if (!enterCallback(work) || work.generation || mayBePolling) return;
    if (isWrite) respondedRequestKeys.clear();
    respondedRequestKeys.add(key);
    renewalCount++;
    resetDeadline();
  };
  return { work, onResponse };
}

/** The monitor does not run in workers, so a worker that the action uses may send any request. */
export function recordWorkerUse() {
  hasUsedWorker ||= !currentGeneration;
}

/**
 * Called when a callback of `work` starts. Returns whether `work` belongs to the action.
 * @param {Work} work
 */
export function enterCallback(work) {
  const isActionWork = actionWork.has(work);
  const generation = isActionWork ? work.generation : isTracking() ? Infinity : 0;
  // This priority resets the generation before any task that the page has already queued.
  if (generation && !currentGeneration) postTask(resetGeneration, { priority: "user-blocking" });
  currentGeneration = generation;
  isCurrentInherited = work.isInherited;
  return isActionWork;
}

function resetGeneration() {
  currentGeneration = 0;
}

/** @param {Work | undefined} work */
export function finishWork(work) {
  if (work && actionWork.delete(work) && !actionWork.size)
    dispatchNativeEvent(eventBus, new NativeEvent("fumehood:idle"));
}

/** Returns the numbers that `getPendingWork` parses. */
export function formatWorkReport() {
  const now = getTime();
  const unfinished = [...actionWork].filter((work) => !work.isSuspended);
  const awaited = unfinished.filter((work) => !work.generation && work.awaitedUntil > now);
  const countKind = (/** @type {Work[]} */ items, /** @type {WorkKind} */ kind) =>
    items.filter((work) => work.kind === kind).length;
  const nextTimerMs = unfinished.reduce(
    (earliest, work) => (work.kind === "timer" ? Math.min(earliest, work.dueTime - now) : earliest),
    MAX_AGE_MS,
  );
  return [
    Number(mayHaveWritten),
    Number(hasUsedWorker),
    awaited.length,
    countKind(awaited, "request"),
    nextTimerMs,
    ...WORK_KINDS.map((kind) => countKind(unfinished, kind)),
  ].join(" ");
}
