// Tracks timeouts, intervals, and animation frame and idle callbacks. It never changes when they run.

import { getTime, interceptProperty } from "./natives.js";
import { beginWork, enterCallback, finishWork, hasInputSince, isPageLoad } from "./work_tracker.js";

/** @typedef {import("./work_tracker.js").Work} Work */
/** @typedef {{ callback: Function, delayMs: number | null, work: Work, startTime: number, isRestarted?: boolean }} Timer */

const FRAME_MS = 16;
/** Chromium suspends these callbacks in a frame that is outside the viewport. */
const MAX_FRAME_WAIT_MS = 250;
/** An interval that is set this soon after an identical one was cleared continues it. */
const MAX_RESTART_GAP_MS = 20;
const getSource = Function.prototype.call.bind(Function.prototype.toString);

/** When each interval that had outlived a reply was cleared, by `getLoopKey`. @type {Map<string, number>} */
const clearTimesByLoop = new Map();
/** The timer whose callback is running. @type {Timer | null} */
let runningTimer = null;

/**
 * A loop that starts with the page is usually a clock or an animation, so it is not awaited.
 * @param {number | null} delayMs null for a frame or idle callback @param {boolean} isRepeating
 * @param {boolean} isRearmed a debounced function re-arms its timer for the remaining time
 */
function beginTimerWork(delayMs, isRepeating, isRearmed = false) {
  const maxWaitMs = isRepeating && isPageLoad() ? 0 : delayMs === null ? MAX_FRAME_WAIT_MS : Infinity;
  const work = beginWork("timer", maxWaitMs, delayMs ?? FRAME_MS, !isRearmed);
  work.isTransient = isRepeating || delayMs === null;
  return work;
}

/** @param {Function} callback @param {number | null} delayMs @returns {Timer} */
function beginOneShotTimer(callback, delayMs) {
  const previous = runningTimer?.callback === callback ? runningTimer : null;
  const isRearmed = previous !== null && previous.delayMs !== delayMs && hasInputSince(previous.startTime);
  const work = beginTimerWork(delayMs, previous?.delayMs === delayMs, isRearmed);
  return { callback, delayMs, work, startTime: getTime() };
}

/** @param {Function} callback @param {number | null} delayMs */
const getLoopKey = (callback, delayMs) => `${delayMs} ${getSource(callback)}`;

/** @param {Timer} timer an interval */
function recordClearedLoop({ callback, delayMs, work }) {
  if (!work.generation) return;
  for (const [key, time] of clearTimesByLoop)
    if (getTime() - time > MAX_RESTART_GAP_MS) clearTimesByLoop.delete(key);
  clearTimesByLoop.set(getLoopKey(callback, delayMs), getTime());
}

/** @param {number | null} delayMs @param {boolean | undefined} isRestarted */
function beginTickWork(delayMs, isRestarted) {
  const work = beginTimerWork(delayMs, true);
  if (isRestarted) work.awaitedUntil = 0;
  return work;
}

/**
 * A component may restart its interval whenever it renders. That loop was already running, so it is only reported.
 * @param {Function} callback @param {number | null} delayMs @returns {Timer}
 */
function beginInterval(callback, delayMs) {
  const clearTime = clearTimesByLoop.get(getLoopKey(callback, delayMs)) ?? -Infinity;
  const isRestarted = getTime() - clearTime <= MAX_RESTART_GAP_MS;
  return { callback, delayMs, work: beginTickWork(delayMs, isRestarted), startTime: getTime(), isRestarted };
}

/** @param {Timer} timer @param {unknown} self @param {unknown[]} args */
function runCallback(timer, self, args) {
  runningTimer = timer;
  try {
    return timer.callback.apply(self, args);
  } finally {
    runningTimer = null;
  }
}

/**
 * @param {string} scheduleMethod @param {string[]} cancelMethods
 * @param {(args: any[]) => number | null} getDelayMs
 */
function instrumentTimer(scheduleMethod, cancelMethods, getDelayMs, isInterval = false) {
  /** @type {Map<number, Timer>} */
  const timersByHandle = new Map();
  interceptProperty(window, scheduleMethod, (callNative, _, args) => {
    const [callback] = args;
    if (typeof callback !== "function") return callNative();
    const delayMs = getDelayMs(args);
    const timer = isInterval ? beginInterval(callback, delayMs) : beginOneShotTimer(callback, delayMs);
    args[0] = function (/** @type {unknown[]} */ ...callbackArgs) {
      enterCallback(timer.work);
      finishWork(timer.work);
      if (isInterval) timer.work = beginTickWork(delayMs, timer.isRestarted);
      else timersByHandle.delete(handle);
      return runCallback(timer, this, callbackArgs);
    };
    /** @type {number} */
    const handle = callNative();
    timersByHandle.set(handle, timer);
    return handle;
  });
  for (const cancelMethod of cancelMethods) {
    interceptProperty(window, cancelMethod, (callNative, _, [handle]) => {
      const timer = timersByHandle.get(Number(handle));
      if (timer && isInterval) recordClearedLoop(timer);
      finishWork(timer?.work);
      timersByHandle.delete(Number(handle));
      return callNative();
    });
  }
}

export function instrumentTimers() {
  const getDelayArgument = (/** @type {any[]} */ args) => Number(args[1]) || 0;
  instrumentTimer("setTimeout", ["clearTimeout", "clearInterval"], getDelayArgument);
  instrumentTimer("setInterval", ["clearTimeout", "clearInterval"], getDelayArgument, true);
  instrumentTimer("requestAnimationFrame", ["cancelAnimationFrame"], () => null);
  instrumentTimer("requestIdleCallback", ["cancelIdleCallback"], () => null);
}
