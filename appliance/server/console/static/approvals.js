// The approvals section: the queue, and the selected approval's details.

import { callApi } from "./api.js";
import { renderEmptyList } from "./completeness.js";
import { createDecisionForm } from "./decision_form.js";
import {
  createElement,
  memoizeRender,
  renderDefinitionList,
  renderEmptyState,
  renderText,
  renderUrl,
  setChildren,
} from "./dom.js";
import { renderGrantOffer } from "./grants.js";

const AUTO_SELECT_DELAY_MS = 10_000;
const KIND_LABELS = {
  request: "Request",
  socket: "WebSocket",
  action: "Action",
  upload: "Upload",
  download: "Download",
};

/** @type {import("./main.js").Section} */
export function mountApprovals(root, signal) {
  const queue = createElement("ol.queue", { ariaLabel: "Pending approvals" });
  const content = createElement("div");
  const form = createDecisionForm(selectNext, signal);
  const layout = createElement(
    "div.split",
    {},
    queue,
    createElement("section.detail", {}, content, form.element),
  );
  /** @type {any} */
  let overview = null;
  /** @type {any[]} */
  let approvals = [];
  /** An overview that was sent before a decision may still list its approval. */
  const decidedIds = new Set();
  /** @type {string | null} */
  let selectedId = null;
  let lastWithdrawalTime = -Infinity;

  const renderQueue = memoizeRender(() =>
    setChildren(
      queue,
      ...approvals.map((approval) => renderQueueItem(approval, approval.id === selectedId, selectApproval)),
    ),
  );

  /** @param {string | null} id */
  async function selectApproval(id) {
    selectedId = id;
    renderQueue([approvals, selectedId]);
    setChildren(content);
    form.setApproval(null);
    if (!id) return;
    try {
      const approval = await callApi("GET", `approvals/${id}`);
      if (selectedId !== id) return;
      setChildren(
        content,
        ...renderDetail(approval),
        renderGrantOffer(approval, () => selectNext(id)),
      );
      form.setApproval(approval);
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      if (selectedId === id)
        setChildren(content, renderEmptyState("This approval could not be loaded", renderText(message)));
    }
  }

  /** @param {string} decidedId */
  function selectNext(decidedId) {
    decidedIds.add(decidedId);
    if (selectedId && selectedId !== decidedId) return;
    selectApproval(null);
    lastWithdrawalTime = -Infinity;
    render();
  }

  function render() {
    approvals = overview.approvals
      .filter((/** @type {any} */ approval) => !decidedIds.has(approval.id))
      .sort((/** @type {any} */ a, /** @type {any} */ b) => a.created.localeCompare(b.created));
    // A page can cancel a request and send another. The new one is not selected automatically, so that the
    // operator cannot approve it by mistake.
    if (selectedId && !approvals.some((approval) => approval.id === selectedId)) {
      selectApproval(null);
      lastWithdrawalTime = performance.now();
    }
    const emptyList = renderEmptyList(
      overview,
      "pending approvals",
      "No pending approvals",
      "While this page is open, requests and actions that need approval appear here.",
    );
    if (!approvals.length && !form.hasReason()) return setChildren(root, emptyList);
    if (!layout.isConnected) setChildren(root, layout);
    renderQueue([approvals, selectedId]);
    if (selectedId) return;
    if (!approvals.length) setChildren(content, emptyList);
    else if (performance.now() - lastWithdrawalTime > AUTO_SELECT_DELAY_MS) selectApproval(approvals[0].id);
    else
      setChildren(
        content,
        renderEmptyList(
          overview,
          "more pending approvals",
          "This approval is no longer pending",
          "Select another, or press Alt+↓.",
        ),
      );
  }

  /** @param {KeyboardEvent} event */
  function handleKeyDown(event) {
    if (!event.altKey || event.repeat || !/^Arrow(Up|Down)$/.test(event.key)) return;
    event.preventDefault();
    const index =
      approvals.findIndex((approval) => approval.id === selectedId) + (event.key === "ArrowDown" ? 1 : -1);
    if (approvals[index]) selectApproval(approvals[index].id);
  }

  addEventListener("keydown", handleKeyDown, { signal });
  const countdownTimer = setInterval(() => root.querySelectorAll("time").forEach(updateCountdown), 1000);
  signal.addEventListener("abort", () => clearInterval(countdownTimer));

  return (newOverview) => {
    overview = newOverview;
    render();
  };
}

