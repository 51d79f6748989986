// Tracks the browser's asynchronous operations that use no network: storage, files and cryptography.

import { addCaptureListener, interceptProperty } from "./natives.js";
import { beginWork, enterCallback, finishWork } from "./work_tracker.js";

/** @typedef {import("./work_tracker.js").Work} Work */

const { then } = Promise.prototype;
/** The methods that return a promise, by interface. */
const PROMISE_METHODS = {
  Blob: "text arrayBuffer bytes",
  Cache: "match matchAll keys put delete",
  CacheStorage: "open match has keys delete",
  FileSystemDirectoryHandle: "getDirectoryHandle getFileHandle",
  FileSystemFileHandle: "getFile",
  SubtleCrypto: "digest encrypt decrypt sign verify generateKey importKey exportKey deriveKey deriveBits",
};

/**
 * Returns a promise that settles as `promise` does, after it has finished `work`.
 * @param {Promise<any>} promise @param {Work} work @param {() => unknown} onSettled
 */
export function trackPromise(promise, work, onSettled = () => enterCallback(work)) {
  const finish = () => {
    onSettled();
    finishWork(work);
  };
  return then.call(
    promise,
    (value) => {
      finish();
      return value;
    },
    (error) => {
      finish();
      throw error;
    },
  );
}

/** @param {EventTarget} target @param {string[]} endEventTypes */
function trackUntilEvent(target, endEventTypes) {
  const work = beginWork("task");
  for (const type of endEventTypes) addCaptureListener(target, type, () => finishWork(work));
}

export function instrumentTasks() {
  for (const [interfaceName, methods] of Object.entries(PROMISE_METHODS)) {
    const prototype = /** @type {any} */ (globalThis)[interfaceName]?.prototype;
    for (const method of methods.split(" "))
      interceptProperty(prototype, method, (callNative) => trackPromise(callNative(), beginWork("task")));
  }
  interceptProperty(
    /** @type {any} */ (globalThis).Scheduler.prototype,
    "postTask",
    (callNative, _, [, options]) =>
      trackPromise(callNative(), beginWork("timer", Infinity, Number(options?.delay) || 0)),
  );
  /** @type {[object, string[], string[]][]} */
  const eventMethods = [
    [IDBFactory.prototype, ["open"], ["success", "error"]],
    [IDBDatabase.prototype, ["transaction"], ["complete", "abort"]],
    [FileReader.prototype, ["readAsText", "readAsDataURL", "readAsArrayBuffer"], ["loadend"]],
  ];
  for (const [prototype, methods, endEventTypes] of eventMethods) {
    for (const method of methods) {
      interceptProperty(prototype, method, (callNative, self) => {
        const result = callNative();
        trackUntilEvent(result ?? self, endEventTypes);
        return result;
      });
    }
  }
}
