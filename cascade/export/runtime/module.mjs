import { CLASSES, NEEDS_COLOUR, RUNTIME, TABLES, TABLES_AT } from "./tables.mjs";

// Bytes to a pixel, and the runtime's cascade_format for them.
const FORMATS = new Map([
  [1, 0],
  [3, 2],
  [4, 4],
]);
const PAGE_BYTES = 65536;
const BOX_BYTES = 32;
// The room for boxes and for hits starts at this, and doubles when a frame needs more.
const FIRST_SPARE_BYTES = 1 << 20;
const MOST_SPARE_BYTES = 256 << 20;

/** @param {string} base64 */
async function unpack(base64) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @typedef {(...numbers: number[]) => number} Call */
const runtime = /** @type {{memory: WebAssembly.Memory, prepare: Call, detect: Call}} */ (
  (await WebAssembly.instantiate(await unpack(RUNTIME))).instance.exports
);

/** The memory, grown to hold `size` bytes. @param {number} size */
function memoryOf(size) {
  const missing = size - runtime.memory.buffer.byteLength;
  if (missing > 0) runtime.memory.grow(Math.ceil(missing / PAGE_BYTES));
  return new Uint8Array(runtime.memory.buffer);
}

const tables = await unpack(TABLES);
const pixelsAt = TABLES_AT + tables.length;
memoryOf(pixelsAt).set(tables, TABLES_AT);
let spareBytes = FIRST_SPARE_BYTES;
let hasWarnedOfGrey = false;

export const classes = Object.freeze(CLASSES);

/** @param {number | number[]} size */
function sides(size) {
  const pair = typeof size === "number" ? [size, size] : size;
  if (pair.length !== 2 || !pair.every(Number.isFinite)) {
    throw new TypeError("minSize and maxSize take a number, or [width, height].");
  }
  return pair.map((side) => Math.min(Math.round(side), 1 << 20));
}

/** A model of colours takes a grey picture as RGB, with a warning.
 * @param {Uint8Array | Uint8ClampedArray} data @param {number} step The bytes to a pixel. */
function inColour(data, step) {
  let at = 0;
  while (step > 1 && at < data.length && data[at] === data[at + 1] && data[at] === data[at + 2]) {
    at += step;
  }
  if (!hasWarnedOfGrey && (step === 1 || at === data.length)) {
    hasWarnedOfGrey = true;
    console.warn("The model was trained on colours, so it may find little in a grey image.");
  }
  return step > 1 ? data : new Uint8Array(3 * data.length).map((_, i) => data[Math.floor(i / 3)]);
}

/** @type {import("./module.d.mts").detect} */
export function detect({ data, width, height }, options = {}) {
  if (
    !FORMATS.has(data?.length / (width * height)) ||
    data.BYTES_PER_ELEMENT !== 1 ||
    width % 1 ||
    height % 1
  ) {
    throw new TypeError("detect takes { data, width, height }, with RGBA, RGB or grey bytes.");
  }
  const { scaleFactor = 1.1, threshold, minSize = 0, maxSize = 0, keepParts, ...rest } = options;
  for (const name in rest) throw new TypeError(`detect has no option ${name}.`);
  // To the runtime 0 is the model's threshold. No score is below 0.
  const least = threshold === undefined ? 0 : threshold === 0 ? -1 : threshold;
  const settings = [scaleFactor || -1, least, ...sides(minSize), ...sides(maxSize), +!!keepParts];
  const needed = runtime.prepare(TABLES_AT, width, height, ...settings);
  if (!needed) {
    throw new RangeError("Sides go up to 16384, scaleFactor from 1.01, and sizes from 0.");
  }
  const pixels = NEEDS_COLOUR ? inColour(data, data.length / (width * height)) : data;
  const format = FORMATS.get(pixels.length / (width * height)) ?? 0;
  const frame = [pixelsAt, width, height, pixels.length / height, format];
  const boxesAt = pixelsAt + Math.ceil(pixels.length / 8) * 8;
  let count = -1;
  while (count < 0) {
    const workspace = [boxesAt + spareBytes, needed + spareBytes];
    memoryOf(workspace[0] + workspace[1]).set(pixels, pixelsAt);
    count = runtime.detect(TABLES_AT, ...frame, ...workspace, boxesAt, spareBytes / BOX_BYTES);
    if (count < 0 && spareBytes >= MOST_SPARE_BYTES) {
      throw new RangeError("The model fires on too many windows. Raise minSize.");
    }
    if (count < 0) spareBytes *= 2;
  }
  return Array.from({ length: count }, (_, index) => {
    const at = boxesAt + index * BOX_BYTES;
    const [x, y, w, h, , , label] = new Int32Array(runtime.memory.buffer, at, 7);
    const [score] = new Float64Array(runtime.memory.buffer, at + 16, 1);
    return { x, y, w, h, score, label: classes[label] ?? null };
  });
}
