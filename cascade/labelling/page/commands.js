// Everything that a key does. Each command is also a button, which shows its key.

import * as api from "./api.js";
import { askName, showEnded, toast } from "./dialogs.js";
import { count, countOf } from "./dom.js";
import { between, moved, resized } from "./geometry.js";
import { accepted, isProposal } from "./regions.js";
import { showConfident, showFinished } from "./sheet.js";
import { showTraining } from "./training.js";

/** @import { Editor } from "./editor.js" */
/** @import { Point } from "./geometry.js" */
/** @import { Stage } from "./stage.js" */
/** The first of the `keys` is shown. Holding one down, or a double click, does nothing more
 * unless it `repeats`.
 * @typedef {{keys: string[], title: string | (() => string), run: () => unknown,
 *   enabled?: () => unknown, pressed?: () => boolean, primary?: boolean, repeats?: boolean}} Command */

const ZOOM_STEP = 1.4;
const PAN_STEP = 60; // screen pixels, as are the next two
const NUDGE = 2;
const NEW_BOX = 100;
const LARGE_STEP = 10; // times the ordinary one
const FAR_EDGES = { left: false, top: false, right: true, bottom: true };
const TRAINING_TITLES = {
  idle: "Train the model",
  running: "Training…",
  done: "See the verdict",
  failed: "Training failed",
};
const SEEING_MS = 250; // nobody can answer what has been on the screen for less

/** Give the selected box this class, or else the next ones that are drawn.
 * @param {Editor} editor @param {number} label */
export function chooseClass(editor, label) {
  const { selected } = editor;
  if (selected) editor.replace(selected, { ...accepted(selected), label, ignored: false });
  else editor.pen = { label, ignored: false };
  editor.onChange();
}

/** The class of the selected box, or else the one to draw. @param {Editor} editor */
export const currentLabel = (editor) => (editor.selected ?? editor.pen).label;

/** What an arrow key does. @param {Stage} stage @param {Point} way @param {KeyboardEvent} event */
export function nudge(stage, way, { shiftKey, altKey, ctrlKey, repeat }) {
  const { editor } = stage;
  const { selected, limit } = editor;
  if (!selected) return stage.pan({ x: -way.x * PAN_STEP, y: -way.y * PAN_STEP });
  const step = Math.max(1, Math.round(NUDGE / stage.scale)) * (altKey || ctrlKey ? LARGE_STEP : 1);
  const by = { x: way.x * step, y: way.y * step };
  const box = shiftKey
    ? resized(selected.box, FAR_EDGES, by, limit)
    : moved(selected.box, by, limit);
  const hasFlipped = shiftKey && (box[0] < selected.box[0] || box[1] < selected.box[1]);
  if (box[2] && box[3] && !hasFlipped) {
    editor.replace(selected, { ...accepted(selected), box }, repeat);
  }
}

/** @param {Editor} editor */
async function addClass(editor) {
  const name = await askName("New class", "");
  if (name === null) return;
  await editor.changeClass({ new: name });
  editor.select(null);
  chooseClass(editor, editor.overview.classes.length - 1);
}

/** @param {Editor} editor */
async function renameClass(editor) {
  const { classes } = editor.overview;
  const old = classes[currentLabel(editor)];
  const name = await askName(`Rename ${old}. Another class's name merges the two.`, old);
  if (name === null) return;
  await editor.changeClass({ old, new: name });
  if (editor.overview.classes.length < classes.length) {
    toast(`Merged ${old} into ${name}. Z undoes that.`);
  }
}

/** @param {Editor} editor */
async function removeClass(editor) {
  const old = editor.overview.classes[currentLabel(editor)];
  if (!confirm(`Remove the class ${old}, and its boxes from every picture?`)) return;
  await editor.changeClass({ old });
  toast(`Removed ${old}. Z undoes that.`);
}

/** @param {Editor} editor */
async function quit(editor) {
  const isTraining = editor.overview.final.state === "running";
  if (isTraining && !confirm("The model is still training. Stop that, and quit?")) return;
  if (editor.saver.problem) return toast("Some changes are not saved yet.");
  await editor.saver.queue;
  const overview = await api.overview();
  await api.finish().catch(() => {}); // it may be gone before it has answered
  showEnded(overview);
}

/** By the place on the page that shows them.
 * @param {Stage} stage @returns {Record<string, Command[]>} */
