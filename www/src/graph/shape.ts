// The outline of a graph, read from its coarse boxes.

import type { Boxes } from "../worker/protocol";

/** A row thinner than this share of the first is a spike, not part of the body. */
const THINNEST_BODY = 0.015;
/** The trunk ends where its widest box has lost this much. */
const TRUNK_LOSS = 0.15;

/** The number of rows that hold the bulk of the graph. */
export function bodyHeight(boxes: Boxes): number {
  const covered = foldRows(boxes, (sum, width) => sum + width);
  return covered.findLastIndex((width) => width >= THINNEST_BODY * covered[0]!) + 1;
}

/** The number of outer rows that nearly all samples share, such as a runtime's start-up frames. */
export function trunkHeight(boxes: Boxes): number {
  const widest = foldRows(boxes, Math.max);
  const end = widest.findIndex((width) => width < (1 - TRUNK_LOSS) * widest[0]!);
  return end < 0 ? widest.length : end;
}

function foldRows(boxes: Boxes, fold: (sofar: number, width: number) => number): number[] {
  const rows: number[] = [];
  for (const [index, depth] of boxes.depth.entries())
    rows[depth] = fold(rows[depth] ?? 0, boxes.width[index]!);
  return rows;
}
