// The buttons Take over, Hand back and Save login, and their confirmations.

import { callApi, tryCallApi } from "./api.js";
import { confirmAction } from "./confirmation.js";
import { createElement, showNotification } from "./dom.js";

/**
 * @param {any} run @param {boolean} hasControl
 * @param {() => Promise<unknown>} waitForInput resolves once the page has received the operator's input
 */
export function createTakeoverButtons(run, hasControl, waitForInput) {
  const path = `runs/${run.id}`;
  /** @param {string} selector @param {string} label @param {() => Promise<unknown>} action */
  const createButton = (selector, label, action, title = "") => {
    let isBusy = false;
    const onclick = async (/** @type {MouseEvent} */ event) => {
      // The second click of a double-click may land on the button that replaced the first one.
      if (isBusy || event.detail > 1) return;
      isBusy = true;
      await waitForInput();
      await action().catch((error) => showNotification(error.message, true));
      isBusy = false;
    };
    return createElement(selector, { type: "button", onclick, title }, label);
  };
  if (!run.takenBy) {
    const beginTakeover = () => tryCallApi("POST", `${path}/takeover`);
    return [createButton("button", "Take over", beginTakeover, "Labels the token with the displayed site")];
  }
  const otherOperator = hasControl ? null : run.takenBy;
  if (run.isLogin)
    return [createButton("button.primary", "Save login", () => finishLogin(path, otherOperator))];
  return [
    hasControl && createButton("button", "Save login", () => saveLogin(path, run.login)),
    createButton(hasControl ? "button.primary" : "button", "Hand back", () => handBack(path, otherOperator)),
  ];
}

/** @param {string} path @param {string | null} otherOperator */
async function handBack(path, otherOperator) {
  if (otherOperator) {
    const warning = "Handing it back ends their takeover, and the agent can then read what the page shows.";
    if (!(await confirmAction(`${otherOperator} controls this run`, [warning], "Hand back anyway"))) return;
  }
  await callApi("DELETE", `${path}/takeover?confirm=${Boolean(otherOperator)}`);
  showNotification("Handed back.");
}

/** Ends the run of `fumehood login`. @param {string} path @param {string | null} otherOperator */
async function finishLogin(path, otherOperator) {
  if (otherOperator) {
    const warning = "They may still be signing in. Saving the login ends their run.";
    if (!(await confirmAction(`${otherOperator} controls this run`, [warning], "Save anyway"))) return;
  }
  const login = await callApi("GET", `${path}/login`);
  if (!(await confirmLosses(login))) return;
  await callApi("DELETE", `${path}/takeover?confirm=${Boolean(otherOperator || login.losses.length)}`);
  showNotification("The login command reports whether it was saved.");
}

/** Saves a login from an agent's run, which stays taken over. @param {string} path @param {string | null} defaultName */
async function saveLogin(path, defaultName) {
  const nameInput = createElement("input", {
    ariaLabel: "Login name",
    placeholder: "Login name",
    value: defaultName ?? "",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  const preview = await callApi("GET", `${path}/login`);
  const paragraphs = [
    `Saves the cookies and storage of ${preview.hosts.join(", ")}.`,
    "The token local can use the login, and so can each token that is granted it.",
  ];
  if (!(await confirmAction(`Save a login for ${preview.url}`, paragraphs, "Save", nameInput))) return;
  const loginPath = `${path}/login?${new URLSearchParams({ name: nameInput.value.trim() })}`;
  const login = await callApi("GET", loginPath);
  if (!(await confirmLosses(login))) return;
  const { name, url } = await callApi("POST", `${loginPath}&confirm=${login.losses.length > 0}`);
  showNotification(`Saved the login ${name} for ${url}`);
}

/** @param {{ name: string, losses: string[] }} login */
const confirmLosses = async ({ name, losses }) =>
  !losses.length ||
  confirmAction(
    `Replace the login ${name}?`,
    [...losses, "Replace it only if the page shows you signed in."],
    "Replace",
  );
