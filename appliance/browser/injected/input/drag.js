// Verifies that a drag had an effect.

import { hasClickListener } from "../dom/monitor_client.js";
import { listRoots, matchesSelector } from "../dom/tree.js";
import { armGuard } from "./event_guard.js";

let listenerController = new AbortController();
/** @type {Set<string>} */
const observedEffects = new Set();
const observer = new MutationObserver(() => observedEffects.add("change"));

/** @param {Element} source */
export function watchDrag(source) {
  listenerController.abort();
  listenerController = new AbortController();
  observedEffects.clear();
  // An element with its own mouse listener, or a canvas, may render the result without a DOM mutation.
  // Listeners on ancestors are ignored, because frameworks register one on the root.
  if (hasClickListener(source) || matchesSelector(source, "canvas, :has(canvas)"))
    observedEffects.add("change");
  for (const root of listRoots())
    observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
  /** @param {Event} event */
  const recordEvent = (event) => {
    const isRejected = event instanceof DragEvent && event.dataTransfer?.dropEffect === "none";
    observedEffects.add(event.type === "dragend" ? (isRejected ? "rejection" : "drop") : event.type);
  };
  for (const type of ["drop", "dragend", "input", "scroll"])
    addEventListener(type, recordEvent, { capture: true, signal: listenerController.signal });
  return {};
}

export function verifyDrag() {
  listenerController.abort();
  observer.disconnect();
  if (observedEffects.has("rejection") && !observedEffects.has("drop")) return { problem: "not-dropped" };
  return observedEffects.size ? {} : { problem: "not-dragged" };
}

/** @param {Element} source */
export function suppressClick(source) {
  armGuard(source, "click", () => false);
  return {};
}
