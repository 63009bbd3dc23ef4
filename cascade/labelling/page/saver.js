// Sends changes in their order, without making the user wait. It keeps them until they are saved.

import * as api from "./api.js";

const RETRY_MS = 500;

export class Saver {
  /** What each picture was when we last read or wrote it, by id. @type {Map<string, string>} */
  revisions = new Map();
  /** Counts the changes, so that a reader can tell whether one overtook it. */
  begun = 0;
  pending = 0;
  /** Why the last try failed, if it did. */
  problem = "";
  queue = Promise.resolve();

  /** @param {() => void} onChange @param {(why: string) => void} onConflict */
  constructor(onChange, onConflict) {
    this.onChange = onChange;
    this.onConflict = onConflict;
  }

  /** @param {(api.Content & {id: string})[]} pictures @param {string[]} classes */
  save(pictures, classes) {
    this.begun++;
    this.pending++;
    this.queue = this.queue.then(async () => {
      while (!(await this.#send(pictures, classes))) {
        this.onChange();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      this.problem = "";
      this.pending--;
      this.onChange();
    });
  }

  /** @param {(api.Content & {id: string})[]} pictures @param {string[]} classes
   * @returns {Promise<boolean>} false if it is worth another try */
  async #send(pictures, classes) {
    const sent = pictures.map((each) => ({ ...each, revision: this.revisions.get(each.id) }));
    try {
      const revisions = await api.put(sent, classes);
      for (const [i, { id }] of sent.entries()) this.revisions.set(id, revisions[i]);
    } catch (error) {
      this.problem = /** @type {Error} */ (error).message;
      if (!(error instanceof api.Conflict)) return false;
      this.onConflict(error.message);
    }
    return true;
  }
}
