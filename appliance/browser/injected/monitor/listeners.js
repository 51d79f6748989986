// Records the elements that have click listeners, which the DOM does not expose.

import { recordEndListener } from "./end_listeners.js";
import { dispatchNativeEvent, interceptProperty, NativeEvent } from "./natives.js";
import { trackIfLoading } from "./requests.js";

const CLICK_EVENT_TYPES = new Set([
  "click",
  "dblclick",
  "mousedown",
  "mouseup",
  "pointerdown",
  "pointerup",
  "contextmenu",
]);
const recordedTargets = new WeakSet();
/** @type {WeakRef<Element>[]} */
let unreportedTargets = [];

/** @param {unknown} target */
function recordTarget(target) {
  if (!(target instanceof Element) || recordedTargets.has(target)) return;
  recordedTargets.add(target);
  unreportedTargets.push(new WeakRef(target));
}

export function instrumentListeners() {
  interceptProperty(EventTarget.prototype, "addEventListener", (callNative, target, [type]) => {
    if (CLICK_EVENT_TYPES.has(type)) recordTarget(target);
    else recordEndListener(target ?? window, type);
    if (type === "load" && target instanceof HTMLImageElement && !target.isConnected) trackIfLoading(target);
    return callNative();
  });
  /** @type {import("./natives.js").Interceptor} */
  const interceptSetter = (callNative, target, [handler]) => {
    if (handler) recordTarget(target);
    return callNative();
  };
  for (const type of CLICK_EVENT_TYPES) {
    for (const elementClass of [HTMLElement, SVGElement])
      interceptProperty(elementClass.prototype, `on${type}`, interceptSetter, "set");
  }
}

export function reportListeners() {
  unreportedTargets = unreportedTargets.filter((reference) => {
    const element = reference.deref();
    if (element?.isConnected)
      dispatchNativeEvent(element, new NativeEvent("fumehood:click-listener", { composed: true }));
    return element && !element.isConnected;
  });
}
