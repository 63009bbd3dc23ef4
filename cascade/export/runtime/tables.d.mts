// What `cascade export` puts in the place of module.mjs's import.

/** The runtime's WebAssembly, deflated and in Base64. */
export const RUNTIME: string;
/** The model's tables, likewise, with pointers that hold once they lie at `TABLES_AT`. */
export const TABLES: string;
export const TABLES_AT: number;
export const CLASSES: string[];
export const NEEDS_COLOUR: boolean;
/** The tracker's WebAssembly, and the score from which a box starts a track. */
export const TRACKER: string;
export const THRESHOLD: number;
/** module.mjs's own, which tracker.mjs follows in the exported file. */
export function unpack(base64: string): Promise<Uint8Array<ArrayBuffer>>;
