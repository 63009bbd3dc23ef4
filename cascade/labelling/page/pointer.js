// The mouse, a pen and fingers on the stage.

import { byId } from "./dom.js";
import { area, between, contains, edgesAt, moved, resized } from "./geometry.js";
import { accepted } from "./regions.js";

/** @import { Region } from "./api.js" */
/** @import { Edges, Point } from "./geometry.js" */
/** @import { Stage } from "./stage.js" */
/** What a drag from some point would do: draw if `region` is null, and move if `edges` is.
 * @typedef {{region: Region | null, edges: Edges | null}} Grip */

// In screen pixels.
const REACH = 6;
const FINGER_REACH = 16; // only into a box, so that another can be begun close beside it
const LEAST_DRAG = 4;
const WHEEL_ZOOM = 0.002;
const PINCH_ZOOM = 0.01; // a touchpad's pinch comes as a slow wheel with Ctrl held

/** @param {Point} a @param {Point} b */
const minus = (a, b) => ({ x: a.x - b.x, y: a.y - b.y });
/** @param {Point} a @param {Point} b */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @param {Point} a @param {Point} b */
const halfway = (a, b) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });

/** @param {Grip} grip */
function cursorFor({ region, edges }) {
  if (!edges) return region ? "move" : "crosshair";
  const down = edges.top ? "n" : edges.bottom ? "s" : "";
  return `${down}${edges.left ? "w" : edges.right ? "e" : ""}-resize`;
}

export class Pointer {
  /** Those that are down. @type {Map<number, Point>} */ #pointers = new Map();
  /** Null while panning or pinching. @type {Grip & {from: Point} | null} */ #drag = null;
  /** What lay between two fingers when they came down, and the scale for each pixel between them.
   * @type {{point: Point, scale: number} | null} */
  #pinch = null;
  #holdsSpace = false;

  /** @param {Stage} stage */
  constructor(stage) {
    this.stage = stage;
    this.editor = stage.editor;
    const { element } = stage;
    element.addEventListener("pointerdown", (event) => this.#press(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("pointerup", (event) => this.#release(event));
    element.addEventListener("pointercancel", () => this.cancel());
    // A finger leaves when it is lifted, while another may still be down.
    element.addEventListener("pointerleave", () => this.#pointers.size || this.cancel());
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    for (const type of /** @type {const} */ (["keydown", "keyup"])) {
      addEventListener(type, (event) => {
        if (event.key === " ") this.#holdsSpace = type === "keydown";
      });
    }
    addEventListener("blur", () => {
      this.#holdsSpace = false;
    });
  }

  cancel() {
    this.#pointers.clear();
    this.stage.hovered = null;
    this.#end();
  }

  #end() {
    this.#drag = this.#pinch = this.stage.draft = this.stage.hint = null;
    this.editor.dragging = false;
    this.editor.addAwaited();
    this.editor.onChange();
  }

  /** @param {MouseEvent} event */
  #onStage(event) {
    return minus(
      { x: event.clientX, y: event.clientY },
      this.stage.element.getBoundingClientRect(),
    );
  }

  /** The smallest first, so that a box within another can be reached. @param {Point} point */
  #regionsAt(point, reach = 0) {
    const regions = this.stage.hidesRegions ? [] : this.editor.picture.regions;
    return regions
      .filter((region) => contains(region.box, point, reach))
      .sort((a, b) => area(a.box) - area(b.box));
  }

  /** The selected box comes first, then any box's edge, then the smallest box's inside.
   * @param {PointerEvent} event @returns {Grip} */
  #grip(event) {
    const { stage, editor } = this;
    const point = stage.inPicture(this.#onStage(event));
    const reach = (event.pointerType === "touch" ? FINGER_REACH : REACH) / stage.scale;
    const draws = event.shiftKey || stage.drawsOver || editor.pen.ignored;
    const near = draws ? [] : this.#regionsAt(point, REACH / stage.scale);
    const selected = near.filter((region) => region === editor.selected);
    for (const region of [...selected, ...near]) {
      const edges = edgesAt(region.box, point, reach);
      if (edges || selected.length) return { region, edges };
    }
    return { region: near[0] ?? null, edges: null };
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (this.editor.leaving || !this.editor.current.image) return;
    const from = this.#onStage(event);
    if (event.button === 2) {
      const [region] = this.#regionsAt(this.stage.inPicture(from));
      if (region && !this.editor.dragging) this.editor.replace(region, null);
      return;
    }
    this.stage.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, from);
    const pans = event.button === 1 || this.#holdsSpace || this.#pointers.size > 1;
    this.#drag = pans ? null : { ...this.#grip(event), from };
    this.stage.draft = null;
    this.editor.dragging = !pans;
    const [a, b] = this.#pointers.values();
    const scale = b && this.stage.scale / (distance(a, b) || 1);
    this.#pinch = b ? { point: this.stage.inPicture(halfway(a, b)), scale } : null;
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const point = this.#onStage(event);
    const last = this.#pointers.get(event.pointerId);
    byId("across").style.top = `${point.y}px`;
    byId("down").style.left = `${point.x}px`;
    if (!last) return this.#hover(event);
    this.#pointers.set(event.pointerId, point);
    const [a, b] = this.#pointers.values();
    if (b && this.#pinch) {
      this.stage.show(this.#pinch.point, halfway(a, b), this.#pinch.scale * distance(a, b));
    } else if (!this.#drag) {
      this.stage.pan(minus(point, last));
    } else if (this.stage.draft || distance(point, this.#drag.from) >= LEAST_DRAG) {
      this.#dragTo(this.#drag, point);
    }
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const { stage } = this;
    const [grip, point] = [this.#grip(event), stage.inPicture(this.#onStage(event))];
    stage.hovered = grip.region ?? this.#regionsAt(point)[0] ?? null;
    const hints =
      stage.hovered || stage.hidesRegions || this.editor.selected ? [] : this.editor.hints;
    stage.hint = hints.find((hint) => contains(hint.box, point)) ?? null;
    stage.element.style.cursor = this.#holdsSpace ? "grab" : cursorFor(grip);
    stage.element.classList.toggle("drawing", !grip.region);
    stage.draw();
  }

  /** @param {Grip & {from: Point}} drag @param {Point} point */
  #dragTo({ region: old, edges, from }, point) {
    const { stage, editor } = this;
    const [start, end] = [stage.inPicture(from), stage.inPicture(point)];
    let box = between(start, end, editor.limit);
    if (old && edges) box = resized(old.box, edges, minus(end, start), editor.limit);
    else if (old) box = moved(old.box, minus(end, start), editor.limit);
    stage.draft = { old, region: { ...(old ?? editor.pen), box, score: null } };
    stage.hint = null;
    stage.hidesRegions = false;
    stage.draw();
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const { stage, editor } = this;
    const [{ draft, hint }, drag] = [stage, this.#drag];
    this.#pointers.delete(event.pointerId);
    if (draft) {
      const side = Math.min(draft.region.box[2], draft.region.box[3]);
      if (side * stage.scale >= LEAST_DRAG) editor.replace(draft.old, draft.region);
    } else if (drag && hint) {
      editor.replace(null, accepted(hint));
    } else if (drag) {
      editor.select(this.#regionsAt(stage.inPicture(drag.from))[0] ?? drag.region);
    }
    this.#end();
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const rate = event.ctrlKey ? PINCH_ZOOM : WHEEL_ZOOM;
    this.stage.zoom(Math.exp(-event.deltaY * rate), this.#onStage(event));
  }
}
