// A screenful of thumbnails: the finished pictures, or those whose proposals are confident.

import * as api from "./api.js";
import { dialogById, toast } from "./dialogs.js";
import { byId, colourOf, count, indicesOf, make, setText } from "./dom.js";
import { accepted, isProposal, likely } from "./regions.js";

/** @import { Picture, Region } from "./api.js" */
/** @import { Editor } from "./editor.js" */
/** @typedef {{picture: Picture, regions: Region[], size: number[]}} Item */

const SCREENFUL = 12; // the style sheet fits so many without scrolling
const MOST_TRIED = 10 * SCREENFUL; // pictures, in the search for one screenful
const SEEING_MS = 500;

const dialog = dialogById("sheet");
const [back, forward, accept] = ["sheet-back", "sheet-forward", "sheet-accept"].map(
  (id) => /** @type {HTMLButtonElement} */ (byId(id)),
);
/** Counts the screenfuls, so that one that is still loading can tell that it was left. */
let turn = 0;
/** Pictures that the user has taken out are not offered again. @type {Set<number>} */
const takenOut = new Set();

byId("sheet-close").onclick = () => dialog.close();
dialog.addEventListener("keydown", (event) => {
  const pressesButton = event.key === "Enter" && event.target instanceof HTMLButtonElement;
  const button = { ArrowLeft: back, ArrowRight: forward, Enter: accept }[event.key];
  if (!button || button.hidden || pressesButton) return;
  event.preventDefault(); // the click may close the dialog, and the key must not reach the page
  if (!event.repeat) button.click();
});

/** @param {string} title @param {string} text @returns {() => boolean} whether it is still shown */
function begin(title, text) {
  const own = ++turn;
  setText("sheet-title", title);
  setText("sheet-text", text);
  byId("thumbnails").replaceChildren();
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  return () => dialog.open && own === turn;
}

/** @param {Item} item @param {string[]} classes */
async function thumbnail({ picture, regions, size: [width, height] }, classes) {
  const image = await api.image(picture.index, true).catch((error) => {
    if (picture.status !== "done") throw error; // what cannot be seen cannot be accepted
    return error.message;
  });
  const frame = make("div", image);
  frame.style.setProperty("--aspect", `${width / height}`);
  for (const region of regions) {
    const named = classes.length > 1 && !region.ignored;
    const box = make("div", named ? make("span", classes[region.label]) : "");
    const [x, y, w, h] = region.box.map(
      (value, i) => `${(100 * value) / (i % 2 ? height : width)}%`,
    );
    Object.assign(box.style, { left: x, top: y, width: w, height: h });
    box.className = `mark${region.ignored ? " ignored" : isProposal(region) ? " dashed" : ""}`;
    box.style.setProperty("--colour", region.ignored ? "var(--quiet)" : colourOf(region.label));
    frame.append(box);
  }
  const button = make("button", frame);
  button.title = picture.name;
  return button;
}

/** A click opens the picture. @param {Editor} editor @param {number} first of the finished ones */
export async function showFinished(editor, first = 0) {
  await editor.saver.queue;
  const overview = await api.overview();
  const finished = indicesOf(overview, "done");
  const chosen = finished.slice(first, first + SCREENFUL);
  const which = `${first + 1} to ${first + chosen.length} of ${finished.length}`;
  const isShown = begin("Finished pictures", `${which}. Click one to change it.`);
  [back.hidden, accept.hidden] = [false, true];
  [back.disabled, forward.disabled] = [!first, first + SCREENFUL >= finished.length];
  back.onclick = () => showFinished(editor, first - SCREENFUL);
  forward.onclick = () => showFinished(editor, first + SCREENFUL);
  for (const index of chosen) {
    const picture = await api.picture(index);
    const button = await thumbnail({ ...picture, picture }, overview.classes);
    if (!isShown()) return;
    button.onclick = () => {
      dialog.close();
      editor.goTo(index);
    };
    byId("thumbnails").append(button);
  }
}

/** @param {number} index @returns {Promise<Item | null>} */
async function confidentItem(index) {
  const [picture, proposals] = await Promise.all([api.picture(index), api.proposals(index)]);
  if (picture.status !== "new" || !proposals?.confident) return null;
  return { picture, regions: likely(proposals), size: proposals.size };
}

/** A click takes a picture out, and Enter finishes the rest.
 * @param {Editor} editor @param {number[]} waiting the pictures that have not been offered yet */
export async function showConfident(editor, waiting = indicesOf(editor.overview, "new")) {
  const isShown = begin("Confident proposals", "Looking for pictures that the model is sure of…");
  /** @type {Set<Item>} */
  const chosen = new Set();
  const left = waiting.filter((index) => index !== editor.picture.index && !takenOut.has(index));
  const showCount = () => setText("sheet-count", `Accept ${count(chosen.size, "picture")}`);
  [back.hidden, accept.hidden, accept.disabled, forward.disabled] = [true, false, true, true];
  showCount();
  for (let tried = 0, found = 0; left.length && tried < MOST_TRIED && found < SCREENFUL; tried++) {
    const item = await confidentItem(/** @type {number} */ (left.shift())).catch(() => null);
    const button = item && (await thumbnail(item, editor.overview.classes).catch(() => null));
    if (!isShown()) return;
    if (!item || !button) continue;
    found++;
    chosen.add(item);
    button.onclick = () => {
      const { index } = item.picture;
      if (chosen.delete(item)) takenOut.add(index);
      else if (takenOut.delete(index)) chosen.add(item);
      button.setAttribute("aria-pressed", `${takenOut.has(index)}`);
      showCount();
    };
    byId("thumbnails").append(button);
    showCount();
  }
  const advice = "Click each picture that has a wrong or a missing box: it stays unfinished.";
  const none = left.length ? "The model is sure of none of these." : "No confident one is left.";
  const isEmpty = !byId("thumbnails").children.length;
  setText("sheet-text", isEmpty ? `${none} Label some more pictures one by one.` : advice);
  await new Promise((resolve) => setTimeout(resolve, SEEING_MS));
  if (!isShown()) return;
  [accept.disabled, forward.disabled] = [isEmpty, !left.length];
  forward.onclick = () => showConfident(editor, left);
  accept.onclick = () => {
    const items = [...chosen].map((item) => ({ ...item, regions: item.regions.map(accepted) }));
    if (items.length) editor.finishAll(items);
    if (left.length) return showConfident(editor, left);
    dialog.close();
    toast(`Finished ${count(items.length, "picture")}. Z undoes that.`);
  };
}
