// The flame graph, plain or against a baseline.

import type { VNode } from "preact";
import { BoxGraph, type Direction } from "../graph/box-graph";
import { BoxTooltip } from "../graph/box-tooltip";
import type { Box } from "../graph/boxes";
import { FRAME_KINDS, Legend } from "../graph/legend";
import { lengthOf } from "../graph/viewport";
import { clearSelection, moveSelection, selectedNode } from "../state/selection";
import { selectFunction, tree } from "../state/view";
import { CostCell, Delta, Weight } from "../ui/values";
import { Flag, type Boxes, type NodeDetails, type NodeKey } from "../worker/protocol";
import { NoSamples } from "./no-samples";

const STEPS: Record<Direction, (from: NodeDetails) => NodeKey | null | undefined> = {
  up: (from) => from.ancestors.at(-1),
  down: (from) => from.hotPath[0],
  left: (from) => from.previous,
  right: (from) => from.next,
};

const CHANGE_KINDS: [string, string][] = [
  ["worse", "More than before"],
  ["better", "Less"],
  ["same", "Within noise"],
];

export function FlameGraph(): VNode {
  const node = selectedNode.value;
  const comparing = tree.value.compare !== null;
  return (
    <>
      <BoxGraph
        label={comparing ? "Differential flame graph" : "Flame graph"}
        question="flame"
        subject={{ tree: tree.value }}
        domain={[0, 1]}
        zoomField="flameZoom"
        selected={
          node && { id: node.key, depth: node.ancestors.length, span: [node.start, node.start + node.width] }
        }
        tooltip={describe}
        onSelect={(box) => (box ? selectFunction(box.info, box.key) : clearSelection())}
        onStep={(direction) => moveSelection((from) => STEPS[from.function ? direction : "down"](from))}
      >
        <NoSamples />
      </BoxGraph>
      <Legend kinds={comparing ? CHANGE_KINDS : FRAME_KINDS} />
    </>
  );
}

function describe(box: Box, boxes: Boxes): VNode {
  const total = Math.round(lengthOf(box.span) * boxes.total);
  return (
    <BoxTooltip box={box}>
      <dt>Total</dt>
      <dd>
        <CostCell part={total} whole={boxes.total} />
      </dd>
      <dt>Self</dt>
      <dd>
        <CostCell part={box.self} whole={boxes.total} />
      </dd>
      {boxes.baseline.length > 0 && (
        <>
          <dt>Before</dt>
          <dd class="cost">
            <Weight value={box.baseline} />
          </dd>
          <dt>Change</dt>
          <dd>
            <Delta before={box.baseline} after={total} isReal={(box.flags & Flag.changed) !== 0} />
          </dd>
        </>
      )}
    </BoxTooltip>
  );
}
