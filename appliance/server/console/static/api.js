// Client for the operator API. The key is sent in a header and stored in `sessionStorage`, for this tab only.

import { showNotification } from "./dom.js";

/** The gateway repeats its state every 3 s, and may spend 3 s more on an appliance that does not respond. */
const STREAM_TIMEOUT_MS = 10_000;

export class UnauthorizedError extends Error {}

export const hasKey = () => sessionStorage.getItem("key") !== null;

/** @param {string | null} key */
export const storeKey = (key) =>
  key ? sessionStorage.setItem("key", key) : sessionStorage.removeItem("key");

/** @param {string} method @param {string} path @param {unknown} [body]
 * @param {{ key?: string | null, signal?: AbortSignal }} options */
async function sendRequest(method, path, body, { key = sessionStorage.getItem("key"), signal } = {}) {
  const response = await fetch(path, {
    method,
    signal: signal ?? null,
    headers: { Authorization: `Bearer ${encodeKey(key ?? "")}` },
    body: body === undefined ? null : JSON.stringify(body),
  });
  if (response.ok) return response;
  const { message } = await response.json();
  throw new (response.status === 401 ? UnauthorizedError : Error)(
    message[0].toUpperCase() + message.slice(1),
  );
}

/** Header values must be ASCII. Every valid key is. @param {string} key */
const encodeKey = (key) => key.replace(/[^!-~]/g, "?");

/** @param {string} method @param {string} path @param {unknown} [body] */
export const callApi = async (method, path, body) =>
  (await sendRequest(method, `../v1/${path}`, body)).json();

/** As `callApi`, but shows an error as a notification and returns undefined. @type {typeof callApi} */
export const tryCallApi = (method, path, body) =>
  callApi(method, path, body).catch((error) => showNotification(error.message, true));

/** @param {string} ticket */
export const redeemTicket = async (ticket) =>
  storeKey((await (await sendRequest("POST", "key", undefined, { key: ticket })).json()).key);

/**
 * Yields state updates until the gateway stops or falls silent. While the stream is open, this page counts as an approver.
 */
export async function* streamOverviews() {
  const controller = new AbortController();
  const startTimeout = () => setTimeout(() => controller.abort(), STREAM_TIMEOUT_MS);
  let timeoutId = startTimeout();
  const { body } = await sendRequest("GET", "../v1/events", undefined, { signal: controller.signal });
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(timeoutId);
    timeoutId = startTimeout();
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    if (lines.length) yield JSON.parse(lines[lines.length - 1]);
  }
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
