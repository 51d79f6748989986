// Finds the animations that an action started. They are never shortened, since a page can act on their end.

import { listIndexedRoots } from "./alert_index.js";
import { isInDecoration } from "./decorations.js";
import { queryEndListener } from "./monitor_client.js";

const MAX_AWAITED_MS = 1000;
/** An animation's start time is that of its first frame, which can precede the input. */
const FRAME_MS = 20;
const PAINT_ONLY_PROPERTY = /color|shadow|background|outline|border|fill|stroke|decoration/i;

/** @param {Animation} animation */
const getDurationMs = (animation) => Number(animation.effect?.getComputedTiming().endTime);

/** @param {Animation} animation */
const getTarget = (animation) =>
  /** @type {Element} */ (/** @type {KeyframeEffect} */ (animation.effect).target);

/** The other running animations are reported as pending. @param {Animation} animation */
export const isAwaitedAnimation = (animation) =>
  getDurationMs(animation) <= MAX_AWAITED_MS && !isInDecoration(getTarget(animation));

/** @param {Animation} animation */
const isUnobservedRepaint = (animation) =>
  animation instanceof CSSTransition &&
  PAINT_ONLY_PROPERTY.test(animation.transitionProperty) &&
  !queryEndListener(getTarget(animation), "transition");

/**
 * Returns the finite animations that have started since `startTime` and can change what the page shows.
 * @param {number} startTime
 */
export const listRunningAnimations = (startTime) =>
  listIndexedRoots()
    .flatMap((root) => root.getAnimations())
    .filter((animation) => {
      const { playState, playbackRate, timeline } = animation;
      if (playState !== "running" || !playbackRate || timeline !== document.timeline) return false;
      const isRecent = Number(animation.startTime ?? Infinity) >= startTime - FRAME_MS;
      return isRecent && Number.isFinite(getDurationMs(animation)) && !isUnobservedRepaint(animation);
    });
