import { THRESHOLD, TRACKER, unpack } from "./tables.mjs";

const MOST_LINES = 32;
const TRACK_RANGE = 1 << 18;
const NO_CLASS = "object";
const LINES_AT = 65536; // past the page that the WebAssembly keeps for itself
const FOUND_AT = LINES_AT + 24 * MOST_LINES;

/** @typedef {(...numbers: number[]) => number} TrackerCall */
const tracking =
  /** @type {{memory: WebAssembly.Memory, trackBytes: TrackerCall, follow: TrackerCall}} */ (
    (await WebAssembly.instantiate(await unpack(TRACKER))).instance.exports
  );

/** @param {number[]} numbers */
function areCoordinates(numbers) {
  return numbers.every((number) => typeof number === "number" && Math.abs(number) <= TRACK_RANGE);
}

/** @typedef {import("./module.d.mts").Tally} Tally */
/** @param {Tally} tally @param {string} name @param {number} change */
function addTo(tally, name, change) {
  tally[name] = (tally[name] ?? 0) + change;
  if (!tally[name]) delete tally[name];
}

export class Tracker {
  #tracks = new Uint8Array();
  #nIds = 0;
  #started = false;
  /** @type {(string | null)[]} */
  #labels = [];
  /** The objects that still have a track, each with the tallies that it is in.
   * @type {Map<number, {name: string, confirmed: number, tallies: Tally[]}>} */
  #objects = new Map();
  /** @type {number[][]} */
  #lines;

  /** @param {import("./module.d.mts").TrackerOptions} options */
  constructor(options = {}) {
    const { frameRate = 30, threshold = THRESHOLD, patience = 2, lines = [], ...rest } = options;
    for (const name in rest) throw new TypeError(`Tracker has no option ${name}.`);
    if (!(frameRate > 0 && patience >= 0 && patience <= 2000) || Number.isNaN(+threshold)) {
      throw new RangeError("frameRate is above 0, patience from 0 to 2000, threshold a number.");
    }
    this.#lines = lines.map((line) => Array.from(line, Math.round));
    const isLine = (/** @type {number[]} */ line) =>
      line.length === 4 && areCoordinates(line) && (line[0] !== line[2] || line[1] !== line[3]);
    if (lines.length > MOST_LINES || !this.#lines.every(isLine)) {
      throw new RangeError(`lines takes up to ${MOST_LINES} of [x1, y1, x2, y2], in pixels.`);
    }
    this.frameRate = frameRate;
    this.threshold = threshold;
    this.patience = patience;
    const tally = () => /** @type {Tally} */ (Object.create(null)); // a class may have any name
    this.counts = {
      objects: tally(),
      lines: lines.map(() => ({ forward: tally(), backward: tally() })),
    };
  }

  get weakThreshold() {
    return Math.min(this.threshold, this.threshold / 3);
  }

  /** @type {import("./module.d.mts").Tracker["update"]} */
  update(boxes, { width, height } = { width: 0, height: 0 }) {
    const tracks = this.#follow(boxes, width, height).filter((track) => track.id);
    tracks.sort((a, b) => a.id - b.id);
    this.#nIds = Math.max(this.#nIds, tracks.at(-1)?.id ?? 0);
    this.#count(tracks);
    return tracks.flatMap(({ x, y, w, h, score, label, id, visible }) => {
      if (width) {
        [w, h] = [
          Math.min(x + w, width) - Math.max(x, 0),
          Math.min(y + h, height) - Math.max(y, 0),
        ];
        [x, y] = [Math.max(x, 0), Math.max(y, 0)];
      }
      return visible && w > 0 && h > 0 ? { x, y, w, h, score, label: this.#labels[label], id } : [];
    });
  }

  /** @param {import("./module.d.mts").Box[]} boxes @param {number} width @param {number} height */
  #follow(boxes, width, height) {
    const found = boxes.flatMap(({ x, y, w, h, score, label = null }) => {
      if (!areCoordinates([x, y, w, h]) || typeof score !== "number") {
        throw new TypeError("update takes boxes as detect gives them.");
      }
      if (!this.#labels.includes(label)) this.#labels.push(label);
      return [...[x, y, w, h].map(Math.round), score, this.#labels.indexOf(label)];
    });
    const { memory, trackBytes, follow } = tracking;
    const tracksAt = FOUND_AT + 8 * found.length;
    const end = tracksAt + this.#tracks.length + boxes.length * trackBytes();
    memory.grow(Math.max(0, Math.ceil((end - memory.buffer.byteLength) / 65536)));
    new Int32Array(memory.buffer, LINES_AT).set(this.#lines.flatMap((line) => [...line, 0, 0]));
    new Float64Array(memory.buffer, FOUND_AT).set(found);
    new Uint8Array(memory.buffer, tracksAt).set(this.#tracks);
    const nTracks = follow(
      ...[tracksAt, this.#tracks.length / trackBytes(), FOUND_AT, boxes.length],
      ...[LINES_AT, this.#lines.length, this.frameRate, this.threshold, this.patience],
      ...[width, height, this.#nIds, +this.#started],
    );
    this.#started = true;
    this.#tracks = new Uint8Array(memory.buffer, tracksAt, nTracks * trackBytes()).slice();
    return Array.from({ length: nTracks }, (_, index) => {
      const at = tracksAt + index * trackBytes();
      const [score] = new Float64Array(memory.buffer, at, 1);
      const [x, y, w, h, id, visible, confirmed, label, usualLabel, forward, backward] =
        new Int32Array(memory.buffer, at + 8, 11);
      return { score, x, y, w, h, id, visible, confirmed, label, usualLabel, forward, backward };
    });
  }

  /** An object counts under its usual class, which may yet be corrected.
   * @param {Record<string, number>[]} tracks */
  #count(tracks) {
    const before = this.#objects;
    this.#objects = new Map();
    for (const { id, confirmed, usualLabel, forward, backward } of tracks) {
      const tallies = [...(before.get(id)?.tallies ?? [this.counts.objects])];
      this.counts.lines.forEach((line, index) => {
        if ((forward >> index) & 1) tallies.push(line.forward);
        if ((backward >> index) & 1) tallies.push(line.backward);
      });
      const name = this.#labels[usualLabel] ?? NO_CLASS;
      for (const tally of tallies) addTo(tally, name, 1);
      this.#objects.set(id, { name, confirmed, tallies });
    }
    for (const [id, { name, confirmed, tallies }] of before) {
      if (confirmed && !this.#objects.has(id)) continue; // it has gone, and its counts stand
      for (const tally of tallies) addTo(tally, name, -1);
    }
  }
}
