// Determines whether the page listens for the end of a transition or of an image's load. Neither changes what a
// snapshot reads by itself, so each matters only if a handler runs. Removals of listeners are not recorded.

import { interceptProperty } from "./natives.js";

/** The event types that end each kind of work. */
const END_EVENT_TYPES = {
  transition: ["transitionend", "webkitTransitionEnd"],
  image: ["load", "error"],
};
/** Only a framework's dispatcher, which registers for every event type, listens for all of these on one target. */
const DISPATCHER_EVENT_TYPES = ["animationiteration", "lostpointercapture"];
const COUNTED_TYPES = new Set([...Object.values(END_EVENT_TYPES).flat(), ...DISPATCHER_EVENT_TYPES]);

/** @type {WeakMap<object, Map<string, number>>} */
const listenerCountsByTarget = new WeakMap();

/** @param {object} target @param {string} type */
const getListenerCount = (target, type) => listenerCountsByTarget.get(target)?.get(type) ?? 0;

/** @param {unknown} target @param {string} type */
export function recordEndListener(target, type) {
  if (type === "finish" && target instanceof Animation) recordAnimationListener(target);
  if (!COUNTED_TYPES.has(type) || typeof target !== "object" || !target) return;
  const counts = listenerCountsByTarget.get(target) ?? new Map();
  listenerCountsByTarget.set(target, counts.set(type, getListenerCount(target, type) + 1));
}

/** @param {Animation} animation */
const recordAnimationListener = (animation) =>
  recordEndListener(/** @type {KeyframeEffect | null} */ (animation.effect)?.target, "transitionend");

/** @param {object} target */
const getDispatcherCount = (target) =>
  Math.min(...DISPATCHER_EVENT_TYPES.map((type) => getListenerCount(target, type)));

/** @param {object} owner @returns {[string, unknown][]} without calling a getter */
const listDataProperties = (owner) =>
  Object.entries(Object.getOwnPropertyDescriptors(owner)).map(([name, { value }]) => [name, value]);

/** A dispatcher finds an element's handlers in an object that it stores on the element. @param {object} target @param {string} type */
function hasStoredHandler(target, type) {
  const isHandler = (/** @type {[string, unknown]} */ [name, value]) =>
    typeof value === "function" && name.toLowerCase().includes(type.toLowerCase());
  return (
    target instanceof Element &&
    listDataProperties(target).some(
      ([, value]) => typeof value === "object" && value && listDataProperties(value).some(isHandler),
    )
  );
}

/** @param {EventTarget[]} path the event path of the element @param {keyof typeof END_EVENT_TYPES} kind */
export function hasEndListener(path, kind) {
  const hasDispatcher = path.some(getDispatcherCount);
  return END_EVENT_TYPES[kind].some((type) =>
    path.some((target, index) => {
      // An image's events do not bubble, so they reach no handler property of an ancestor.
      const isReached = kind === "transition" || index === 0;
      // The window's `load` and `error` listeners are for the page itself.
      if (!isReached && target === window) return false;
      if (getListenerCount(target, type) > getDispatcherCount(target)) return true;
      if (!isReached) return false;
      return (
        Reflect.get(target, `on${type.toLowerCase()}`) || (hasDispatcher && hasStoredHandler(target, type))
      );
    }),
  );
}

export function instrumentEndListeners() {
  /** @type {import("./natives.js").Interceptor} */
  const interceptAccess = (callNative, animation) => {
    const result = callNative();
    recordAnimationListener(animation);
    return result;
  };
  interceptProperty(Animation.prototype, "finished", interceptAccess, "get");
  interceptProperty(Animation.prototype, "onfinish", interceptAccess, "set");
  interceptProperty(HTMLImageElement.prototype, "decode", (callNative, image) => {
    recordEndListener(image, "load");
    return callNative();
  });
}
