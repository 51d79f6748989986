// Finds runs of identical lines. The gateway renders each run as one line, so it uses little of the byte limit.

import { AriaWalker } from "./aria_walker.js";
import { estimateLineSize } from "./walker.js";

/** @typedef {import("./lines.js").Line} Line */

const MIN_RUN_LENGTH = 10;
/** The size of a ref in a list. It also bounds the length of a run. Equals `REPEAT_BYTES` in `reader.py`. */
const REPEAT_BYTES = 8;

export class BriefWalker extends AriaWalker {
  /** The members of each run of at least `MIN_RUN_LENGTH` lines. @type {Set<Line>} */
  repeatedLines = new Set();
  /** @type {Map<Line, Line[]>} */
  runByLine = new Map();

  /** @param {Parameters<AriaWalker["addNode"]>} args */
  addNode(...args) {
    this.flushText(args[2]);
    const lineIndex = this.lines.length;
    super.addNode(...args);
    this.extendRun(lineIndex);
  }

  /** @param {Parameters<AriaWalker["emitText"]>} args */
  emitText(...args) {
    const lineIndex = this.lines.length;
    super.emitText(...args);
    this.extendRun(lineIndex);
  }

  /** @param {number} lineIndex of a node's first line, after all of its lines have been added */
  extendRun(lineIndex) {
    const [previous, line] = [this.lines[lineIndex - 1], this.lines[lineIndex]];
    // A row has one line for each column, and the gateway adds a frame's children.
    if (this.lines.length !== lineIndex + 1 || this.isInRow || line[2] === "iframe") return;
    if (!previous || !areIdentical(previous, line)) return;
    const run = this.runByLine.get(previous) ?? [previous];
    this.runByLine.set(line, run);
    if (run.push(line) < MIN_RUN_LENGTH) return;
    for (const member of run.length === MIN_RUN_LENGTH ? run : [line]) this.repeatedLines.add(member);
    this.bytes -= estimateLineSize(line) - REPEAT_BYTES;
  }
}

/** Compares all but the ids and the values of the fingerprints. @param {Line} first @param {Line} second */
const areIdentical = (first, second) =>
  [1, 2, 3, 4, 5].every((index) => first[index] === second[index]) &&
  (first[6] === null) === (second[6] === null);
