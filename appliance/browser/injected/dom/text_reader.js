// Reads consecutive text nodes as they are drawn. Snapshots, names and text targets all use it, so they agree.

import { applyOverrides } from "./bidi_overrides.js";
import { clipText, isAwaitingLayout } from "./clipping.js";
import { sortAsDrawn } from "./drawn_order.js";
import { listFormulaNodes, mayBeFormula } from "./formulas.js";
import { getStyleConcealment } from "./legibility.js";
import { findCover } from "./occlusion.js";
import { isCrossedOut } from "./strike_lines.js";
import { areDrawnApart } from "./text_gaps.js";
import { addDeletionMark, applyMarks, getMarks } from "./text_marks.js";

/** @typedef {import("./visibility_state.js").Visibility} Visibility */

export class TextReader {
  /** Why the last `readText` omitted all or part of its node. @type {import("./legibility.js").Concealment} */
  concealment = "";
  /** Set if the output has the tags themselves, such as `del` and `sup`. */
  omitsTagMarks = false;
  /** False if the caller skips some children without computing their visibility. */
  readsEachChild = true;
  /** The kinds of mark to omit. The scripts of a formula follow from its structure. @type {string[] | null} */
  omittedMarkKinds = null;
  /** @type {import("./text_gaps.js").Fragment | null} */
  previous = null;

  /** @param {import("./occlusion.js").VisibilityGetter} getVisibility */
  constructor(getVisibility) {
    this.getVisibility = getVisibility;
  }

  /**
   * Returns the readable text of `node`, after a space if it is drawn apart from the previous one. Pass the
   * concatenated results to `renderMarks`.
   * @param {Text} node @param {Visibility} visibility @param {(text: string) => string} [transform]
   */
  readText(node, visibility, transform) {
    const { data } = node;
    if (!data.trim()) {
      this.concealment = "";
      if (visibility.pseudo && !visibility.isVisible) return "";
      // A space separates words even if its own color or size is unreadable.
      if (data) this.endRun();
      return data;
    }
    this.concealment = getStyleConcealment(visibility);
    if (this.concealment) return "";
    const clipped = clipText(node, visibility);
    const cover = clipped ? findCover(node, visibility, this.getVisibility) : undefined;
    // Offscreen content with `content-visibility: auto` overflows a placeholder box until it is scrolled to.
    const isConcealed = (cover || clipped !== data) && !isAwaitingLayout(visibility);
    // A loading screen must not change the names of the controls behind it.
    if (isConcealed) this.concealment = cover && cover.position !== "fixed" ? "illegible" : "undrawn";
    if (isConcealed && (cover || !clipped)) return "";
    const text = applyOverrides(isConcealed ? clipped : data, node, visibility);
    const isCrossed = isCrossedOut(node, visibility, this.getVisibility);
    const marks = isCrossed ? addDeletionMark(getMarks(visibility)) : getMarks(visibility);
    const fragment = { node, text, visibility };
    const separator = this.previous && areDrawnApart(this.previous, fragment) ? " " : "";
    this.previous = fragment;
    let ownMarks = this.omitsTagMarks ? marks.filter(({ isFromTag }) => !isFromTag) : marks;
    if (this.omittedMarkKinds) ownMarks = marks.filter(({ kind }) => !this.omittedMarkKinds?.includes(kind));
    return separator + applyMarks(transform ? transform(text) : text, ownMarks);
  }

  /**
   * Returns the nodes to read for an element: its `children` in the order in which they are drawn, or the text of
   * the formula that they draw.
   * @param {Node[]} children @param {Visibility} visibility
   */
  arrangeChildren(children, visibility) {
    return (
      this.findFormulaNodes(children, visibility) ??
      sortAsDrawn(children, visibility, this.readsEachChild ? this.getVisibility : null)
    );
  }

  /** @param {Node[]} children @param {Visibility} visibility */
  findFormulaNodes(children, visibility) {
    if (visibility.isFormula === false) return null;
    visibility.isFormula = false;
    if (!mayBeFormula(visibility)) return null;
    const reader = new TextReader(this.getVisibility);
    reader.omittedMarkKinds = ["sup", "sub", ...getMarks(visibility).map(({ kind }) => kind)];
    const nodes = listFormulaNodes(children, visibility, this.getVisibility, (node, parent) => {
      const parentVisibility = this.getVisibility(parent);
      if (!parentVisibility) return "";
      reader.endRun();
      const text = reader.readText(node, parentVisibility);
      return reader.concealment === "illegible" ? "[unreadable]" : text;
    });
    visibility.isFormula = nodes !== null;
    return nodes;
  }

  /** Call it where the output has a separator of its own. */
  endRun() {
    this.previous = null;
  }
}
