// Tracks exchanges with WebSockets, event sources and workers. Their messages do not identify what they respond
// to, so any message that arrives counts as the response.

import { addCaptureListener, interceptConstructor, interceptProperty } from "./natives.js";
import { beginStreamRead } from "./requests.js";
import {
  beginRequest,
  beginWork,
  enterCallback,
  finishWork,
  isBeforeDeadline,
  recordWorkerUse,
} from "./work_tracker.js";

/** @typedef {import("./work_tracker.js").Work} Work */

const RESPONSE_TIMEOUT_MS = 250;
/** A response may consist of several messages, with up to this long between them. */
const MESSAGE_GAP_MS = 50;
/** No message marks the end of a response, so the exchange is reported as pending for this long after each. */
const EXCHANGE_TIMEOUT_MS = 1000;
const nativeSetTimeout = setTimeout.bind(window);

/** What each socket, event source, worker or port is expected to deliver next. @type {WeakMap<object, Work>} */
const workByPeer = new WeakMap();

/** @param {object} peer @param {Work} work */
function replaceWork(peer, work) {
  finishWork(workByPeer.get(peer));
  workByPeer.set(peer, work);
}

/** @param {EventTarget} peer */
function expectResponse(peer) {
  // A message may have no response, so the next action does not inherit it.
  replaceWork(peer, Object.assign(beginWork("message", RESPONSE_TIMEOUT_MS), { isTransient: true }));
  addCaptureListener(peer, "message", onResponse);
  for (const type of ["close", "error"]) addCaptureListener(peer, type, onPeerEnded);
}

/** @param {Event} event */
function onPeerEnded(event) {
  finishWork(workByPeer.get(/** @type {EventTarget} */ (event.target)));
}

/** @param {Event} event */
function onResponse(event) {
  const peer = /** @type {EventTarget} */ (event.target);
  const work = workByPeer.get(peer);
  if (!work || !enterCallback(work)) return;
  const isAwaited = work.kind === "message" || isBeforeDeadline();
  const gapWork = Object.assign(beginWork("stream", isAwaited ? MESSAGE_GAP_MS : 0), { isTransient: true });
  replaceWork(peer, gapWork);
  nativeSetTimeout(() => finishWork(gapWork), EXCHANGE_TIMEOUT_MS);
}

function instrumentWebSockets() {
  interceptConstructor("WebSocket", (socket) => {
    const { work, onResponse: onOpen } = beginRequest(socket.url, true);
    for (const type of ["open", "close"]) {
      addCaptureListener(socket, type, () => {
        onOpen();
        finishWork(work);
      });
    }
  });
  interceptProperty(WebSocket.prototype, "send", (callNative, socket) => {
    expectResponse(socket);
    return callNative();
  });
}

function instrumentEventSources() {
  interceptConstructor("EventSource", (source) => {
    replaceWork(source, beginStreamRead());
    addCaptureListener(source, "error", onPeerEnded);
    addCaptureListener(source, "message", () => {
      enterCallback(/** @type {Work} */ (workByPeer.get(source)));
      replaceWork(source, beginStreamRead());
    });
  });
  interceptProperty(EventSource.prototype, "close", (callNative, source) => {
    finishWork(workByPeer.get(source));
    return callNative();
  });
}

function instrumentWorkers() {
  /** The ports whose other end is in a worker. Frameworks use other ports to schedule their own tasks. */
  const workerPorts = new WeakSet();
  /** @type {WeakMap<object, MessagePort>} */
  const otherEndByPort = new WeakMap();
  /** @param {EventTarget} peer */
  const useWorker = (peer) => {
    recordWorkerUse();
    expectResponse(peer);
  };
  let hasWorker = false;
  interceptConstructor("Worker", (worker) => {
    hasWorker = true;
    useWorker(worker);
  });
  interceptConstructor("SharedWorker", ({ port }) => {
    hasWorker = true;
    workerPorts.add(port);
    useWorker(port);
  });
  interceptConstructor("MessageChannel", ({ port1, port2 }) =>
    otherEndByPort.set(port1, port2).set(port2, port1),
  );
  interceptProperty(Worker.prototype, "postMessage", (callNative, worker, [, options]) => {
    const transferred = options?.transfer ?? options;
    for (const item of Array.isArray(transferred) ? transferred : [])
      if (otherEndByPort.has(item)) workerPorts.add(/** @type {MessagePort} */ (otherEndByPort.get(item)));
    useWorker(worker);
    return callNative();
  });
  interceptProperty(Worker.prototype, "terminate", (callNative, worker) => {
    finishWork(workByPeer.get(worker));
    return callNative();
  });
  interceptProperty(MessagePort.prototype, "postMessage", (callNative, port) => {
    if (workerPorts.has(port)) useWorker(port);
    return callNative();
  });
  interceptProperty(BroadcastChannel.prototype, "postMessage", (callNative, channel) => {
    if (hasWorker) useWorker(channel);
    return callNative();
  });
}

export function instrumentMessages() {
  instrumentWebSockets();
  instrumentEventSources();
  instrumentWorkers();
}
