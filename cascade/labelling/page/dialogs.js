// Messages and questions that lie over the page.

import { byId, count, leftOut, setText } from "./dom.js";

const TOAST_MS = 2500;
const TOAST_MS_PER_LETTER = 50;
let toastTimer = 0;

/** @param {string} id */
export const dialogById = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/** @param {string} text */
export function toast(text) {
  const element = byId("toast");
  element.textContent = text;
  element.hidden = false;
  clearTimeout(toastTimer);
  const hide = () => element.toggleAttribute("hidden", true);
  toastTimer = setTimeout(hide, TOAST_MS + TOAST_MS_PER_LETTER * text.length);
}

/** @param {string} title @param {string} name @returns {Promise<string | null>} */
export function askName(title, name) {
  const dialog = dialogById("naming");
  const input = /** @type {HTMLInputElement} */ (byId("class-name"));
  setText("naming-title", title);
  input.value = name;
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? input.value : null);
  });
}

/** @param {string} problem empty if there is none @param {number} unsaved */
export function showProblem(problem, unsaved) {
  const changes = `${count(unsaved, "change")} ${unsaved === 1 ? "is" : "are"} not saved.`;
  const remedy = "Keep this tab open: it saves when `cascade label` runs on this file again.";
  byId("problem").hidden = !problem;
  setText("problem", problem && `${problem} ${unsaved ? changes : "All is saved."} ${remedy}`);
}

/** @param {import("./api.js").Overview} overview */
export function showEnded(overview) {
  const saved = `The labels are in ${overview.file}.`;
  setText("ended-text", `${saved} ${leftOut(overview)} You can close this tab.`);
  dialogById("ended").showModal();
}
