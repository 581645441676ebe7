// An arrow from each waker of the chosen chain to the thread that it woke.

import type { VNode } from "preact";
import { fractionAt } from "../graph/viewport";
import { chain } from "../state/chain";
import type { Span } from "../state/fragment";
import type { ThreadKey } from "../worker/protocol";
import type { Track } from "./tracks";

interface ArrowsProps {
  tracks: Track[];
  span: Span;
  cssWidth: number;
  trackHeight: number;
}

const HEAD = 5;

export function Arrows({ tracks, span, cssWidth, trackHeight }: ArrowsProps): VNode | null {
  if (chain.value.length === 0) return null;
  const across = (time: number) => cssWidth * fractionAt(span, time);
  // A thread's own track comes after that of its process.
  const middleOf = (key: ThreadKey) =>
    (tracks.findLastIndex(({ threads, lane }) => !lane && threads.includes(key)) + 0.5) * trackHeight;
  return (
    <svg class="arrows" width={cssWidth} height={tracks.length * trackHeight} aria-hidden="true">
      {chain.value.map(({ wait, waking }, index) => {
        const [left, right, to] = [
          across(wait.start),
          across(wait.start + wait.length),
          middleOf(wait.threadKey),
        ];
        const from = waking?.waker ? middleOf(waking.waker.threadKey) : -1;
        const [x, back] = [across(waking?.time ?? 0), from < to ? -HEAD : HEAD];
        return (
          <g key={index}>
            {to > 0 && <path class="waiting" d={`M${left} ${to}H${right}`} />}
            {to > 0 && from > 0 && (
              <>
                <circle cx={x} cy={from} r={2.5} />
                <path
                  class="arrow"
                  d={`M${x} ${from}V${to}m${-HEAD} ${1.4 * back}l${HEAD} ${-1.4 * back}l${HEAD} ${1.4 * back}`}
                />
              </>
            )}
          </g>
        );
      })}
    </svg>
  );
}