/** @param {any} approval @param {boolean} isSelected @param {(id: string) => void} selectApproval */
function renderQueueItem(approval, isSelected, selectApproval) {
  const button = createElement(
    "button",
    { type: "button", ariaCurrent: isSelected ? "true" : null, onclick: () => selectApproval(approval.id) },
    renderUrl(approval.summary),
    createElement("small", {}, renderText(approval.token.name), " · ", renderTimeLeft(approval)),
  );
  return createElement("li", {}, button);
}

/** @param {any} approval */
const renderTimeLeft = (approval) => updateCountdown(createElement("time", { dateTime: approval.expires }));

/** @param {HTMLTimeElement} time */
function updateCountdown(time) {
  const seconds = Math.max(Math.round((Date.parse(time.dateTime) - Date.now()) / 1000), 0);
  time.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
  return time;
}

/** @param {any} approval */
function renderDetail(approval) {
  const element = approval.cause?.element;
  const renderPairs = (/** @type {string[][]} */ list) =>
    renderDefinitionList(
      list.map(([name, value]) => [
        renderText(name),
        value ? renderText(value) : createElement("i.dim", {}, "empty"),
      ]),
    );
  const request = createElement(
    "div",
    {},
    createElement(
      "h3",
      {},
      approval.fields.length > 1 ? `Payload: ${approval.fields.length} fields` : "Payload",
    ),
    createElement(
      "div.payload",
      {},
      renderPairs(approval.fields),
      approval.body && createElement("pre", {}, renderText(approval.body)),
      approval.opaque &&
        createElement("p", {}, createElement("mark", {}, `${approval.bytes} bytes that cannot be displayed`)),
      !approval.bytes &&
        !approval.fields.length &&
        createElement(
          "p.dim",
          {},
          approval.kind === "socket"
            ? "Any message, until the socket closes"
            : "No payload other than the URL",
        ),
    ),
    approval.headers.length &&
      createElement(
        "details",
        {},
        createElement("summary", {}, `${approval.headers.length} headers`),
        createElement("div.payload", {}, renderPairs(approval.headers)),
      ),
    createElement("h3", {}, "Context"),
    renderDefinitionList([
      [
        "Reason",
        createElement(
          "span",
          {},
          renderText(approval.reason),
          " ",
          createElement("code", {}, renderText(approval.rule)),
        ),
      ],
      [
        approval.kind === "request" || approval.kind === "socket" ? "Caused by" : "Action",
        approval.cause &&
          createElement(
            "span",
            {},
            approval.cause.action,
            element && ` on ${element.role} `,
            element?.name && createElement("q", {}, renderText(element.name)),
          ),
      ],
      [
        "Agent",
        createElement("span", {}, renderText(approval.token.name), ", run ", renderText(approval.run.id)),
      ],
    ]),
  );
  const screenshot = approval.screenshot
    ? createElement("img.screenshot", {
        src: `data:image/jpeg;base64,${approval.screenshot}`,
        alt: "The page when approval was requested",
      })
    : createElement("p.screenshot.dim", {}, "No screenshot available");
  return [
    createElement(
      "header",
      {},
      createElement(
        "p.dim",
        {},
        KIND_LABELS[/** @type {keyof typeof KIND_LABELS} */ (approval.kind)],
        " · ",
        renderTimeLeft(approval),
      ),
      createElement(
        "h2",
        {},
        createElement("span.method", {}, renderText(approval.method)),
        " ",
        renderUrl(approval.url),
      ),
    ),
    createElement(
      "div.columns",
      {},
      request,
      createElement("div", {}, createElement("h3", {}, "Screenshot (untrusted content)"), screenshot),
    ),
  ];
}
