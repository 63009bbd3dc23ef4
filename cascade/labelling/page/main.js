// Joins the parts, hands the keys to their commands, and watches the server.

import { NO_ANSWER, Refusal, Unreachable } from "./api.js";
import { chooseClass, commandsFor, nudge } from "./commands.js";
import { showProblem, toast } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Panel } from "./panel.js";
import { Pointer } from "./pointer.js";
import { Stage } from "./stage.js";
import { drawTraining } from "./training.js";

const REFRESH_MS = 500;
const PATIENCE_MS = 1500; // a suspended server neither answers nor refuses
/** @type {Record<string, {x: number, y: number} | undefined>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
/** @type {Record<string, string | undefined>} */
const KEY_NAMES = { Comma: ",", Period: ".", Minus: "-", Equal: "=", Escape: "Esc" };

const editor = await Editor.open();
const stage = new Stage(editor);
const pointer = new Pointer(stage);
const commands = commandsFor(stage);
const panel = new Panel(editor, commands, perform);
let problem = "";

/** @param {string} text why the server cannot be reached, or nothing if it can */
function setProblem(text) {
  problem = text;
  showProblem(editor.saver.problem || problem, editor.saver.pending);
}

/** @param {unknown} error */
function report(error) {
  if (error instanceof Refusal) toast(error.message);
  else if (error instanceof Unreachable) setProblem(error.message);
  else throw error;
}

/** @param {() => unknown} action */
async function perform(action) {
  if (editor.leaving || editor.dragging) return;
  try {
    await action();
  } catch (error) {
    report(error);
  }
}

/** As the commands spell it. A key that writes no ASCII, as in a Cyrillic layout, is named by its
 * place on the keyboard. Shift counts only on letters, since it makes other signs.
 * @param {KeyboardEvent} event */
function keyName({ key, code, ctrlKey, metaKey, shiftKey }) {
  const byPlace = KEY_NAMES[code] ?? code.replace(/^(Key|Digit)/, "");
  const name = /^[ -~]+$/.test(key) ? (KEY_NAMES[key] ?? key) : byPlace;
  const isLetter = /^[a-z]$/i.test(name);
  const held = `${ctrlKey || metaKey ? "Ctrl+" : ""}${isLetter && shiftKey ? "Shift+" : ""}`;
  return held + (isLetter ? name.toUpperCase() : name);
}

/** @param {KeyboardEvent} event @returns {(() => unknown) | undefined} */
function actionFor(event) {
  const [name, way] = [keyName(event), ARROWS[event.key]];
  if (way) return () => nudge(stage, way, event);
  if (event.altKey) return undefined;
  // French and Czech keyboards write other signs on the number keys.
  const digit =
    /^[1-9]$/.exec(name) ?? (event.shiftKey ? null : /(?<=^Digit)[1-9]/.exec(event.code));
  const label = digit && !name.startsWith("Ctrl") ? Number(digit[0]) - 1 : Infinity;
  if (label < editor.overview.classes.length) {
    return () => event.repeat || chooseClass(editor, label);
  }
  const command = Object.values(commands)
    .flat()
    .find(({ keys }) => keys.includes(name));
  if (!command || (command.enabled && !command.enabled())) return undefined;
  return event.repeat && !command.repeats ? () => {} : command.run;
}

addEventListener("keydown", (event) => {
  const pressesButton = event.key === "Enter" && event.target instanceof HTMLButtonElement;
  if (pressesButton || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") pointer.cancel();
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  perform(action);
});

// A clicked button takes no focus, so that Enter still accepts the picture.
addEventListener("mousedown", (event) => {
  if (event.target instanceof Element && event.target.closest("button")) event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  if (editor.saver.pending) event.preventDefault();
});

// The dialogs' own buttons do not go through `perform`.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal || event.reason instanceof Unreachable)) return;
  event.preventDefault();
  report(event.reason);
});

editor.onMessage = toast;
editor.onChange = () => {
  stage.draw();
  panel.draw();
  drawTraining(editor.overview);
  setProblem(problem);
};
editor.onChange();

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  const timer = setTimeout(setProblem, PATIENCE_MS, NO_ANSWER);
  await editor.refresh().then(() => setProblem(""), report);
  clearTimeout(timer);
}
