// The dialog that trains the model in full, and shows how that goes.

import * as api from "./api.js";
import { dialogById } from "./dialogs.js";
import { byId, count, countOf, leftOut, make, setText } from "./dom.js";

/** @import { Final, Overview } from "./api.js" */
/** @import { Editor } from "./editor.js" */

const dialog = dialogById("final");
const bar = /** @type {HTMLProgressElement} */ (byId("final-bar"));
let drawn = "";

byId("final-close").onclick = () => dialog.close();

/** The first time, it starts the training too. @param {Editor} editor */
export async function showTraining(editor) {
  /** @param {boolean} wanted */
  async function train(wanted) {
    await editor.saver.queue;
    await api.train(wanted);
    await editor.refresh();
  }
  byId("final-again").onclick = () => train(true);
  byId("final-stop").onclick = () => train(false);
  if (editor.overview.final.state === "idle") await train(true);
  dialog.showModal();
  dialog.focus();
}

/** @param {Final} final */
function outcome({ state, file, step, verdict, error }) {
  if (state === "running") return `${step?.label ?? "Starting"}… You can go on labelling.`;
  if (state !== "done") return error || "The training was stopped.";
  if (!verdict || verdict.recall === null) return `Wrote ${file}.`;
  const found = `finds ${Math.round(100 * verdict.recall)}% of the objects`;
  const wrong = verdict.false_per_image?.toFixed(2);
  const cost = wrong ? `, with ${wrong} false boxes per picture` : "";
  return `Wrote ${file}. On pictures that were held out, it ${found}${cost}.`;
}

/** @param {Overview} overview */
export function drawTraining(overview) {
  const { final } = overview;
  const { state, step, verdict, warnings, commands } = final;
  const finished = `It learns from ${count(countOf(overview, "done"), "finished picture")}.`;
  setText("final-pictures", `${finished} ${leftOut(overview)}`);
  if (JSON.stringify(final) === drawn) return;
  drawn = JSON.stringify(final);
  const isRunning = state === "running";
  const ending = state === "done" ? `Verdict: ${verdict?.word ?? "unmeasured"}` : "No model";
  setText("final-title", isRunning ? "Training" : ending);
  setText("final-text", outcome(final));
  bar.hidden = byId("final-stop").hidden = !isRunning;
  byId("final-again").hidden = isRunning;
  byId("final-pictures").hidden = !isRunning;
  if (step?.total) bar.value = step.done / step.total;
  else bar.removeAttribute("value");
  const notes = new Set([...(verdict?.causes ?? []), ...warnings]);
  byId("final-notes").replaceChildren(...[...notes].map((text) => make("li", text)));
  setText("final-commands", state === "done" ? commands.join("\n") : "");
}
