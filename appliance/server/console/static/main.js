// Signs in, subscribes to the gateway's state, and shows the section that the URL fragment names.

import { hasKey, redeemTicket, sleep, storeKey, streamOverviews, UnauthorizedError } from "./api.js";
import { mountApprovals } from "./approvals.js";
import { describeIncompleteness } from "./completeness.js";
import { mountDenials } from "./denials.js";
import { createElement, setChildren, showNotification } from "./dom.js";
import { mountAttestations, mountTokens } from "./lists.js";
import { showPolicyFailures } from "./policy_status.js";
import { mountRuns } from "./runs.js";

/** @typedef {(root: HTMLElement, sectionController: AbortSignal) => (overview: any) => void} Section */

/** @type {Record<string, Section>} */
const SECTIONS = {
  approvals: mountApprovals,
  runs: mountRuns,
  denials: mountDenials,
  attestation: mountAttestations,
  tokens: mountTokens,
};
const RECONNECT_DELAY_MS = 1000;
const [main, tabs, statusElement] = ["main", "tabs", "status"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);

/** @type {any} */
let overview = null;
/** @type {((overview: any) => void) | null} */
let updateSection = null;
let sectionController = new AbortController();

function showSection() {
  const requestedName = location.hash.slice(1).split("/")[0];
  const name = Object.hasOwn(SECTIONS, requestedName) ? requestedName : "approvals";
  for (const tab of tabs.querySelectorAll("a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  sectionController.abort();
  sectionController = new AbortController();
  setChildren(main);
  updateSection = SECTIONS[name](main, sectionController.signal);
  if (overview) updateSection(overview);
}

function renderOverview() {
  const incompleteness = describeIncompleteness(overview);
  const counts = [overview.approvals, overview.runs, overview.denials].map(({ length }) =>
    overview.isDisconnected ? "?" : `${length || ""}${incompleteness && (length ? "+" : "?")}`,
  );
  for (const [index, badge] of tabs.querySelectorAll(".count").entries()) badge.textContent = counts[index];
  document.title = counts[0] ? `(${counts[0]}) Fumehood` : "Fumehood";
  const problem = incompleteness || (!overview.appliances && "no appliance is running");
  setStatus(problem ? `${overview.operator} · ${problem}` : overview.operator, !incompleteness);
  main.classList.toggle("stale", Boolean(overview.isDisconnected));
  tabs.hidden = false;
  showPolicyFailures(overview.policies);
  updateSection ? updateSection(overview) : showSection();
}

/** @param {string} message @param {boolean} isHealthy */
function setStatus(message, isHealthy) {
  statusElement.textContent = message;
  statusElement.className = `status ${isHealthy ? "up" : "down"}`;
}

function promptForKey() {
  showPolicyFailures([]);
  sectionController.abort();
  [updateSection, overview, tabs.hidden, statusElement.textContent] = [null, null, true, ""];
  main.classList.remove("stale");
  document.title = "Fumehood";
  const field = createElement("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    ariaLabel: "Operator key",
    placeholder: "Operator key",
  });
  const form = createElement(
    "form.empty",
    {},
    createElement("h2", {}, "Sign in"),
    createElement(
      "p",
      {},
      "Run ",
      createElement("code", {}, "fumehood console"),
      " for a link, or paste an operator key.",
    ),
    createElement("div.buttons", {}, field, createElement("button.primary", {}, "Sign in")),
  );
  setChildren(main, form);
  field.focus();
  return new Promise((resolve) => {
    form.onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      resolve(storeKey(field.value.trim()));
    };
  });
}

async function runConsole() {
  const hashParameters = new URLSearchParams(location.hash.slice(1));
  if (hashParameters.has("ticket")) {
    history.replaceState(
      null,
      "",
      hashParameters.has("login") ? `#runs/login-${hashParameters.get("login")}` : "#approvals",
    );
    await redeemTicket(hashParameters.get("ticket") ?? "").catch(
      (error) => hasKey() || showNotification(error.message, true),
    );
  }
  for (;;) {
    if (!hasKey()) await promptForKey();
    try {
      for await (overview of streamOverviews()) renderOverview();
    } catch (error) {
      if (error instanceof UnauthorizedError) {
        storeKey(null);
        showNotification(error.message, true);
        continue;
      }
    }
    if (overview) {
      overview.isDisconnected = true;
      renderOverview();
    } else setStatus("not connected", false);
    await sleep(RECONNECT_DELAY_MS);
  }
}

addEventListener("hashchange", () =>
  location.hash.includes("ticket=") ? location.reload() : overview && showSection(),
);
runConsole();
