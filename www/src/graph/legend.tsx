// The line under a graph: what its marks mean, and how to move in it.

import type { VNode } from "preact";
import { session } from "../state/session";

export function Legend({ kinds }: { kinds: [mark: string, meaning: string][] }): VNode {
  const hasPreemption = session.value?.overview.measures.some(({ key }) => key === "preempted");
  const shown = kinds.filter(([mark]) => mark !== "starved" || hasPreemption);
  return (
    <div class="legend">
      {shown.map(([mark, meaning]) => (
        <span key={mark}>
          <i class={`mark mark-${mark}`} />
          {meaning}
        </span>
      ))}
      <span class="legend-hint">
        Double-click or Ctrl+scroll to zoom · drag to pan · right-click for more
      </span>
    </div>
  );
}

export const FRAME_KINDS: [string, string][] = [
  ["own", "Vivid: your code"],
  ["inlined", "Inlined"],
  ["kernel", "Kernel"],
  ["waiting", "Waiting"],
  ["starved", "Preempted"],
  ["inferred", "Inferred"],
];
