// Runs exported modules on the frames of jobs.bin, as driver.c does the headers.

/** Gives what results.bin would hold. */
export function run(modules, bytes, seconds = () => performance.now() / 1000) {
  const results = [];
  for (let at = 0; at < bytes.length; ) {
    const header = bytes.slice(at, at + 64).buffer;
    const [scaleFactor, threshold] = new Float64Array(header, 0, 2);
    const [w0, h0, w1, h1, keepParts, model, width, height, stride] = new Int32Array(header, 16);
    const data = bytes.subarray(at + 64, at + 64 + stride * height);
    at += 64 + data.length;
    const options = { minSize: [w0, h0], maxSize: [w1, h1], keepParts: keepParts !== 0 };
    if (scaleFactor) options.scaleFactor = scaleFactor;
    if (threshold) options.threshold = Math.max(threshold, 0);
    const rgba = globalThis.ImageData && stride === 4 * width;
    const picture = rgba
      ? new ImageData(new Uint8ClampedArray(data), width)
      : { data, width, height };
    const start = seconds();
    const boxes = modules[model].detect(picture, options);
    results.push(seconds() - start, 0, 0, boxes.length);
    for (const { x, y, w, h, score, label } of boxes) {
      results.push(x, y, w, h, score, modules[model].classes.indexOf(label));
    }
  }
  return results;
}
