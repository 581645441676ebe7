// Call trees, as boxes and as rows.

import type { Cost, FunctionInfo } from "./functions";
import type { NodeKey, Tree } from "./query";

/** The bits of `flags`. The first three hold for most of a node's weight. */
export const Flag = {
  inlined: 1,
  waiting: 2,
  /** Guessed or stitched. */
  inferred: 4,
  /** It differs from the baseline by more than sampling error. */
  changed: 8,
  hasChildren: 16,
} as const;

/** What is on screen: fractions of the total in a flame graph, times in a stack chart. */
export interface Window {
  from: number;
  to: number;
  /** Narrower boxes are left out; in a chart, samples are thinned to about one for each such width. */
  minWidth: number;
  /** The outermost functions have depth 0. The root is not a box. */
  firstDepth: number;
  depths: number;
}

/** Columns, a row for each box that overlaps the window, in any order. */
export interface Boxes {
  /** The weight of all selected samples. */
  total: number;
  /** The rows needed by boxes of at least `minWidth` between `from` and `to`, at any depth. */
  height: number;
  functions: FunctionInfo[];
  /** An index into `functions`. */
  function: Uint32Array;
  depth: Uint32Array;
  /** In the window's units. */
  start: Float64Array;
  width: Float64Array;
  flags: Uint8Array;
  key: Float64Array;
  self: Float64Array;
  /** The same path's total in the baseline. Empty unless comparing. */
  baseline: Float64Array;
}

export interface RowsRequest {
  tree: Tree;
  /** The root is always expanded, and is not a row. */
  expanded: NodeKey[];
  first: number;
  count: number;
  locate: NodeKey;
}

export interface Rows {
  total: number;
  /** All rows, given what is expanded. */
  count: number;
  /** The index of the row for `locate`, if it has one. */
  located: number | null;
  rows: Row[];
}

export interface Row extends Cost {
  key: NodeKey;
  depth: number;
  flags: number;
  function: FunctionInfo;
}

export interface NodeDetails extends Cost {
  key: NodeKey;
  /** Null for the root. */
  function: FunctionInfo | null;
  flags: number;
  samples: number;
  /** Fractions of the total, as in `Boxes`. */
  start: number;
  width: number;
  /** Outermost first, without the root or the node itself: its length is the node's depth. */
  ancestors: NodeKey[];
  /** The heaviest child, its heaviest child, and so on to a leaf. */
  hotPath: NodeKey[];
  /** Siblings. */
  previous: NodeKey | null;
  next: NodeKey | null;
}

export interface Matches {
  total: number;
  /** The weight of samples with a matching function, each counted once. */
  weight: number;
  /** Matching nodes. */
  count: number;
  /** The match that follows `after`, heaviest first and wrapping around, and its index among them. */
  key: NodeKey | null;
  index: number;
}
