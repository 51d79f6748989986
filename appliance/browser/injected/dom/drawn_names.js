// Computes the name that a snapshot shows: the accessible name, with its text read as it is drawn.

import { getGraphicConcealment, getStyleConcealment } from "./legibility.js";
import { getAccessibleName } from "./names.js";
import { isDisabled } from "./states.js";
import { TextReader } from "./text_reader.js";
import { getVisibility } from "./visibility.js";
import { getTextVisibility } from "./visibility_state.js";

/** @typedef {import("./legibility.js").Concealment} Concealment */

/** Screen-reader text is always a part of a name. Other unreadable text is, only if `keptConcealments` has its kind. */
class NameReader extends TextReader {
  hasReadableLetter = false;
  hasOmissions = false;

  /** @param {Concealment[]} keptConcealments */
  constructor(keptConcealments) {
    super(getVisibility);
    this.keptConcealments = keptConcealments;
  }

  /** @param {Text} node @param {Element} parent @param {(text: string) => string} [transform] */
  readNamePart(node, parent, transform) {
    const visibility = getVisibility(parent);
    const source = transform ? transform(node.data) : node.data;
    if (!visibility) return source;
    const text = this.readText(node, getTextVisibility(node, visibility), transform);
    if (text) return this.filterPart(text, "");
    const kept = this.filterPart(source, this.concealment);
    if (kept) this.endRun();
    return kept;
  }

  /** @param {Text} node the drawn text that `alt` replaces @param {Element} parent @param {string} alt */
  readPseudoAlt(node, parent, alt) {
    const visibility = getVisibility(parent);
    const kept = this.filterPart(
      alt,
      visibility ? getStyleConcealment(getTextVisibility(node, visibility)) : "",
    );
    if (kept) this.endRun();
    return kept;
  }

  /** @param {Node[]} children @param {Element} parent */
  arrangeNameParts(children, parent) {
    const visibility = getVisibility(parent);
    return visibility ? this.arrangeChildren(children, visibility) : children;
  }

  /** @param {Element} image @param {string} alt */
  readAlt(image, alt) {
    const visibility = getVisibility(image);
    return this.filterPart(alt, visibility?.isVisible ? getGraphicConcealment(visibility) : "");
  }

  /** @param {string} text @param {Concealment} concealment */
  filterPart(text, concealment) {
    if (concealment && !this.keptConcealments.includes(concealment)) {
      this.hasOmissions = true;
      return "";
    }
    this.hasReadableLetter ||= /\p{L}/u.test(text);
    return text;
  }
}

/** @param {Element} element @param {string} role @param {import("./names.js").NameOptions} options */
function readName(element, role, options) {
  const reader = new NameReader(["hidden"]);
  const name = getAccessibleName(element, role, { ...options, reader });
  if (!reader.hasOmissions || reader.hasReadableLetter) return name;
  // The undrawn text is the control's only label. A disabled control is faint by design.
  const fallback = new NameReader(["hidden", "undrawn", isDisabled(element) ? "illegible" : ""]);
  return getAccessibleName(element, role, { ...options, reader: fallback });
}

/**
 * Returns the name to compare with a query, in which every space is U+0020.
 * @param {Element} element @param {string} role @param {boolean} [fromContent]
 */
export const getDrawnName = (element, role, fromContent) => readName(element, role, { fromContent });

/** As `getDrawnName`, with the non-breaking spaces that Chromium keeps. @param {Element} element @param {string} role */
export const getSnapshotName = (element, role) => readName(element, role, { keepsNonBreakingSpaces: true });
