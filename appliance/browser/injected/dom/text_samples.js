// Decides whether a text is hidden from a grid of points on its lines.

/** @typedef {import("./local_space.js").Point} Point */

/** As fractions of a line's height, which exceeds that of its glyphs. */
const SAMPLE_ROWS = [0.5, 0.3, 0.7];
const SAMPLE_STEP = 0.2;
const MIN_STEP_PX = 2;
/** A hidden part of a text matters if it is this many line heights wide, which is about one word. */
const MIN_HIDDEN_WIDTH = 2;
/** A longer text gets fewer points on each line. */
const MAX_COLUMNS = 4000;

/**
 * Returns `uncertain` if a word or more is hidden or may be, but not certainly all of the text.
 * @param {DOMRect[]} rects @param {(point: Point) => number} getHiddenState 1 if hidden, 0 if not, NaN if unknown
 * @returns {"hidden" | "uncertain" | "visible"}
 */
export function classifyRects(rects, getHiddenState) {
  const minStep = Math.max(rects.reduce((sum, { width }) => sum + width, 0) / MAX_COLUMNS, MIN_STEP_PX);
  let [isHidden, totalWidth, doubtfulWidth] = [true, 0, 0];
  for (const { left, top, width, height } of rects.filter((rect) => rect.width && rect.height)) {
    const columnCount = Math.ceil(width / Math.max(SAMPLE_STEP * height, minStep));
    const step = width / columnCount;
    totalWidth += width / height;
    for (let column = 0; column < columnCount; column++) {
      const x = left + (column + 0.5) * step;
      const states = SAMPLE_ROWS.map((fraction) => getHiddenState({ x, y: top + fraction * height }));
      isHidden &&= states.every((state) => state === 1);
      if (!states.includes(0)) doubtfulWidth += step / height;
      if (!isHidden && doubtfulWidth >= MIN_HIDDEN_WIDTH) return "uncertain";
    }
  }
  if (!totalWidth) return "visible";
  return isHidden ? "hidden" : doubtfulWidth > totalWidth / 2 ? "uncertain" : "visible";
}
