// The server's side of things: see session.py. Paths are relative, and so carry the link's token.

/** @import { Rect } from "./geometry.js" */

/** A label, or with a score a proposal. Never changed, only replaced.
 * @typedef {{box: Rect, label: number, ignored: boolean, score: number | null}} Region */
/** @typedef {"new" | "open" | "unchecked" | "skipped" | "done"} Status */
/** @typedef {{status: Status, regions: Region[], confirmed: boolean, size: number[]}} Content */
/** `unlabelled` and `unfound` are where the model disagrees with a finished picture.
 * @typedef {Content & {index: number, id: string, name: string, revision: string,
 *   unlabelled: Region[], unfound: Rect[]}} Picture */
/** @typedef {{regions: Region[], threshold: number, confident: boolean, size: number[]}} Proposals */
/** @typedef {{ready: boolean, given: boolean, training: boolean, failed: boolean,
 *   learned: number, firstBoxes: number, measured: number,
 *   right: number, adjusted: number, drawn: number, deleted: number, renamed: number}} Model */
/** The training in full: see final_model.py.
 * @typedef {{state: "idle" | "running" | "done" | "failed", file: string, commands: string[],
 *   step: {label: string, done: number, total: number} | null, warnings: string[], error: string,
 *   verdict: {word: string, causes: string[], recall: number | null,
 *     false_per_image: number | null} | null}} Final */
/** `list` changes if the server is started again with other pictures.
 * @typedef {{file: string, list: number, statuses: string, classes: string[], counts: number[],
 *   disputed: number[], model: Model, final: Final}} Overview */

/** The server understood and said no. */
export class Refusal extends Error {}
/** A refusal that is final: what the request was about has changed since. */
export class Conflict extends Refusal {}
/** The server is gone, or another has taken its place. */
export class Unreachable extends Error {}

export const NO_ANSWER = "The server does not answer.";
const STALE = "This link is stale: its port now serves another label file.";

/** @param {string} path @param {string} method @param {unknown} [body] */
async function ask(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const request = fetch(path, { method, headers, body: JSON.stringify(body) });
  const answer = await request
    .then(async (response) => ({ response, blob: await response.blob() }))
    .catch(() => Promise.reject(new Unreachable(NO_ANSWER)));
  const { ok, status } = answer.response;
  if (ok) return answer.blob;
  if (status === 403) throw new Unreachable(STALE);
  const { error } = await answer.blob
    .text()
    .then(JSON.parse)
    .catch(() => ({}));
  const Kind = status === 409 ? Conflict : Refusal;
  throw new Kind(error ?? `The server failed (${status}): see its terminal.`);
}

/** @type {(...request: Parameters<typeof ask>) => Promise<any>} */
const json = async (...request) => JSON.parse(await (await ask(...request)).text());

/** @returns {Promise<Overview>} */
export const overview = () => json("overview");

/** @param {number} index @returns {Promise<Picture>} */
export const picture = (index) => json(`pictures/${index}`);

/** @param {number} index @returns {Promise<Proposals | null>} null while there is no model */
export async function proposals(index) {
  const found = await json(`pictures/${index}/proposals`);
  return found.regions ? found : null;
}

/** @param {number[]} passed @returns {Promise<number | null>} */
export async function next(passed) {
  return (await json(`next?${passed.map((index) => `passed=${index}`).join("&")}`)).index;
}

/** @param {(Content & {id: string, revision?: string})[]} pictures @param {string[]} classes
 * @returns {Promise<string[]>} the new revisions */
export async function put(pictures, classes) {
  return (await json("pictures", "PUT", { pictures, classes })).revisions;
}

/** @param {{old?: string, new?: string, undo?: string}} change
 * @returns {Promise<string>} the ticket that undoes it */
export const changeClass = async (change) => (await json("classes", "POST", change)).ticket;

/** @param {boolean} wanted @returns {Promise<Final>} */
export const train = (wanted) => json("training", wanted ? "POST" : "DELETE", {});

export const finish = () => json("finish", "POST", {});

/** Decoded, so that it shows at once. @param {number} index */
export async function image(index, small = false) {
  const element = new Image();
  element.alt = small ? "" : "The picture to label";
  element.src = URL.createObjectURL(await ask(`pictures/${index}/image${small ? "?small" : ""}`));
  await element.decode().finally(() => URL.revokeObjectURL(element.src));
  return element;
}
