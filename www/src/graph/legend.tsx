// The line under a graph: what its marks mean, and how to move in it.

import type { VNode } from "preact";

export function Legend({ kinds }: { kinds: [mark: string, meaning: string][] }): VNode {
  return (
    <div class="legend">
      {kinds.map(([mark, meaning]) => (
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
  ["inferred", "Inferred"],
];
