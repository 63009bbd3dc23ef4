// All that surrounds the picture: progress, the model's quality, the classes, and the buttons.

import { chooseClass, currentLabel } from "./commands.js";
import { byId, colourOf, count, countOf, make, setText } from "./dom.js";
import { isProposal } from "./regions.js";

/** @import { Model } from "./api.js" */
/** @import { Command } from "./commands.js" */
/** @import { Editor } from "./editor.js" */

const STATUS_NAMES = {
  new: "new",
  open: "in progress",
  unchecked: "unchecked",
  skipped: "skipped",
  done: "done",
};
const NUMBERED_CLASSES = 9;

/** What the user might do now. @param {Editor} editor */
function advice({ current, picture, overview, pen, selected, limit }) {
  const proposals = picture.regions.filter(isProposal).length;
  if (!current.image) return current.problem;
  if (selected) return "Keys and classes now change the selected box. Esc lets it go.";
  if (picture.size[0] && `${picture.size}` !== `${[limit.x, limit.y]}`) {
    return "This picture had another size when it was labelled. Mend its boxes, then press Enter.";
  }
  if (pen.ignored) return "Drag over what training should ignore. Press I to draw objects again.";
  if (picture.unlabelled.length || picture.unfound.length) {
    return "The model disagrees where it is red. Delete what is no object, then press Enter.";
  }
  if (!/[nou]/.test(overview.statuses)) return "Every picture is finished. T trains the model.";
  if (proposals)
    return "Dashed boxes are proposals. Drag to mend one, right-click to delete it; Enter accepts.";
  if (picture.status === "done") return "This picture is finished. Changes to it count at once.";
  return "Drag a box around every object, then press Enter. Scroll to zoom.";
}

/** @param {Model} model */
function modelText({ ready, given, training, failed, learned, firstBoxes, measured }) {
  if (failed) return "Learning has failed: see the terminal. Labels are still saved.";
  if (!ready && training) return "The first ones come in a few seconds.";
  if (!ready) return `They begin once finished pictures hold ${count(firstBoxes, "box")}.`;
  const source = given ? "From your model." : `Learned from ${count(learned, "picture")}.`;
  if (!measured) return `${source} The next finished picture tests them.`;
  return `${source} Tested on ${count(measured, "picture")} that it had not yet seen.`;
}

/** @param {number} part @param {number} whole */
const percent = (part, whole) => (whole ? `${Math.floor((100 * part) / whole)}%` : "–");

export class Panel {
  /** @type {Map<Command, HTMLButtonElement>} */ #buttons = new Map();
  #strip = /** @type {HTMLCanvasElement} */ (byId("strip"));
  /** What the classes and the strip were last drawn from. */ #drawn = { classes: "", strip: "" };

  /** @param {Editor} editor @param {Record<string, Command[]>} commands
   * @param {(action: () => unknown) => void} perform */
  constructor(editor, commands, perform) {
    this.editor = editor;
    this.perform = perform;
    for (const [place, group] of Object.entries(commands)) {
      for (const command of group) {
        const button = make("button", make("span"), make("kbd", command.keys[0]));
        button.classList.toggle("primary", Boolean(command.primary));
        button.onclick = ({ detail }) => (detail < 2 || command.repeats) && perform(command.run);
        document.querySelector(`[data-commands=${place}]`)?.append(button);
        this.#buttons.set(command, button);
      }
    }
    this.#strip.onclick = ({ offsetX }) => {
      const share = offsetX / this.#strip.clientWidth;
      perform(() => editor.goTo(Math.floor(share * editor.overview.statuses.length)));
    };
  }

  draw() {
    const { picture, overview, saver } = this.editor;
    const done = countOf(overview, "done");
    const boxes = overview.counts.reduce((sum, n) => sum + n, 0);
    const isEmpty = picture.status === "done" && !picture.regions.length;
    setText("name", picture.name);
    setText("status", isEmpty ? "empty" : STATUS_NAMES[picture.status]);
    const colour = picture.status === "new" ? "quiet" : picture.status;
    byId("status").style.setProperty("--colour", `var(--${colour})`);
    const total = count(overview.statuses.length, "picture");
    setText("progress", `${done.toLocaleString("en")} of ${total} · ${count(boxes, "box")}`);
    const unsaved = `${count(saver.pending, "change")} not yet in`;
    setText("saved", `${saver.pending ? unsaved : "Saved in"} ${overview.file}`);
    document.body.setAttribute("aria-busy", `${this.editor.leaving}`);
    setText("advice", advice(this.editor));
    this.#drawModel(overview.model);
    this.#drawClasses();
    this.#drawStrip();
    for (const [{ title, enabled, pressed }, button] of this.#buttons) {
      const [text, [span]] = [typeof title === "string" ? title : title(), button.children];
      if (span.textContent !== text) span.textContent = text;
      button.disabled = enabled ? !enabled() : false;
      if (pressed) button.setAttribute("aria-pressed", `${pressed()}`);
    }
  }

  /** @param {Model} model */
  #drawModel(model) {
    const right = model.right - model.renamed;
    byId("training").hidden = !model.training;
    byId("quality").hidden = !model.measured;
    setText("found", percent(model.right, model.right + model.adjusted + model.drawn));
    setText("right", percent(right, model.right + model.adjusted + model.deleted));
    setText("model", modelText(model));
  }

  #drawClasses() {
    const { overview, pen, selected } = this.editor;
    const chosen = (selected ?? pen).ignored ? null : currentLabel(this.editor);
    const state = JSON.stringify([overview.classes, overview.counts, chosen]);
    if (state === this.#drawn.classes) return;
    this.#drawn.classes = state;
    const buttons = overview.classes.map((name, label) => {
      const key = label < NUMBERED_CLASSES ? make("kbd", `${label + 1}`) : "";
      const boxes = make("small", `${overview.counts[label]}`);
      const button = make("button", make("span", name), boxes, key);
      button.style.setProperty("--colour", colourOf(label));
      button.setAttribute("aria-pressed", `${label === chosen}`);
      button.onclick = () => this.perform(() => chooseClass(this.editor, label));
      return button;
    });
    byId("classes").replaceChildren(...buttons);
  }

  #drawStrip() {
    const { overview, picture } = this.editor;
    const { statuses, disputed } = overview;
    const width = this.#strip.clientWidth;
    const state = `${statuses} ${disputed} ${picture.index} ${width}`;
    const context = this.#strip.getContext("2d");
    if (state === this.#drawn.strip || !context) return;
    this.#drawn.strip = state;
    this.#strip.width = width;
    const [style, step] = [getComputedStyle(this.#strip), width / statuses.length];
    /** @param {string} colour @param {number[]} indices */
    const paint = (colour, indices, least = 1) => {
      context.fillStyle = style.getPropertyValue(`--${colour}`);
      for (const index of indices) {
        const [left, right] = [Math.round(index * step), Math.round((index + 1) * step)];
        context.fillRect(left, 0, Math.max(least, right - left - 1), 1);
      }
    };
    const all = Array.from(statuses, (_, index) => index);
    for (const status of Object.keys(STATUS_NAMES)) {
      const indices = all.filter((index) => statuses[index] === status[0]);
      paint(status, indices);
    }
    paint("disputed", disputed, 3);
    paint("text", [picture.index], 3);
  }
}
