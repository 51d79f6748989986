// Logs a warning when a script requests a WebGL context. `webgl.py` converts the warning into a note.

import { addCaptureListener, eventBus, interceptProperty } from "./natives.js";

const WARNING = "Fumehood: WebGL is off";

export function instrumentWebGl() {
  // A console of its own is not subject to the quotas of `console_throttle.js`.
  const { warn } = /** @type {any} */ (console).context();
  let hasWarned = false;
  addCaptureListener(eventBus, "fumehood:start", () => {
    hasWarned = false;
  });
  for (const canvasClass of [globalThis.HTMLCanvasElement, globalThis.OffscreenCanvas]) {
    interceptProperty(canvasClass?.prototype, "getContext", (callNative, _, [contextType]) => {
      const context = callNative();
      if (!context && !hasWarned && /^(experimental-)?webgl2?$/.test(contextType)) {
        hasWarned = true;
        warn(WARNING);
      }
      return context;
    });
  }
}
