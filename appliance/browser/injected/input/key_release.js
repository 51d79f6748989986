// Inserted text has no key events, and some pages read a field only on `keyup`, as a live filter does.

const { scheduler } = /** @type {any} */ (globalThis);

let controller = new AbortController();

export const cancelKeyRelease = () => controller.abort();

/** Dispatches one `keyup` with no key after the next `input` event, as an on-screen keyboard does. @param {Element} field */
export function scheduleKeyRelease(field) {
  cancelKeyRelease();
  controller = new AbortController();
  const options = { key: "Unidentified", bubbles: true, cancelable: true, composed: true, view: window };
  const dispatchKeyUp = () => field.dispatchEvent(new KeyboardEvent("keyup", options));
  field.addEventListener("input", () => scheduler.postTask(dispatchKeyUp, { priority: "user-blocking" }), {
    once: true,
    capture: true,
    signal: controller.signal,
  });
}
