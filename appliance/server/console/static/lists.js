// The list sections: attestations and tokens.

import { tryCallApi } from "./api.js";
import { renderEmptyList } from "./completeness.js";
import { createConfirmButton } from "./confirmation.js";
import {
  createElement,
  formatDateTime,
  memoizeRender,
  renderDefinitionList,
  renderText,
  setChildren,
} from "./dom.js";

/** @param {string} overviewKey @param {(item: any) => Node} renderItem @param {(overview: any) => Node} renderEmpty @returns {import("./main.js").Section} */
const defineListSection = (overviewKey, renderItem, renderEmpty) => (root) => {
  const list = createElement("ol.cards");
  const renderItems = memoizeRender((/** @type {any[]} */ items) =>
    setChildren(list, ...items.map((item) => createElement("li", {}, renderItem(item)))),
  );
  return (overview) => {
    renderItems(overview[overviewKey]);
    if (!list.hasChildNodes()) setChildren(root, renderEmpty(overview));
    else if (!list.isConnected) setChildren(root, list);
  };
};

export const mountAttestations = defineListSection(
  "attestations",
  (attestation) => {
    const { evidence, reported } = attestation;
    const links = evidence.links.map((/** @type {any} */ link) => `${link.name} ${link.up ? "up" : "down"}`);
    return createElement(
      "article",
      {},
      createElement(
        "header.spread",
        {},
        createElement(
          "h2",
          {},
          attestation.denyDirectEgress ? "All sandbox egress goes through the gateway" : "Not contained",
        ),
        createElement("small", {}, `signed ${formatDateTime(attestation.time)}`),
      ),
      createElement("h3", {}, "Measured by the gateway"),
      renderDefinitionList([
        ["Isolation", attestation.isolationKind],
        ["Sandbox interfaces", renderText(links.join(", "))],
        ["Proxy endpoint", attestation.proxyEndpoint],
        ["Policy", createElement("code", {}, attestation.policyDigest)],
        ["Signing key", createElement("code", {}, attestation.keyId)],
      ]),
      createElement("h3", {}, "Reported to the gateway"),
      renderDefinitionList([
        ["Chromium sandbox", reported.chromiumSandbox ? "on" : createElement("mark", {}, "off")],
        [
          "Versions",
          renderText(
            Object.entries(reported.versions)
              .map((pair) => pair.join(" "))
              .join(", "),
          ),
        ],
      ]),
      createElement(
        "details",
        {},
        createElement("summary", {}, "Signed attestation, for fumehood attest verify"),
        createElement("pre.payload", {}, JSON.stringify(attestation, null, 2)),
      ),
    );
  },
  (overview) =>
    renderEmptyList(overview, "attestations", "No attestation yet", "One is signed before each run opens."),
);

export const mountTokens = defineListSection(
  "tokens",
  (token) => {
    const path = `tokens/${encodeURIComponent(token.name)}`;
    const renderChips = (/** @type {string[]} */ names) =>
      names.length &&
      createElement("span.chips", {}, ...names.map((name) => createElement("code", {}, renderText(name))));
    const clearButton =
      token.labels.length &&
      createConfirmButton(
        "Clear labels",
        `Clear the labels of ${token.name}?`,
        "The agent could then send what it has read on those sites to any other. Do this only once its conversation has been discarded.",
        () => tryCallApi("POST", `${path}/clear`),
      );
    return createElement(
      "article",
      {},
      createElement(
        "header.spread",
        {},
        createElement("h2", {}, token.name),
        createElement(
          "div.buttons",
          {},
          clearButton,
          createConfirmButton(
            "Revoke",
            `Revoke ${token.name}?`,
            "Its runs close, and it cannot be used again.",
            () => tryCallApi("DELETE", path),
          ),
        ),
      ),
      renderDefinitionList([
        ["Expires", token.expires ? formatDateTime(token.expires) : "never"],
        ["Labels", renderChips(token.labels)],
        ["Secrets", renderChips(token.secrets)],
        ["Logins", renderChips(token.logins)],
      ]),
    );
  },
  (overview) =>
    renderEmptyList(
      overview,
      "tokens",
      "No tokens",
      createElement("code", {}, "fumehood token create NAME"),
      " creates one.",
    ),
);
