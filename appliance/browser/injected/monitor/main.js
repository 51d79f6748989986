// The monitor runs in the page's main world before the page's scripts, because only there can it intercept
// timers, requests, listeners and closed shadow roots. The page can forge its reports, so policy never uses
// them: they affect only how long to wait, within a timeout, and which elements get refs.

import { instrumentClipboard } from "./clipboard.js";
import { instrumentDroppedFiles } from "./dropped_files.js";
import { hasEndListener, instrumentEndListeners } from "./end_listeners.js";
import { instrumentFilePickers } from "./file_pickers.js";
import { instrumentListeners, reportListeners } from "./listeners.js";
import { instrumentMessages } from "./messages.js";
import { addCaptureListener, dispatchNativeEvent, eventBus, getTime, interceptProperty } from "./natives.js";
import { instrumentRequests, trackImage } from "./requests.js";
import { instrumentShadowRoots } from "./shadow_roots.js";
import { instrumentTasks } from "./tasks.js";
import { instrumentTimers } from "./timers.js";
import { instrumentWebGl } from "./webgl.js";
import {
  formatWorkReport,
  markReported,
  resetDeadline,
  resumeRequests,
  startTracking,
  suspendRequests,
  unmarkReported,
} from "./work_tracker.js";

instrumentTimers();
instrumentRequests();
instrumentMessages();
instrumentTasks();
instrumentDroppedFiles();
instrumentFilePickers();
instrumentListeners();
instrumentEndListeners();
instrumentShadowRoots();
instrumentClipboard();
instrumentWebGl();
interceptProperty(globalThis.ServiceWorkerContainer?.prototype, "register", () =>
  Promise.reject(new DOMException("Service workers are not allowed.", "SecurityError")),
);
// A deferred fetch is sent when the page closes. The gateway finds this listener then, and waits for it.
interceptProperty(window, "fetchLater", (callNative) => {
  addCaptureListener(window, "fumehood:deferred-fetch", getTime);
  return callNative();
});

/** Cancels the isolated script's `event` if the page listens for the end of its target's work. @param {Event} event */
function answerListenerQuery(event) {
  const [path, kind] = [event.composedPath(), /** @type {CustomEvent} */ (event).detail];
  event.stopImmediatePropagation();
  if (!hasEndListener(path, kind)) return;
  event.preventDefault();
  if (kind === "image") trackImage(path[0]);
}

const NativeCustomEvent = CustomEvent;
// The listener is added for each query, because `document.open()` removes it.
addCaptureListener(eventBus, "fumehood:prepare-query", () =>
  addCaptureListener(window, "fumehood:query-end-listener", answerListenerQuery),
);
addCaptureListener(eventBus, "fumehood:start", startTracking);
addCaptureListener(eventBus, "fumehood:extend", resetDeadline);
addCaptureListener(eventBus, "fumehood:mark-reported", markReported);
addCaptureListener(eventBus, "fumehood:unmark-reported", unmarkReported);
addCaptureListener(eventBus, "fumehood:suspend", suspendRequests);
addCaptureListener(eventBus, "fumehood:resume", resumeRequests);
addCaptureListener(eventBus, "fumehood:report-listeners", reportListeners);
addCaptureListener(eventBus, "fumehood:report-work", () =>
  dispatchNativeEvent(
    eventBus,
    new NativeCustomEvent("fumehood:work-report", { detail: formatWorkReport() }),
  ),
);
