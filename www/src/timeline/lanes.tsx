// The tracks that show a thread's spans, and a process's memory or what it read and wrote.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { texture } from "../graph/texture";
import { fractionAt, lengthOf, pointerFraction, valueAt } from "../graph/viewport";
import { moment } from "../state/clock";
import type { Span } from "../state/fragment";
import { navigate } from "../state/view";
import { formatBytes, formatCount, formatLength } from "../text/format";
import { isDark, prepareCanvas, themeColor } from "../ui/canvas";
import { hideTooltip, showFigures, type Figure } from "../ui/overlays";
import type { CounterLanes, SpanBox } from "../worker/protocol";

interface Frame {
  span: Span;
  cssWidth: number;
  cssHeight: number;
}

interface LaneCanvasProps extends Frame {
  /** It is drawn again when this is another. */
  content: unknown;
  paint: (context: CanvasRenderingContext2D) => void;
  /** Both fractions count from the top left. */
  figuresAt: (across: number, down: number) => Figure[] | undefined;
  onOpen?: (across: number, down: number) => void;
}

const CROWD_OPACITY = 0.4;
const NARROWEST_LABELLED = 36;
const LOWEST_LABELLED = 12;

export function SpanLane({ boxes, ...frame }: Frame & { boxes: SpanBox[] }): VNode {
  const { span, cssWidth, cssHeight } = frame;
  const depths = 1 + boxes.reduce((deepest, { depth }) => Math.max(deepest, depth), 0);
  const height = (cssHeight - 1) / depths;
  const paint = (context: CanvasRenderingContext2D) => {
    context.font = `11px ${getComputedStyle(context.canvas).fontFamily}`;
    context.textBaseline = "middle";
    for (const { start, end, depth, name, count, chosen } of boxes) {
      const left = Math.max(0, cssWidth * fractionAt(span, start));
      const width = Math.max(1, Math.min(cssWidth, cssWidth * fractionAt(span, end)) - left - 0.5);
      context.fillStyle = themeColor(chosen ? "accent" : "span");
      // A long span stands out from a crowd of short ones.
      context.globalAlpha = count > 1 && !chosen ? CROWD_OPACITY : 1;
      context.fillRect(left, depth * height + 1, width, height - 1);
      if (count > 1 || width < NARROWEST_LABELLED || height < LOWEST_LABELLED) continue;
      context.save();
      context.clip(new Path2D(`M${left} 0h${width - 2}v${cssHeight}h${2 - width}z`));
      context.fillStyle = themeColor(chosen ? "on-accent" : "text");
      context.fillText(name, left + 4, (depth + 0.5) * height + 1);
      context.restore();
    }
    context.globalAlpha = 1;
  };
  const boxAt = (across: number, down: number) => {
    const [time, slack] = [valueAt(span, across), lengthOf(span) / cssWidth];
    const isThere = ({ start, end, depth }: SpanBox) =>
      depth <= down * depths && start - slack <= time && time <= end + slack;
    return boxes.filter(isThere).toSorted((a, b) => b.depth - a.depth)[0];
  };
  const figuresAt = (across: number, down: number): Figure[] | undefined => {
    const box = boxAt(across, down);
    return (
      box && [
        box.count > 1 ? ["Spans", `${formatCount(box.count)}, from ${box.name} on`] : ["Span", box.name],
        ["From", moment(box.start, Math.max(1, (box.end - box.start) / 100))],
        ["For", formatLength(box.end - box.start)],
      ]
    );
  };
  const onOpen = (across: number, down: number) => {
    const box = boxAt(across, down);
    if (box) navigate({ range: [box.start, Math.max(box.end, box.start + 1)] });
  };
  return <LaneCanvas {...frame} content={boxes} paint={paint} figuresAt={figuresAt} onOpen={onOpen} />;
}

export function CounterLane({
  kind,
  counters,
  ...frame
}: Frame & { kind: "memory" | "io"; counters: CounterLanes }): VNode {
  const { span, cssWidth, cssHeight } = frame;
  const { resident, read, written } = counters;
  const both = read.map((bytes, bucket) => bytes + written[bucket]!);
  const paint = (context: CanvasRenderingContext2D) => {
    const [peak, step] = [peakOf(kind, counters) || 1, cssWidth / resident.length];
    const fill = (values: number[], style: string | CanvasPattern) => {
      context.fillStyle = style;
      context.beginPath();
      for (const [bucket, value] of values.entries()) {
        if (value > 0)
          context.rect(bucket * step, cssHeight, step, -Math.max(1, ((cssHeight - 1) * value) / peak));
      }
      context.fill();
    };
    if (kind === "io") fill(both, texture("hatch", themeColor("text")));
    fill(kind === "io" ? read : resident, themeColor("counter"));
  };
  const figuresAt = (across: number): Figure[] => {
    const at = (values: number[]) =>
      formatBytes(values[Math.min(values.length - 1, Math.floor(across * values.length))] ?? 0);
    const values: Figure[] =
      kind === "memory"
        ? [["Resident", at(resident)]]
        : [
            ["Read", `${at(read)}/s`],
            ["Written (hatched)", `${at(written)}/s`],
          ];
    return [["At", moment(valueAt(span, across), lengthOf(span) / cssWidth)], ...values];
  };
  return <LaneCanvas {...frame} content={counters} paint={paint} figuresAt={figuresAt} />;
}

/** What the top of a counter's track stands for. */
export function describePeak(kind: "memory" | "io", counters: CounterLanes): string {
  return formatBytes(peakOf(kind, counters)) + (kind === "io" ? "/s" : "");
}

function peakOf(kind: "memory" | "io", { resident, read, written }: CounterLanes): number {
  return Math.max(
    0,
    ...(kind === "memory" ? resident : read.map((bytes, bucket) => bytes + written[bucket]!)),
  );
}

function LaneCanvas({
  content,
  paint,
  figuresAt,
  onOpen,
  span,
  cssWidth,
  cssHeight,
}: LaneCanvasProps): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const painter = useRef(paint);
  painter.current = paint;
  const [dark, from, to] = [isDark.value, ...span];
  useLayoutEffect(() => {
    const context = prepareCanvas(canvas.current, cssWidth, cssHeight);
    if (context) painter.current(context);
  }, [content, from, to, cssWidth, cssHeight, dark]);
  const placeOf = (event: MouseEvent) =>
    [pointerFraction(event, canvas.current!), event.offsetY / cssHeight] as const;
  return (
    <canvas
      ref={canvas}
      style={{ height: `${cssHeight}px` }}
      onPointerMove={(event) => {
        const figures = event.buttons === 0 ? figuresAt(...placeOf(event)) : undefined;
        if (figures) showFigures(event, figures);
        else hideTooltip();
      }}
      onPointerLeave={hideTooltip}
      onDblClick={(event) => onOpen?.(...placeOf(event))}
    />
  );
}
