// The picture that is being labelled: loading it, changing it, undoing, and going on to the next.

import * as api from "./api.js";
import { displaces, isProposal, likely, sameLabels, within } from "./regions.js";
import { Saver } from "./saver.js";

/** @import { Content, Overview, Picture, Proposals, Region } from "./api.js" */
/** @typedef {{picture: Picture, image: HTMLImageElement | null, problem: string,
 *   proposals: Proposals | null}} Loaded */
/** @typedef {Content & {selected?: Region | null}} State */
/** @typedef {{index: number, id: string, before: State, after: State}} Edit */
/** One step of Undo: edits to pictures, or a change to the classes, which the server takes back.
 * @typedef {{edits: Edit[], ticket?: string}} Change */

const PASSED = 50; // the pictures last seen, which are not offered again while others are left

/** @param {number} index @returns {Promise<Loaded>} */
async function load(index) {
  let problem = "";
  const image = api.image(index).catch((error) => {
    if (error instanceof api.Unreachable) throw error;
    problem = error.message;
    return null;
  });
  const [picture, element] = await Promise.all([api.picture(index), image]);
  return { picture, image: element, problem, proposals: null };
}

/** @param {Content} content @returns {Content} */
const contentOf = ({ status, regions, confirmed, size }) => ({ status, regions, confirmed, size });

export class Editor {
  /** Only a click, J or W selects a box. @type {Region | null} */ selected = null;
  /** @type {Change[]} */ undos = [];
  /** @type {Change[]} */ redos = [];
  /** The pictures before this one. @type {number[]} */ seen = [];
  /** What the next box becomes. */ pen = { label: 0, ignored: false };
  /** While true, keys would act on a picture that is about to go. */ leaving = false;
  /** While true, proposals wait, since the boxes must not change under a drag. */ dragging = false;
  /** When the picture appeared, or 0 once the user has changed it. */ shownAt = 0;
  onChange = () => {};
  /** @type {(text: string) => void} */ onMessage = () => {};

  /** @type {Promise<Loaded | null>} */ #ahead = Promise.resolve(null);
  /** Proposals come once, so that they never change under the user's eyes. */ #awaits = false;
  /** A save was refused, so the picture must be loaded again. */ #isOutdated = false;

  /** @param {Overview} overview @param {Loaded} first */
  constructor(overview, first) {
    this.overview = overview;
    this.current = first;
    this.saver = new Saver(
      () => this.onChange(),
      (why) => {
        this.onMessage(`Not saved. ${why}`);
        [this.undos, this.redos, this.#isOutdated] = [[], [], true];
        this.saver.queue.then(() => this.refresh()).catch(() => {});
      },
    );
    this.#show(first);
  }

  /** At the picture that the address names, as after a reload, or else at the best to label. */
  static async open() {
    const overview = await api.overview();
    const named = Number(location.hash.slice(1)) - 1;
    const index = overview.statuses[named] ? named : ((await api.next([])) ?? 0);
    return new Editor(overview, await load(index));
  }

  get picture() {
    return this.current.picture;
  }

  /** The picture's far corner. */
  get limit() {
    const { image } = this.current;
    return { x: image?.naturalWidth ?? 0, y: image?.naturalHeight ?? 0 };
  }

  /** All that the model sees where there is no box yet, however unlikely. */
  get hints() {
    return this.#unmet(this.current.proposals?.regions ?? []);
  }

  /** @param {Region[]} proposals */
  #unmet(proposals) {
    return proposals.filter((each) => !this.picture.regions.some((r) => displaces(r, each)));
  }

  // Changes

  /** @param {Partial<Content>} change @param {Region | null} selected
   * @param {boolean} continues the last change, as a held key does, and is undone with it */
  commit(change, selected = null, continues = false) {
    const { picture, limit } = this;
    const before = { ...contentOf(picture), selected: this.selected };
    /** @type {State} */
    const after = { ...before, status: before.status === "done" ? "done" : "open", ...change };
    after.selected = selected;
    if (this.current.image) {
      after.size = [limit.x, limit.y];
      after.regions = within(after.regions, limit);
    }
    const last = this.undos.at(-1)?.edits[0];
    if (continues && before.selected && last?.after.selected === before.selected)
      last.after = after;
    else this.undos.push({ edits: [{ index: picture.index, id: picture.id, before, after }] });
    this.redos = [];
    this.#apply([{ id: picture.id, state: after }]);
  }

