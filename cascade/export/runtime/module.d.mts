/** An `ImageData`, or the like with RGBA, RGB or grey bytes. */
export interface Picture {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
}

/** As the flags of `cascade detect`. What is left out is the model's, or the default. */
export interface Options {
  scaleFactor?: number;
  threshold?: number;
  /** Of an object: its width and height, or one number for both. */
  minSize?: number | [number, number];
  maxSize?: number | [number, number];
  keepParts?: boolean;
}

export interface Box {
  x: number;
  y: number;
  w: number;
  h: number;
  score: number;
  /** One of `classes`, or null if the model has none. */
  label: string | null;
}

export const classes: readonly string[];

/** The objects in a picture, best first. */
export function detect(picture: Picture, options?: Options): Box[];

export interface TrackerOptions {
  /** Of the frames that `update` is given. The default is 30. */
  frameRate?: number;
  /** Weaker boxes carry a track on, but start none. The default is the model's. */
  threshold?: number;
  /** The seconds for which an object that is not seen keeps its id. The default is 2. */
  patience?: number;
  /** Each is x1, y1, x2, y2. Forward is from left to right, for someone who walks along it. */
  lines?: [number, number, number, number][];
}

/** A number for each class that has any. A model without classes has the one key "object". */
export type Tally = Record<string, number>;

/** Follows the objects of one video, and counts them. */
export class Tracker {
  constructor(options?: TrackerOptions);
  /** It may be changed between frames. */
  frameRate: number;
  /** The `threshold` to give `detect`, so that weak boxes come too. */
  readonly weakThreshold: number;
  readonly counts: { objects: Tally; lines: { forward: Tally; backward: Tally }[] };
  /** The next frame's objects, by id. With its size, an object that leaves is forgotten. */
  update(boxes: Box[], frame?: { width: number; height: number }): (Box & { id: number })[];
}
