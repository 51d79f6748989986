// A denial's remediation: the edit of the operator's site list, and the audited decisions that it changes.

import { callApi } from "./api.js";
import { createElement, renderText, renderUrl, setChildren, showNotification } from "./dom.js";

const MAX_REPLAY_ROWS = 200;
/** @type {Record<string, string>} */
const CLASS_BY_DIFF_MARKER = { "+": ".added", "-": ".removed", "@": ".dim" };

/** @param {string} label @param {() => unknown} onclick */
const createButton = (label, onclick) => createElement("button", { type: "button", onclick }, label);

/** @param {string} label @param {string} text */
const createCopyButton = (label, text) =>
  createButton(label, async () => {
    try {
      await navigator.clipboard.writeText(text);
      showNotification("Copied.");
    } catch {
      showNotification("This browser denies the page its clipboard. Select the text and copy it.", true);
    }
  });

/** @param {string} patch */
function renderPatch(patch) {
  const lines = patch.split(/\r?\n/).slice(2, -1);
  return createElement(
    "pre.payload.diff",
    {},
    ...lines
      .filter((line) => !line.startsWith("\\"))
      .map((line) =>
        createElement(
          `div${CLASS_BY_DIFF_MARKER[line[0]] ?? ""}`,
          {},
          renderText(line.replace(/^(.)\ufeff/, "$1")),
        ),
      ),
  );
}

/** @param {{old: string | null, new: string | null}} flag */
function renderFlagChange(flag) {
  const formatOption = (/** @type {string} */ value) => `--site ${/[*[]/.test(value) ? `'${value}'` : value}`;
  return [
    createElement("h3", {}, "On the command line"),
    createElement(
      "pre.payload.diff",
      {},
      flag.old && createElement("div.removed", {}, renderText(`- ${formatOption(flag.old)}`)),
      flag.new && createElement("div.added", {}, renderText(`+ ${formatOption(flag.new)}`)),
    ),
    flag.new && createElement("div.buttons", {}, createCopyButton("Copy the flag", formatOption(flag.new))),
  ];
}

/** @param {any} proposal */
const renderFileChange = (proposal) => [
  createElement("h3", {}, proposal.file ? renderText(`In ${proposal.file}`) : "In a new sites.yaml"),
  renderPatch(proposal.patch),
  createElement(
    "div.buttons",
    {},
    createCopyButton("Copy the edited file", proposal.siteList),
    proposal.file && createCopyButton("Copy as a patch", proposal.patch),
  ),
];

/** @param {any} decision */
const renderOutcome = (decision) =>
  decision.decision === "allow"
    ? createElement("p", {}, "With this change, the policy allows it.")
    : createElement(
        "p",
        {},
        createElement("mark", {}, decision.decision === "ask" ? "Then requires approval" : "Still denied"),
        " ",
        renderText(decision.reason),
        " ",
        createElement("code", {}, renderText(decision.rule)),
      );

/** @param {any[]} changes */
const countDecisions = (changes) => changes.reduce((total, change) => total + change.count, 0);

/** @param {any} replay */
function renderReplay({ replayed, flipped, lackingValues }) {
  const renderRow = (/** @type {any} */ change) =>
    createElement(
      "li.spread",
      {},
      renderUrl(change.what),
      createElement("small", {}, renderText(`× ${change.count} · ${change.before} → ${change.after}`)),
    );
  return [
    createElement("h3", {}, `It changes ${countDecisions(flipped)} of ${replayed} audited decisions`),
    createElement(
      "ol.flips",
      { ariaLabel: "Changed decisions" },
      ...flipped.slice(0, MAX_REPLAY_ROWS).map(renderRow),
    ),
    flipped.length > MAX_REPLAY_ROWS &&
      createElement(
        "p.dim",
        {},
        `${flipped.length - MAX_REPLAY_ROWS} more rows are in fumehood policy propose.`,
      ),
    lackingValues.length &&
      createElement("p.dim", {}, `${countDecisions(lackingValues)} depend on values that the log omits.`),
  ];
}

/** Returns the panel, and a function that discards the proposal that it shows or is loading. @param {any} denial */
export function createProposalPanel(denial) {
  let discardCount = 0;
  const panel = createElement("div.proposal");
  const replayPanel = createElement("div");
  const path = `denials/${encodeURIComponent(denial.auditId)}`;

  /** @param {HTMLElement} container @param {string} resource @param {string} progress */
  async function loadProposal(container, resource, progress) {
    setChildren(container, createElement("p.dim", { role: "status" }, progress));
    showButton.disabled = true;
    try {
      const initialDiscardCount = discardCount;
      // A replay returns its proposal too, because the site list may have changed since it was shown.
      const proposal = await callApi("GET", `${path}/${resource}`);
      if (discardCount === initialDiscardCount) showProposal(proposal);
    } catch (error) {
      setChildren(container, createElement("p.danger", {}, renderText(/** @type {Error} */ (error).message)));
    }
    showButton.disabled = false;
  }

  /** @param {any} proposal */
  function showProposal(proposal) {
    const replayButton = createButton("Replay the audit log", () =>
      loadProposal(replayPanel, "replay", "Replaying the audit log…"),
    );
    setChildren(replayPanel, ...(proposal.replay ? renderReplay(proposal.replay) : [replayButton]));
    setChildren(
      panel,
      ...(proposal.patch ? renderFileChange(proposal) : []),
      ...proposal.flags.flatMap(renderFlagChange),
      proposal.proposed && renderOutcome(proposal.proposed),
      ...proposal.notes.map((/** @type {string} */ note) => createElement("p.dim", {}, renderText(note))),
      proposal.proposed && replayPanel,
    );
  }

  const showButton = createButton("Show the change", () => loadProposal(panel, "proposal", "Evaluating…"));
  const element = createElement(
    "div",
    {},
    createElement(
      "div.remediation",
      {},
      createElement("span.dim", {}, "To allow it"),
      createElement("code", {}, renderText(denial.mend)),
      denial.auditId && showButton,
    ),
    panel,
  );
  const discard = () => {
    discardCount++;
    if (panel.hasChildNodes())
      setChildren(panel, createElement("p.dim", {}, "The policy has changed since this was shown."));
  };
  return { element, discard };
}
