// DOM helpers. Strings only become text nodes, and invisible or confusable characters are marked.

/** @typedef {Node | string | false | null | undefined | 0} Child */

/** @param {string} selector a tag, with classes after dots @param {Record<string, any>} properties @param {Child[]} children @returns {any} */
export function createElement(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  setChildren(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export const setChildren = (element, ...children) =>
  element.replaceChildren(.../** @type {Node[]} */ (children.filter(Boolean)));

const INVISIBLE_CHARACTER = /((?![\n\t ]|\r\n)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const CONFUSABLE_SCRIPT = /[\p{Script=Cyrillic}\p{Script=Greek}\p{Script=Armenian}\p{Script=Cherokee}]/u;

/** Renders untrusted text from a page, an agent or a server. @param {unknown} value */
export function renderText(value) {
  const parts = String(value ?? "").split(INVISIBLE_CHARACTER, 20_001);
  const children = parts.flatMap((part, index) =>
    index % 2 ? [renderCodePoint(part)] : markMixedScripts(part),
  );
  return createElement(
    "bdi",
    { dir: "ltr" },
    ...children,
    parts.length > 20_000 && createElement("mark", {}, "Truncated: too many invisible characters"),
  );
}

/** @param {string} character */
function renderCodePoint(character) {
  const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return createElement("mark.invisible", { title: "Invisible character" }, `U+${code}`);
}

/** @param {string} part @returns {Child[]} */
function markMixedScripts(part) {
  if (!CONFUSABLE_SCRIPT.test(part)) return [part];
  const isMixed = (/** @type {string} */ word) => CONFUSABLE_SCRIPT.test(word) && /[a-z]/i.test(word);
  const message = part.length > 10_000 ? [part] : part.split(/(\p{L}+)/u);
  return message.map((word) =>
    isMixed(word) ? createElement("mark", {}, word, createElement("small", {}, " mixed scripts")) : word,
  );
}

/** Renders `href` with its ASCII (punycode) host emphasized. @param {string} href */
export function renderUrl(href) {
  const parts = /^((?:\S+ )?\w+:\/\/)([^/?#]*)(.*)$/s.exec(href);
  if (!parts) return createElement("span.url", {}, renderText(href));
  const [, prefix, host, path] = parts;
  const warning =
    /(^|\.)xn--/.test(host) &&
    createElement(
      "mark.pill",
      { title: "This host has non-ASCII characters and may imitate another host" },
      "punycode",
    );
  return createElement(
    "span.url",
    {},
    createElement("span.dim", {}, renderText(prefix)),
    createElement("b", {}, renderText(host)),
    renderText(path),
    warning && " ",
    warning,
  );
}

/** @param {number | string} timestamp seconds, or an ISO time */
const toDate = (timestamp) => new Date(typeof timestamp === "number" ? timestamp * 1000 : timestamp);

/** @param {number | string} timestamp */
export const renderTime = (timestamp) =>
  createElement(
    "time",
    { title: toDate(timestamp).toLocaleString() },
    toDate(timestamp).toLocaleTimeString([], { hourCycle: "h23" }),
  );

/** @param {string} timestamp */
export const formatDateTime = (timestamp) =>
  toDate(timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {string} title @param {Child[]} description */
export const renderEmptyState = (title, ...description) =>
  createElement("div.empty", {}, createElement("h2", {}, title), createElement("p", {}, ...description));

/** @param {[Child, Child][]} rows */
export const renderDefinitionList = (rows) =>
  createElement(
    "dl.definitions",
    {},
    ...rows
      .filter(([, value]) => value)
      .map(([name, value]) =>
        createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, value)),
      ),
  );

let hideTimer = 0;

/** @param {string} message */
export function showNotification(message, isError = false) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  setChildren(notice, createElement(isError ? "p.failed" : "p", {}, renderText(message)));
  clearTimeout(hideTimer);
  hideTimer = setTimeout(() => setChildren(notice), isError ? 8000 : 3000);
}

/**
 * Calls `render` only when the data has changed, which preserves focus and selection.
 * @template T @param {(data: T) => void} render
 */
export function memoizeRender(render) {
  let previousJson = "";
  return (/** @type {T} */ data) => {
    const json = JSON.stringify(data);
    if (json !== previousJson) render(data);
    previousJson = json;
  };
}
