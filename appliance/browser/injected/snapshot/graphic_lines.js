// Renders a graphic's text alternatives as tree lines or as Markdown.

import { getNodeId, getVirtualNode, truncateText } from "../dom/tree.js";
import { selectRecords } from "./graphic_content.js";

/** @typedef {import("./walker.js").Walker} Walker */

/** Yields the records from the one at which a truncated walk resumes. @param {Walker} walker @param {Element} graphic */
function* generateRemainingRecords(walker, graphic) {
  for (const record of selectRecords(walker, graphic)) {
    if (walker.stopped) return;
    const startIndex = walker.from ? record.findIndex(({ node }) => node === walker.from) : 0;
    if (startIndex < 0) continue;
    walker.from = null;
    yield record.slice(startIndex);
  }
}

/** @param {Walker} walker @param {Element} graphic @param {number} depth */
export function addGraphicLines(walker, graphic, depth) {
  const firstIndex = walker.lines.length;
  for (const record of generateRemainingRecords(walker, graphic)) {
    const lineIndex = walker.lines.length;
    // The next part starts with a whole record, unless the record alone exceeds the limits.
    const isFirst = lineIndex === firstIndex;
    const groupId = getNodeId(getVirtualNode(graphic, "content"));
    if (isFirst) walker.addLine([groupId, depth, "group", "", " [notDrawn]", "", null], record[0].node);
    for (const { node, depth: itemDepth, role, name, states, text } of record) {
      const lineDepth = depth + 1 + itemDepth;
      const lineText = truncateText(text, walker.limits.bytes >> 2);
      if (lineDepth >= walker.limits.depth) walker.cutBy ||= "depth";
      else
        walker.addLine(
          [getNodeId(node), lineDepth, role, name, states, lineText, null],
          isFirst ? node : record[0].node,
        );
    }
    if (walker.stopped && !isFirst) walker.truncateLines(lineIndex);
  }
}

/** Each record is one line. @param {Walker} walker @param {Element} graphic */
export function addGraphicText(walker, graphic) {
  let separator = "\n\n";
  for (const record of generateRemainingRecords(walker, graphic)) {
    const texts = record.map(({ name, text }) => [name, text].filter(Boolean).join(" "));
    const [first] = record;
    /** @type {string[]} */
    const cells = [];
    for (const [index, { depth }] of record.entries()) {
      if (depth === first.depth + 1) cells.push("");
      if (cells.length) cells.push(`${cells.pop()} ${texts[index]}`.trim());
    }
    const text = cells.length
      ? `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`
      : `${texts[0]}${first.states}`.trim();
    if (!text) continue;
    walker.emitPlainText(`(not drawn) ${text}`, first.node, separator);
    separator = "\n";
  }
}
