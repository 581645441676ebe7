// The tooltip of a box: its function in full, over the figures that the graph gives.

import type { ComponentChildren, VNode } from "preact";
import { Tags } from "../ui/values";
import type { Box } from "./boxes";

export function BoxTooltip({ box, children }: { box: Box; children: ComponentChildren }): VNode {
  return (
    <>
      <div class="full-name">{box.info.name}</div>
      <div class="origin">
        {box.info.module}
        <Tags info={box.info} flags={box.flags} />
      </div>
      <dl class="figures">{children}</dl>
    </>
  );
}
