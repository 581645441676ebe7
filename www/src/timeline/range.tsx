// The selected stretch of time: a shade over the rest, and two handles for the pointer or the keys.

import type { VNode } from "preact";
import { fractionAt, lengthOf, pointerFraction, valueAt } from "../graph/viewport";
import { moment } from "../state/clock";
import type { Span } from "../state/fragment";
import { adjust, navigate, view } from "../state/view";
import { clamp, formatDuration } from "../text/format";
import { classes } from "../ui/classes";
import { Icon } from "../ui/controls";
import { followDrag, handleKey } from "../ui/input";

interface Pressed {
  /** The end of the range that stays. */
  anchor?: number;
  /** The thread whose wait a mere click chooses. */
  thread?: string | undefined;
}

/** Drags out a range from `anchor`, or else from the press. `area` is as wide as `span`. */
export function dragRange(press: PointerEvent, area: Element, span: Span, { anchor, thread }: Pressed): void {
  const timeOf = (event: PointerEvent) => valueAt(span, pointerFraction(event, area));
  followDrag(press, {
    onMove: (event, isFirst) => setRange(anchor ?? timeOf(press), timeOf(event), isFirst ? navigate : adjust),
    onClick: () =>
      anchor === undefined &&
      navigate({
        range: view.timelineZoom.value,
        wait: thread ? { thread, time: Math.round(timeOf(press)) } : null,
      }),
  });
}

export function RangeOverlay({ span }: { span: Span }): VNode {
  const range = view.range.value;
  const ends = range ?? span;
  const percent = (time: number) => 100 * clamp(fractionAt(span, time), 0, 1);

  const handle = (label: string, time: number, other: number) => {
    const nudge = (by: number) =>
      setRange(clamp(time + by * lengthOf(span), ...span), other, range ? adjust : navigate);
    return (
      <div
        class="range-handle"
        style={{ left: `${percent(time)}%` }}
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemin={span[0]}
        aria-valuemax={span[1]}
        aria-valuenow={time}
        aria-valuetext={moment(time, lengthOf(span) / 1000)}
        onPointerDown={(press) =>
          dragRange(press, press.currentTarget.parentElement!, span, { anchor: other })
        }
        onKeyDown={(event) =>
          handleKey(event, {
            ArrowLeft: () => nudge(event.shiftKey ? -0.1 : -0.01),
            ArrowRight: () => nudge(event.shiftKey ? 0.1 : 0.01),
          })
        }
      />
    );
  };
  return (
    <div class={classes("range", range && "range-set")}>
      <div class="range-shade" style={{ left: "0", width: `${percent(ends[0])}%` }} />
      <div class="range-shade" style={{ left: `${percent(ends[1])}%`, right: "0" }} />
      {handle("Start of the range", ends[0], ends[1])}
      {handle("End of the range", ends[1], ends[0])}
      {range && lengthOf(range) < lengthOf(span) && (
        <button
          class="range-zoom"
          style={{ left: `clamp(40px, ${percent(valueAt(range, 0.5))}%, 100% - 40px)` }}
          title="Zoom the timeline to the range"
          onClick={() => navigate({ timelineZoom: range })}
        >
          <Icon name="zoom" />
          <span class="visually-hidden">Zoom to </span>
          {formatDuration(lengthOf(range))}
        </button>
      )}
    </div>
  );
}

function setRange(one: number, other: number, commit: typeof adjust): void {
  const from = Math.round(Math.min(one, other));
  commit({ range: [from, Math.max(from + 1, Math.round(Math.max(one, other)))] });
}
