// A few lines of source around a frame's own.

import type { VNode } from "preact";
import { useAnswer } from "../state/answers";
import { classes } from "../ui/classes";
import type { SourceLine } from "../worker/protocol";
import { highlight } from "./highlight";

export function Excerpt({ place }: { place: SourceLine }): VNode | null {
  const { answer } = useAnswer("excerpt", place);
  if (answer === undefined) return null;
  return (
    <div class="excerpt" role="group" aria-label="Source">
      {answer === null && <p class="muted path">To see its source, drop {place.path} or its folder here.</p>}
      {answer?.lines.map(([line, text]) => (
        <div key={line} class={classes(line === place.line && "current")} aria-current={line === place.line}>
          <span class="numeric muted">{line}</span>
          <code class="clipped">{highlight(text)}</code>
        </div>
      ))}
      {answer?.changed && <p class="advice">This file may have changed since the build.</p>}
    </div>
  );
}
