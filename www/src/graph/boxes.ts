// Reads single boxes out of the columns that the worker sends.

import type { Span } from "../state/fragment";
import type { Boxes, FunctionInfo, NodeKey } from "../worker/protocol";

/** Where a box lies, in the graph's own units. */
export interface Place {
  depth: number;
  span: Span;
}

export interface Box extends Place {
  info: FunctionInfo;
  flags: number;
  key: NodeKey;
  self: number;
  baseline: number;
}

function boxAt(boxes: Boxes, index: number): Box | null {
  const info = boxes.functions[boxes.function[index] ?? -1];
  if (!info) return null;
  const start = boxes.start[index]!;
  return {
    info,
    depth: boxes.depth[index]!,
    span: [start, start + boxes.width[index]!],
    flags: boxes.flags[index]!,
    key: boxes.key[index] ?? 0,
    self: boxes.self[index] ?? 0,
    baseline: boxes.baseline[index] ?? 0,
  };
}

/** Of the boxes in a row, the one with the least `distance`. A negative distance rules a box out. */
export function nearestBox(
  boxes: Boxes,
  depth: number,
  distance: (from: number, to: number) => number,
): Box | null {
  let [nearest, least] = [-1, Infinity];
  for (let index = 0; index < boxes.depth.length; index++) {
    if (boxes.depth[index] !== depth) continue;
    const start = boxes.start[index]!;
    const away = distance(start, start + boxes.width[index]!);
    if (away >= 0 && away < least) [nearest, least] = [index, away];
  }
  return boxAt(boxes, nearest);
}

export function boxUnder(boxes: Boxes, depth: number, value: number): Box | null {
  return nearestBox(boxes, depth, (from, to) => (value < to ? value - from : -1));
}
