// One track's graph: running at the bottom, then preempted, then blocked, hatched. Lost samples are red.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { texture } from "../graph/texture";
import { lengthOf, pointerFraction, valueAt } from "../graph/viewport";
import { moment } from "../state/clock";
import type { Span } from "../state/fragment";
import { measure } from "../state/session";
import { formatCount } from "../text/format";
import { isDark, prepareCanvas, themeColor } from "../ui/canvas";
import { hideTooltip, showFigures, type Figure } from "../ui/overlays";
import type { Timeline } from "../worker/protocol";

interface ActivityProps {
  timeline: Timeline | undefined;
  /** Which of the timeline's tracks. The first merges the chosen threads, and shows losses. */
  index: number;
  /** How many threads it stands for, if that is known. It cannot use more CPUs than that. */
  threads?: number;
  span: Span;
  cssWidth: number;
  cssHeight: number;
}

export function Activity({
  timeline,
  index,
  threads = Infinity,
  span,
  cssWidth,
  cssHeight,
}: ActivityProps): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [dark, isTime] = [isDark.value, measure.value.unit === "nanoseconds"];
  useLayoutEffect(() => {
    const context = prepareCanvas(canvas.current, cssWidth, cssHeight);
    if (context && timeline && index >= 0)
      paint(context, timeline, index, threads, isTime, [cssWidth, cssHeight]);
  }, [timeline, index, threads, isTime, cssWidth, cssHeight, dark]);

  const onPointerMove = (event: PointerEvent) => {
    if (!timeline || !canvas.current || event.buttons !== 0) return hideTooltip();
    const fraction = pointerFraction(event, canvas.current);
    const track = trackOf(timeline, index);
    const at = (values: Float32Array) =>
      values[Math.min(values.length - 1, Math.floor(fraction * values.length))] ?? 0;
    const percent = (values: Float32Array) => `${formatCount(100 * at(values))}%`;
    const figures: (Figure | false)[] = [
      ["At", moment(valueAt(span, fraction), lengthOf(span) / cssWidth)],
      isTime
        ? ["Running", percent(track.running)]
        : [measure.value.label, `${formatCount(1e9 * at(track.running))}/s`],
      at(track.preempted) > 0 && ["Preempted", percent(track.preempted)],
      at(track.blocked) > 0 && ["Blocked", percent(track.blocked)],
      at(track.lost) > 0 && ["Lost samples", formatCount(at(track.lost))],
    ];
    return showFigures(
      event,
      figures.filter((figure) => figure !== false),
    );
  };
  return (
    <canvas
      ref={canvas}
      style={{ height: `${cssHeight}px` }}
      onPointerMove={onPointerMove}
      onPointerLeave={hideTooltip}
    />
  );
}

function trackOf(timeline: Timeline, index: number): Timeline {
  const buckets = timeline.lost.length;
  const slice = (values: Float32Array) => values.subarray(index * buckets, (index + 1) * buckets);
  return {
    running: slice(timeline.running),
    marked: slice(timeline.marked),
    preempted: slice(timeline.preempted),
    blocked: slice(timeline.blocked),
    lost: index === 0 ? timeline.lost : new Float32Array(),
  };
}

function paint(
  context: CanvasRenderingContext2D,
  timeline: Timeline,
  index: number,
  threads: number,
  isTime: boolean,
  [width, height]: [number, number],
): void {
  const { running, marked, preempted, blocked, lost } = trackOf(timeline, index);
  const runnable = isTime ? running.map((value, bucket) => value + preempted[bucket]!) : running;
  // Idle pools would bury the work under their blocked threads, so those only fill up to one thread.
  const alive = isTime
    ? runnable.map((value, bucket) => Math.max(value, Math.min(1, value + blocked[bucket]!)))
    : running;
  // A track's height is a whole number of CPUs, unless no track ever comes near one.
  const highest = peakOf(timeline.running) || 1;
  const countsCpus = isTime && highest + peakOf(timeline.preempted) + peakOf(timeline.blocked) >= 1;
  const full = countsCpus ? Math.max(1, Math.min(threads, Math.round(peakOf(runnable)))) : highest;

  const fill = (values: Float32Array, style: string | CanvasPattern, scale: number) => {
    const step = width / values.length;
    context.beginPath();
    context.moveTo(0, height);
    for (const [bucket, value] of values.entries()) {
      const y = height - (value > 0 ? Math.max(1, Math.min(1, value / scale) * height) : 0);
      context.lineTo(bucket * step, y);
      context.lineTo((bucket + 1) * step, y);
    }
    context.lineTo(width, height);
    context.fillStyle = style;
    context.fill();
  };
  fill(alive, texture("hatch", themeColor("text")), full);
  fill(runnable, themeColor("preempted"), full);
  fill(running, themeColor("running"), full);
  fill(marked, themeColor("accent"), full);
  fill(lost, themeColor("bad"), 1);
}

function peakOf(values: Float32Array): number {
  let peak = 0;
  for (const value of values) if (value > peak) peak = value;
  return peak;
}