export function commandsFor(stage) {
  const { editor } = stage;
  const regions = () => editor.picture.regions;
  const proposals = () => regions().filter(isProposal);
  const hasImage = () => editor.current.image;
  const classes = () => editor.overview.classes;

  /** A key that was pressed twice must not finish the next picture. @param {() => unknown} run */
  const onceSeen = (run) => () => performance.now() - editor.shownAt >= SEEING_MS && run();

  function accept() {
    if (!regions().length) return toast("There is no box. Draw one, or press E if it is empty.");
    if (proposals().some((region) => stage.timeInView(region) < SEEING_MS)) {
      stage.hidesRegions = false;
      stage.fit();
      editor.onChange();
      return toast("There are proposals that you have not seen. Look, then accept again.");
    }
    return editor.finish("done", regions().map(accepted));
  }

  async function empty() {
    const removed = regions().length;
    await editor.finish("done", []);
    if (removed) toast(`Emptied that picture: ${count(removed, "box")} removed. Z undoes that.`);
  }

  function newBox() {
    const { x, y } = stage.inPicture(stage.middle);
    const half = Math.max(1, NEW_BOX / 2 / stage.scale);
    const box = between({ x: x - half, y: y - half }, { x: x + half, y: y + half }, editor.limit);
    const region = { ...editor.pen, box, score: null };
    editor.replace(null, region);
    editor.select(region);
  }

  function remove() {
    if (stage.target) editor.replace(stage.target, null);
    else toast("Point at a box, or select one.");
  }

  function ignore() {
    const { selected, pen } = editor;
    if (selected) editor.replace(selected, { ...accepted(selected), ignored: !selected.ignored });
    else editor.pen = { ...pen, ignored: !pen.ignored };
    editor.onChange();
  }

  function selectNext() {
    const at = editor.selected ? regions().indexOf(editor.selected) : -1;
    editor.select(regions()[(at + 1) % regions().length]);
  }

  function review() {
    const { disputed } = editor.overview;
    return editor.goTo(disputed.find((index) => index > editor.picture.index) ?? disputed[0]);
  }

  /** @param {string} key @param {string} title @param {"hidesRegions" | "drawsOver"} flag
   * @returns {Command} */
  const toggle = (key, title, flag) => ({
    keys: [key],
    title,
    run: () => {
      stage[flag] = !stage[flag];
      editor.onChange();
    },
    pressed: () => stage[flag],
  });

  /** @param {string} key @param {string} title @param {number} step @returns {Command} */
  const neighbour = (key, title, step) => ({
    keys: [key],
    title,
    run: () => editor.goTo(editor.picture.index + step),
    enabled: () => editor.overview.statuses[editor.picture.index + step],
    repeats: true,
  });

  return {
    finish: [
      { keys: ["S"], title: "Skip", run: onceSeen(() => editor.finish("skipped", regions())) },
      { keys: ["E"], title: "Empty", run: onceSeen(empty), enabled: hasImage },
      {
        keys: ["Enter"],
        title: () => (proposals().length ? `Accept ${proposals().length}` : "Done"),
        run: onceSeen(accept),
        enabled: hasImage,
        primary: true,
      },
    ],
    history: [
      { keys: ["B"], title: "Back", run: () => editor.goBack(), enabled: () => editor.seen.length },
      { keys: ["N"], title: "Later", run: () => editor.goOn() },
      {
        keys: ["Z", "Ctrl+Z"],
        title: "Undo",
        run: () => editor.step(true),
        enabled: () => editor.undos.length,
        repeats: true,
      },
      {
        keys: ["Y", "Ctrl+Y", "Ctrl+Shift+Z"],
        title: "Redo",
        run: () => editor.step(false),
        enabled: () => editor.redos.length,
        repeats: true,
      },
    ],
    model: [
      {
        keys: ["T"],
        title: () => TRAINING_TITLES[editor.overview.final.state],
        run: () => showTraining(editor),
        enabled: () => editor.overview.counts.some(Boolean),
      },
    ],
    review: [
      {
        keys: ["R"],
        title: () => `Disagrees on ${count(editor.overview.disputed.length, "picture")}`,
        run: review,
        enabled: () => editor.overview.disputed.length,
      },
    ],
    proposals: [
      {
        keys: ["X"],
        title: "Dismiss all",
        run: () => editor.commit({ regions: regions().filter((region) => !isProposal(region)) }),
        enabled: () => proposals().length,
      },
      {
        keys: ["P"],
        title: "Ask again",
        run: () => editor.askAgain(),
        enabled: () => hasImage() && editor.overview.model.ready,
      },
      {
        keys: ["A"],
        title: "Accept many",
        run: () => showConfident(editor),
        enabled: () => editor.overview.model.ready && countOf(editor.overview, "new"),
      },
      {
        keys: ["G"],
        title: "See finished",
        run: () => showFinished(editor),
        enabled: () => countOf(editor.overview, "done"),
      },
    ],
    classes: [
      { keys: ["C"], title: "New class", run: () => addClass(editor) },
      { keys: ["M"], title: "Rename, merge", run: () => renameClass(editor) },
      {
        keys: ["K"],
        title: "Next class",
        run: () => chooseClass(editor, (currentLabel(editor) + 1) % classes().length),
        enabled: () => classes().length > 1,
        repeats: true,
      },
      {
        keys: ["Shift+M"],
        title: "Remove",
        run: () => removeClass(editor),
        enabled: () => classes().length > 1,
      },
    ],
    boxes: [
      { keys: ["W"], title: "New box", run: newBox, enabled: hasImage },
      {
        keys: ["D", "Delete", "Backspace"],
        title: "Delete",
        run: remove,
        enabled: () => regions().length,
      },
      {
        keys: ["J"],
        title: "Select next",
        run: selectNext,
        enabled: () => regions().length,
        repeats: true,
      },
      {
        keys: ["Esc"],
        title: "Deselect",
        run: () => editor.select(null),
        enabled: () => editor.selected,
      },
      {
        keys: ["I"],
        title: "Ignore",
        run: ignore,
        pressed: () => (editor.selected ?? editor.pen).ignored,
      },
      toggle("O", "Draw over", "drawsOver"),
    ],
    view: [
      { keys: ["+", "="], title: "Zoom in", run: () => stage.zoom(ZOOM_STEP), repeats: true },
      { keys: ["-"], title: "Zoom out", run: () => stage.zoom(1 / ZOOM_STEP), repeats: true },
      { keys: ["F", "0"], title: "Fit", run: () => stage.fit() },
      toggle("H", "Hide boxes", "hidesRegions"),
      neighbour(",", "Picture before", -1),
      neighbour(".", "Picture after", 1),
      { keys: ["Shift+Q"], title: "Quit", run: () => quit(editor) },
    ],
  };
}
