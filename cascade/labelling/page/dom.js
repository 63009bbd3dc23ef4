// Makes and finds elements, and words the counts. Names only ever go in as text.

/** @import { Overview, Status } from "./api.js" */

// Bright on most photos, and far from the red of a dispute.
const HUES = [150, 45, 200, 300, 85, 265, 25, 180, 230];

/** @param {number} label */
export function colourOf(label) {
  const shift = 11 * Math.floor(label / HUES.length);
  return `hsl(${HUES[label % HUES.length] + shift} 95% 62%)`;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {(Node | string)[]} children */
export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** Only if it differs, since a screen reader would say it again.
 * @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`;
}

/** @param {Overview} overview @param {Status} status */
export const indicesOf = ({ statuses }, status) =>
  [...statuses].flatMap((letter, index) => (letter === status[0] ? [index] : []));

/** @param {Overview} overview @param {Status} status */
export const countOf = ({ statuses }, status) => statuses.split(status[0]).length - 1;

/** @param {Overview} overview */
export function leftOut(overview) {
  const n = overview.statuses.length - countOf(overview, "done");
  const begun = countOf(overview, "open");
  const also = begun ? `, ${begun} of them in progress` : "";
  return n ? `${count(n, "unfinished picture")} will not be trained on${also}.` : "";
}
