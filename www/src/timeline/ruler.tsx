// A time axis with round ticks.

import type { VNode } from "preact";
import { fractionAt, lengthOf } from "../graph/viewport";
import { moment, shownStart } from "../state/clock";
import type { Span } from "../state/fragment";

const TICK_SPACING = 80;
const CLOCK_TICK_SPACING = 115;
/** On a clock, tens and hundreds of seconds are not round. */
const CLOCK_STEPS = [5, 15, 30, 60, 300, 900, 1800, 3600].map((seconds) => seconds * 1e9);

export function Ruler({ span, cssWidth }: { span: Span; cssWidth: number }): VNode {
  const start = shownStart.value;
  const spacing = start === null ? TICK_SPACING : CLOCK_TICK_SPACING;
  const least = Math.max(1, (lengthOf(span) * spacing) / Math.max(cssWidth, spacing));
  const step = start !== null && least > 2e9 ? clockStep(least) : decimalStep(least);
  const shift = (start ?? 0) % step;
  const first = Math.ceil((span[0] + shift) / step);
  const ticks = Array.from(
    { length: Math.ceil((span[1] + shift) / step) - first },
    (_, index) => (first + index) * step - shift,
  );
  return (
    <div class="ruler" style={{ width: `${cssWidth}px` }} aria-hidden="true">
      {ticks.map((time) => (
        <span key={time} style={{ left: `${Math.round(cssWidth * fractionAt(span, time))}px` }}>
          {moment(time, step)}
        </span>
      ))}
    </div>
  );
}

function decimalStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

function clockStep(least: number): number {
  return CLOCK_STEPS.find((step) => step >= least) ?? 3600e9 * Math.ceil(least / 3600e9);
}
