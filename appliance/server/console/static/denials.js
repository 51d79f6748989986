// The Denials section. Each card lasts as long as its denial, so that new denials do not close a proposal.

import { renderEmptyList } from "./completeness.js";
import { createElement, memoizeRender, renderText, renderTime, renderUrl, setChildren } from "./dom.js";
import { createProposalPanel } from "./proposal.js";

/** @param {any} denial */
function createCard(denial) {
  const details = createElement("small");
  const proposalPanel = denial.mend ? createProposalPanel(denial) : null;
  const element = createElement(
    "li",
    {},
    createElement(
      "article",
      {},
      createElement("header.spread", {}, createElement("h2", {}, renderUrl(denial.what)), details),
      createElement(
        "p",
        {},
        renderText(denial.outcome),
        " ",
        createElement("code", {}, renderText(denial.rule)),
      ),
      proposalPanel?.element,
      denial.rule?.startsWith("labelled") &&
        createElement(
          "small",
          {},
          createElement("a", { href: "#tokens" }, "Clearing the token's labels"),
          " also lifts this rule.",
        ),
    ),
  );
  const update = (/** @type {any} */ { count, time }) =>
    setChildren(
      details,
      count > 1 && `× ${count} · `,
      renderText(`${denial.token} · ${denial.run}`),
      " · ",
      renderTime(time),
    );
  return { element, update, proposalPanel };
}

/** @type {import("./main.js").Section} */
export function mountDenials(root) {
  const list = createElement("ol.cards");
  /** @type {Map<string, ReturnType<typeof createCard>>} */
  const cardById = new Map();
  // A proposal's file was derived from the previous policy, so pasting it would undo the latest edit, even
  // one that failed to load or changed only a comment.
  const discardProposals = memoizeRender(() => {
    for (const card of cardById.values()) card.proposalPanel?.discard();
  });
  return (overview) => {
    discardProposals(overview.policies);
    /** @type {any[]} */
    const denials = overview.denials.toSorted(
      (/** @type {any} */ a, /** @type {any} */ b) => a.time - b.time,
    );
    const currentIds = new Set(denials.map((denial) => denial.id));
    for (const [id, { element }] of cardById) {
      if (currentIds.has(id) || element.querySelector(".proposal:not(:empty)")) continue;
      element.remove();
      cardById.delete(id);
    }
    for (const denial of denials) {
      const card = cardById.get(denial.id) ?? createCard(denial);
      if (!cardById.has(denial.id)) list.prepend(card.element);
      cardById.set(denial.id, card);
      card.update(denial);
    }
    const description = "Denials since each appliance started are listed here, each with its remediation.";
    if (!cardById.size) setChildren(root, renderEmptyList(overview, "denials", "No denials", description));
    else if (!list.isConnected) setChildren(root, list);
  };
}
