// Tracks the requests of fetch, XMLHttpRequest and scripted images, and the reading of their bodies.

import { addCaptureListener, interceptProperty } from "./natives.js";
import { trackPromise } from "./tasks.js";
import { beginRequest, beginWork, finishWork, getWindowMs, isPageLoad } from "./work_tracker.js";

/** A stream may stay open indefinitely, so only a short gap in its data is awaited. */
export const beginStreamRead = () => beginWork("stream", 2 * getWindowMs());

/** @param {unknown} method @param {unknown} url @param {unknown} body */
const trackRequest = (method, url, body) =>
  beginRequest(
    `${method} ${url} ${typeof body === "string" ? body : ""}`,
    !/^(GET|HEAD|OPTIONS)$/i.test(String(method)),
  );

function instrumentFetch() {
  interceptProperty(window, "fetch", (callNative, _, [input, init]) => {
    const { work, onResponse } = trackRequest(
      init?.method ?? input?.method ?? "GET",
      input?.url ?? input,
      init?.body,
    );
    return trackPromise(callNative(), work, onResponse);
  });
  for (const bodyMethod of ["json", "text", "blob", "arrayBuffer", "bytes", "formData"]) {
    interceptProperty(Response.prototype, bodyMethod, (callNative) =>
      trackPromise(callNative(), beginWork("request")),
    );
  }
}

function instrumentStreams() {
  /** @type {import("./natives.js").Interceptor} */
  const interceptRead = (callNative) => trackPromise(callNative(), beginStreamRead());
  interceptProperty(ReadableStreamDefaultReader.prototype, "read", interceptRead);
  interceptProperty(ReadableStreamBYOBReader.prototype, "read", interceptRead);
  interceptProperty(ReadableStream.prototype, "pipeTo", interceptRead);
  const iterator = /** @type {any} */ (new ReadableStream()).values();
  interceptProperty(Object.getPrototypeOf(iterator), "next", interceptRead);
}

function instrumentXhr() {
  /** @type {WeakMap<XMLHttpRequest, { args: any[], request?: ReturnType<typeof trackRequest> }>} */
  const stateByXhr = new WeakMap();
  interceptProperty(XMLHttpRequest.prototype, "open", (callNative, xhr, args) => {
    if (!stateByXhr.has(xhr)) {
      addCaptureListener(
        xhr,
        "readystatechange",
        () => xhr.readyState === 4 && stateByXhr.get(xhr)?.request?.onResponse(),
      );
      // A `load` handler may have reused the object for another request.
      addCaptureListener(
        xhr,
        "loadend",
        () => xhr.readyState !== 1 && finishWork(stateByXhr.get(xhr)?.request?.work),
      );
    }
    finishWork(stateByXhr.get(xhr)?.request?.work);
    stateByXhr.set(xhr, { args });
    return callNative();
  });
  interceptProperty(XMLHttpRequest.prototype, "send", (callNative, xhr, [body]) => {
    const state = stateByXhr.get(xhr);
    if (!state || state.request) return callNative();
    state.request = trackRequest(state.args[0], state.args[1], body);
    return callNative();
  });
}

/** @type {WeakMap<object, import("./work_tracker.js").Work>} */
const workByImage = new WeakMap();

/** @param {Event} event */
function finishImageLoad({ target }) {
  finishWork(workByImage.get(/** @type {EventTarget} */ (target)));
  workByImage.delete(/** @type {EventTarget} */ (target));
}

/** @param {EventTarget} image */
export function trackImage(image) {
  if (workByImage.has(image)) return;
  workByImage.set(image, Object.assign(beginWork("request", getWindowMs()), { isTransient: true }));
  for (const type of ["load", "error"]) addCaptureListener(image, type, finishImageLoad);
}

/** A lazy image may never load, and a new page awaits its own images. @param {HTMLImageElement} image */
export function trackIfLoading(image) {
  if (!isPageLoad() && !image.complete && image.loading !== "lazy") trackImage(image);
}

/** A script may act on the load of an image. The isolated script finds only those in the document. */
function instrumentImages() {
  /** @type {import("./natives.js").Interceptor} */
  const interceptSource = (callNative, image) => {
    callNative();
    finishWork(workByImage.get(image));
    workByImage.delete(image);
    trackIfLoading(image);
  };
  interceptProperty(HTMLImageElement.prototype, "src", interceptSource, "set");
  // An own copy of the method leaves the calls on all other elements unintercepted.
  const descriptor = Object.getOwnPropertyDescriptor(Element.prototype, "setAttribute");
  Object.defineProperty(HTMLImageElement.prototype, "setAttribute", { ...descriptor });
  interceptProperty(HTMLImageElement.prototype, "setAttribute", (_, image, args) => {
    const setAttribute = () => Reflect.apply(Element.prototype.setAttribute, image, args);
    return args[0] === "src" && !image.isConnected
      ? interceptSource(setAttribute, image, args)
      : setAttribute();
  });
}

export function instrumentRequests() {
  instrumentImages();
  instrumentFetch();
  instrumentStreams();
  instrumentXhr();
}
