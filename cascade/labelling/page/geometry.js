// Arithmetic on rectangles, each of which is x, y, width, height in the picture's pixels.

/** @typedef {[number, number, number, number]} Rect */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{left: boolean, top: boolean, right: boolean, bottom: boolean}} Edges */

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** The whole pixels between two corners that lie within `limit`.
 * @param {Point} a @param {Point} b @param {Point} limit @returns {Rect} */
export function between(a, b, limit) {
  const [x0, x1] = [a.x, b.x].map((x) => Math.round(clamp(x, 0, limit.x)));
  const [y0, y1] = [a.y, b.y].map((y) => Math.round(clamp(y, 0, limit.y)));
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}

/** @param {Rect} rect @param {Point} by @param {Point} limit @returns {Rect} */
export function moved([x, y, w, h], by, limit) {
  const [left, top] = [clamp(x + by.x, 0, limit.x - w), clamp(y + by.y, 0, limit.y - h)];
  return [Math.round(left), Math.round(top), w, h];
}

/** @param {Rect} rect @param {Edges} edges @param {Point} by @param {Point} limit */
export function resized([x, y, w, h], { left, top, right, bottom }, by, limit) {
  const near = { x: x + (left ? by.x : 0), y: y + (top ? by.y : 0) };
  const far = { x: x + w + (right ? by.x : 0), y: y + h + (bottom ? by.y : 0) };
  return between(near, far, limit);
}

/** @param {Rect} rect @param {Point} point */
export function contains([x, y, w, h], point, slack = 0) {
  return (
    Math.abs(point.x - x - w / 2) <= w / 2 + slack && Math.abs(point.y - y - h / 2) <= h / 2 + slack
  );
}

/** The edges near a point, or null if there are none. A small box keeps an inside.
 * @param {Rect} rect @param {Point} point @param {number} reach into the box
 * @returns {Edges | null} */
export function edgesAt([x, y, w, h], point, reach) {
  const [inX, inY] = [Math.min(reach, w / 4), Math.min(reach, h / 4)];
  const edges = {
    left: point.x <= x + inX,
    top: point.y <= y + inY,
    right: point.x >= x + w - inX,
    bottom: point.y >= y + h - inY,
  };
  return Object.values(edges).includes(true) ? edges : null;
}

/** @param {Rect} rect */
export const area = (rect) => rect[2] * rect[3];

/** @param {Rect} a @param {Rect} b */
function intersection(a, b) {
  const [across, down] = [0, 1].map((i) =>
    Math.max(0, Math.min(a[i] + a[i + 2], b[i] + b[i + 2]) - Math.max(a[i], b[i])),
  );
  return across * down;
}

/** Intersection over union. @param {Rect} a @param {Rect} b */
export const overlap = (a, b) => intersection(a, b) / (area(a) + area(b) - intersection(a, b));

/** The share of `a` that lies in `b`. @param {Rect} a @param {Rect} b */
export const covered = (a, b) => intersection(a, b) / area(a);
