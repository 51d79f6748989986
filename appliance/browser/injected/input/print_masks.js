// Masks secrets for printing. A highlight is not enough, since a PDF keeps the text under it.

import { listRoots } from "../dom/tree.js";

const ATTRIBUTE = "data-fumehood-masked";
const sheet = new CSSStyleSheet();

/** Masks the direct text of each element that has a highlighted text node. @param {Highlight} highlight */
export function maskHighlightForPrint(highlight) {
  sheet.replaceSync(`@media print {
    [${ATTRIBUTE}] { -webkit-text-security: disc !important }
    :where([${ATTRIBUTE}] > *) { -webkit-text-security: none }
  }`);
  for (const { startContainer } of highlight) {
    const parent = startContainer.parentNode;
    const element = parent instanceof ShadowRoot ? parent.host : startContainer.parentElement;
    element?.setAttribute(ATTRIBUTE, "");
    addEventListener("afterprint", () => element?.removeAttribute(ATTRIBUTE), { once: true });
  }
  for (const root of highlight.size ? listRoots() : [])
    if (!root.adoptedStyleSheets.includes(sheet))
      root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
}
