// Draws the picture and its regions, zoomed and panned.

import { byId, colourOf, make } from "./dom.js";
import { clamp, covered } from "./geometry.js";
import { isProposal } from "./regions.js";

/** @import { Region } from "./api.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Point, Rect } from "./geometry.js" */

const PADDING = 18;
const MOST_SCALE = 32;
const IN_VIEW = 0.5; // the share of a box that must be on the screen, for it to count as seen
const SHARP_SCALE = 4; // from here up, pixels are drawn as squares

export class Stage {
  element = byId("stage");
  /** The region under the pointer. @type {Region | null} */ hovered = null;
  /** What a click would add. @type {Region | null} */ hint = null;
  /** While dragging. @type {{old: Region | null, region: Region} | null} */ draft = null;
  hidesRegions = false;
  /** Whether a drag from within a box draws another. */ drawsOver = false;
  /** Screen pixels to one of the picture's. */ scale = 1;
  #origin = { x: 0, y: 0 };
  #isFitted = true;
  /** Of the stage, when it was last resized. */ #middle = { x: 0, y: 0 };
  /** @type {WeakMap<Region, number>} */ #firstSeen = new WeakMap();
  /** @type {HTMLImageElement | null} */ #image = null;

  /** @param {Editor} editor */
  constructor(editor) {
    this.editor = editor;
    new ResizeObserver(() => this.#resized()).observe(this.element);
  }

  /** The zoom stays, and so does what is in the middle. */
  #resized() {
    const fixed = this.inPicture(this.#middle);
    this.#middle = this.middle;
    this.show(fixed, this.middle, this.#isFitted ? 0 : this.scale);
  }

  /** The box that Delete acts on, which alone is tinted. */
  get target() {
    return this.hidesRegions ? null : (this.editor.selected ?? this.hovered);
  }

  /** In milliseconds since it first came into view. @param {Region} region */
  timeInView(region) {
    return performance.now() - (this.#firstSeen.get(region) ?? Infinity);
  }

  get middle() {
    return { x: this.element.clientWidth / 2, y: this.element.clientHeight / 2 };
  }

  get #fittingScale() {
    const { middle } = this;
    const { x, y } = this.editor.limit;
    return 2 * Math.min((middle.x - PADDING) / (x || 1), (middle.y - PADDING) / (y || 1));
  }

  /** @param {Point} point on the stage */
  inPicture(point) {
    return {
      x: (point.x - this.#origin.x) / this.scale,
      y: (point.y - this.#origin.y) / this.scale,
    };
  }

  fit() {
    this.zoom(0);
  }

  /** @param {number} factor @param {Point} around stays where it is, if the edges allow */
  zoom(factor, around = this.middle) {
    this.show(this.inPicture(around), around, this.scale * factor);
  }

  /** @param {Point} point of the picture @param {Point} at on the stage @param {number} scale */
  show(point, at, scale) {
    const least = this.#fittingScale;
    this.scale = clamp(scale, least, Math.max(least, MOST_SCALE));
    this.#isFitted = this.scale === least;
    this.#origin = { x: at.x - point.x * this.scale, y: at.y - point.y * this.scale };
    this.pan({ x: 0, y: 0 });
  }

  /** @param {Point} by */
  pan(by) {
    for (const axis of /** @type {const} */ (["x", "y"])) {
      const spare = 2 * this.middle[axis] - this.editor.limit[axis] * this.scale;
      const within = clamp(this.#origin[axis] + by[axis], spare - PADDING, PADDING);
      this.#origin[axis] = spare >= 2 * PADDING ? spare / 2 : within;
    }
    this.draw();
  }

  draw() {
    const { current, picture, limit } = this.editor;
    const frame = byId("image");
    if (current.image !== this.#image) {
      this.#image = current.image;
      this.hovered = this.hint = this.draft = null;
      this.hidesRegions = false;
      frame.replaceChildren(current.image ?? "");
      this.fit();
      return;
    }
    this.#place(frame, [0, 0, limit.x, limit.y]);
    frame.style.imageRendering = this.scale >= SHARP_SCALE ? "pixelated" : "auto";
    if (!picture.regions.some((region) => region === this.hovered)) this.hovered = null;
    const regions = [
      ...picture.regions.filter((region) => region !== this.draft?.old),
      this.draft?.region ?? this.hint,
    ].filter((region) => region !== null);
    byId("regions").replaceChildren(...regions.map((region) => this.#drawn(region)));
    byId("regions").hidden = this.hidesRegions;
    if (!this.hidesRegions) this.#noteSeen(picture.regions);
  }

  /** @param {Region[]} regions */
  #noteSeen(regions) {
    const { x, y } = this.inPicture({ x: 0, y: 0 });
    const { clientWidth, clientHeight } = this.element;
    /** @type {Rect} */
    const view = [x, y, clientWidth / this.scale, clientHeight / this.scale];
    for (const region of regions.filter((each) => !this.#firstSeen.has(each))) {
      const isInView = this.#isFitted || covered(region.box, view) >= IN_VIEW;
      if (isInView) this.#firstSeen.set(region, performance.now());
    }
  }

  /** @param {HTMLElement} element @param {Rect} rect */
  #place(element, [x, y, width, height]) {
    element.style.left = `${this.#origin.x + x * this.scale}px`;
    element.style.top = `${this.#origin.y + y * this.scale}px`;
    element.style.width = `${width * this.scale}px`;
    element.style.height = `${height * this.scale}px`;
  }

  /** @param {Region} region */
  #drawn(region) {
    const { caption, colour } = this.#look(region);
    const element = make("div", caption && make("span", caption));
    const states = {
      region: true,
      hint: region === this.hint,
      proposal: isProposal(region) && region !== this.hint,
      ignored: region.ignored,
      target: region === this.target,
      selected: region === this.editor.selected,
    };
    for (const [name, holds] of Object.entries(states)) element.classList.toggle(name, holds);
    element.style.setProperty("--colour", colour);
    this.#place(element, region.box);
    return element;
  }

  /** @param {Region} region */
  #look(region) {
    const { picture, overview } = this.editor;
    const disputed = "var(--disputed)";
    if (region.ignored) return { caption: "ignored", colour: "var(--quiet)" };
    if (region === this.hint) return { caption: "click to add", colour: "#fff" };
    if (picture.unlabelled.includes(region)) return { caption: "missed?", colour: disputed };
    if (picture.unfound.some((box) => `${box}` === `${region.box}`)) {
      return { caption: "is this one?", colour: disputed };
    }
    const caption = overview.classes.length > 1 ? (overview.classes[region.label] ?? "") : "";
    return { caption, colour: colourOf(region.label) };
  }
}