  /** @param {{id: string, state: State}[]} states */
  #apply(states) {
    const own = states.find(({ id }) => id === this.picture.id)?.state;
    if (own) {
      Object.assign(this.picture, contentOf(own));
      this.selected = own.regions.find((region) => region === own.selected) ?? null;
      this.shownAt = 0;
    }
    const pictures = states.map(({ id, state }) => ({ ...contentOf(state), id }));
    this.saver.save(pictures, this.overview.classes);
    this.onChange();
  }

  /** Add, change or delete a region. It stays selected if it was, and replaces proposals under it.
   * @param {Region | null} old @param {Region | null} region */
  replace(old, region, continues = false) {
    const stays = (/** @type {Region} */ r) =>
      r === old || !region || !isProposal(r) || !displaces(region, r);
    const kept = this.picture.regions.filter(stays);
    const changed = old ? kept.map((r) => (r === old ? region : r)) : [...kept, region];
    const selected = old && old === this.selected ? region : null;
    this.commit({ regions: changed.filter((r) => r !== null) }, selected, continues);
  }

  /** @param {Region | null} region */
  select(region) {
    this.selected = region;
    this.onChange();
  }

  /** Finish other pictures than the one shown, as one change.
   * @param {{picture: Picture, regions: Region[], size: number[]}[]} screenful */
  finishAll(screenful) {
    /** @type {Edit[]} */
    const edits = screenful.map(({ picture, regions, size }) => {
      const { index, id, revision } = picture;
      this.saver.revisions.set(id, revision);
      const before = contentOf(picture);
      return { index, id, before, after: { ...before, status: "done", regions, size } };
    });
    this.undos.push({ edits });
    this.redos = [];
    this.#apply(edits.map(({ id, after }) => ({ id, state: after })));
    this.#lookAhead();
  }

  /** @param {Parameters<typeof api.changeClass>[0]} change */
  async changeClass(change) {
    this.undos.push({ edits: [], ticket: await this.#sendClassChange(change) });
    this.redos = [];
    this.onChange();
  }

  /** @param {Parameters<typeof api.changeClass>[0]} change */
  #sendClassChange(change) {
    return this.#busy(async () => {
      await this.saver.queue;
      const ticket = await api.changeClass(change);
      const [overview, stored] = await Promise.all([api.overview(), load(this.picture.index)]);
      const hasShifted = overview.classes.length < this.overview.classes.length;
      this.#takeOverview(overview);
      if (hasShifted || stored.picture.revision !== this.saver.revisions.get(this.picture.id)) {
        this.#show(stored);
      } else this.#lookAhead();
      return ticket;
    });
  }

  /** Undo, or redo, on whichever picture the change was made. @param {boolean} back */
  async step(back) {
    const [from, to] = back ? [this.undos, this.redos] : [this.redos, this.undos];
    const change = from.at(-1);
    if (!change) return;
    const { edits, ticket } = change;
    try {
      if (ticket) change.ticket = await this.#sendClassChange({ undo: ticket });
      else await this.#restore(edits, back);
      to.push(change);
    } catch (error) {
      if (!(error instanceof api.Conflict)) throw error;
      this.onMessage(error.message);
    }
    from.pop();
    this.onChange();
  }

  /** @param {Edit[]} edits @param {boolean} back */
  async #restore(edits, back) {
    const [{ index }] = edits;
    if (edits.length === 1 && index !== this.picture.index) await this.goTo(index);
    const read = (/** @type {Edit} */ { index }) =>
      index === this.picture.index ? this.picture : this.saver.queue.then(() => api.picture(index));
    const stored =
      edits.length === 1 ? [this.picture] : await this.#busy(() => Promise.all(edits.map(read)));
    if (edits.some((edit, i) => !sameLabels(stored[i], back ? edit.after : edit.before))) {
      throw new api.Conflict("That picture has changed in another tab since.");
    }
    for (const { id, revision } of stored) {
      if (id !== this.picture.id) this.saver.revisions.set(id, revision);
    }
    this.#awaits = false;
    this.#apply(edits.map(({ id, before, after }) => ({ id, state: back ? before : after })));
    if (edits.length === 1) return;
    this.#lookAhead();
    this.onMessage(`${edits.length} pictures are ${back ? "unfinished" : "finished"} again.`);
  }

  /** @param {"done" | "skipped"} status @param {Region[]} regions */
  async finish(status, regions) {
    const { unlabelled, unfound } = this.picture;
    const confirmed = this.picture.confirmed || unlabelled.length + unfound.length > 0;
    this.#awaits = false;
    this.commit({ status, regions, confirmed });
    await this.goOn();
  }

  // Proposals

  /** Ask the model. What it proposes joins the picture if that has been waiting for it. */
  async #propose() {
    const loaded = this.current;
    loaded.proposals = await api.proposals(loaded.picture.index);
    if (loaded === this.current) this.addAwaited();
    this.onChange();
  }

  addAwaited() {
    const { picture, proposals } = this.current;
    if (!this.#awaits || !proposals || this.dragging || this.leaving) return;
    this.#awaits = false;
    const regions = [...picture.regions, ...this.#unmet(likely(proposals))];
    const state = { ...contentOf(picture), regions, selected: this.selected };
    if (picture.status === "new") picture.regions = regions;
    else this.#apply([{ id: picture.id, state }]);
  }

  async askAgain() {
    const proposals = await this.#busy(() => api.proposals(this.picture.index));
    const added = proposals ? this.#unmet(likely(proposals)) : [];
    this.current.proposals = proposals;
    if (added.length) this.commit({ regions: [...this.picture.regions, ...added] }, this.selected);
    else this.onMessage("The model has nothing to add.");
  }

  // Going from picture to picture

  /** @param {Loaded} loaded */
  #show(loaded) {
    const { picture } = loaded;
    this.saver.revisions.set(picture.id, picture.revision);
    this.current = loaded;
    this.selected = null;
    this.pen = { ...this.pen, ignored: false };
    this.shownAt = performance.now();
    this.#awaits = picture.status === "new";
    this.#isOutdated = false;
    picture.regions = [...picture.regions, ...this.#unmet(picture.unlabelled)];
    if (loaded.image && !loaded.proposals) this.#propose().catch(() => {});
    history.replaceState(null, "", `#${picture.index + 1}`);
    this.#lookAhead();
  }

  #lookAhead() {
    // A failure shows when that picture is asked for in earnest.
    this.#ahead = this.#loadNext().catch(() => null);
    this.#proposeAhead();
  }

  async #loadNext() {
    const { index } = this.picture;
    await this.saver.queue;
    const next =
      (await api.next([index, ...this.seen.slice(-PASSED)])) ?? (await api.next([index]));
    return next === null ? null : load(next);
  }

  async #proposeAhead() {
    const ahead = await this.#ahead;
    if (ahead?.image) ahead.proposals = await api.proposals(ahead.picture.index).catch(() => null);
  }

  /** Takes no edit until the work is done. @template T @param {() => Promise<T>} work */
  async #busy(work) {
    this.leaving = true;
    this.saver.begun++;
    this.onChange();
    try {
      return await work();
    } finally {
      this.leaving = false;
      this.addAwaited();
      this.onChange();
    }
  }

  /** @param {() => Promise<Loaded | null>} loading @param {boolean} remember */
  #leave(loading, remember = true) {
    return this.#busy(async () => {
      const loaded = await loading();
      if (!loaded) return this.onMessage("There is no other picture left to label.");
      if (remember && loaded.picture.index !== this.picture.index)
        this.seen.push(this.picture.index);
      this.#show(loaded);
    });
  }

  /** @param {number} index */
  goTo(index, remember = true) {
    if (this.saver.problem) throw new api.Refusal("That needs the server. This picture does not.");
    return this.#leave(() => this.saver.queue.then(() => load(index)), remember);
  }

  goOn() {
    return this.#leave(async () => {
      const ahead = await this.#ahead;
      const isTaken = !ahead || "ds".includes(this.overview.statuses[ahead.picture.index]);
      return isTaken ? this.#loadNext() : ahead;
    });
  }

  async goBack() {
    const index = this.seen.at(-1);
    if (index === undefined) return;
    await this.goTo(index, false);
    this.seen.pop();
    this.onChange();
  }

  /** The pen keeps its class, wherever that now stands. @param {Overview} overview */
  #takeOverview(overview) {
    const { classes } = overview;
    const label = classes.indexOf(this.overview.classes[this.pen.label]);
    const wasRenamed = classes.length === this.overview.classes.length;
    this.pen = { ...this.pen, label: label >= 0 ? label : wasRenamed ? this.pen.label : 0 };
    this.overview = overview;
  }

  /** Catch up with the model, with other tabs, and with a server that was started again. */
  async refresh() {
    const { saver } = this;
    const [begun, wasIdle] = [saver.begun, !saver.pending];
    const isQuiet = () => wasIdle && begun === saver.begun && !this.leaving && !this.dragging;
    const overview = await api.overview();
    if (overview.list !== this.overview.list) return isQuiet() ? location.reload() : undefined;
    const stored = await api.picture(this.picture.index);
    const hasLearned = overview.model.learned !== this.overview.model.learned;
    const keepsClasses = this.overview.classes.every((name, i) => name === overview.classes[i]);
    if (!isQuiet() && (!keepsClasses || begun !== saver.begun)) return;
    this.#takeOverview(overview);
    this.onChange();
    if (hasLearned) this.#proposeAhead();
    const wasChanged = !keepsClasses || stored.revision !== saver.revisions.get(stored.id);
    if (isQuiet() && (wasChanged || this.#isOutdated)) {
      if (!this.#isOutdated)
        this.onMessage("Another tab has changed this. It is shown as it is now.");
      await this.goTo(stored.index);
    } else if (this.current.image && overview.model.ready && (hasLearned || this.#awaits)) {
      this.#propose().catch(() => {});
    }
  }
}
