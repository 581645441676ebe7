// Draws boxes on a canvas. Each kind of frame has a mark besides its colour: inlined frames are in
// italics, the kernel is dotted, waiting is hatched, waiting for a CPU is barred, and inferred frames have a
// dashed edge.

import type { Span } from "../state/fragment";
import { themeColor } from "../ui/canvas";
import { changeColor, frameColor, mutedColor } from "../ui/palette";
import { Flag, type Boxes } from "../worker/protocol";
import { LabelFitter } from "./labels";
import { texture, type Texture } from "./texture";

export const ROW_HEIGHT = 18;

export interface Scene {
  boxes: Boxes;
  colors: Colors;
  span: Span;
  cssWidth: number;
  cssHeight: number;
  scrollTop: number;
}

const FONT = '11px Inter, system-ui, -apple-system, "Segoe UI", sans-serif';
const UPRIGHT = new LabelFitter(FONT);
const ITALIC = new LabelFitter(`italic ${FONT}`);
const NARROWEST_MARK = 3;
const NARROWEST_LABEL = 24;
const PADDING = 4;
const INK = "#18181c";

/** The indexes of the boxes of each colour. Setting a colour costs more than filling a box. */
export type Colors = Map<string, number[]>;

/** `marked` is the selected function's index. In a comparison colour is the message, so it keeps its own. */
export function colorBoxes(boxes: Boxes, isSearching: boolean, marked: number): Colors {
  const muted = mutedColor();
  const known: string[] = [];
  return Map.groupBy(boxes.function.keys(), (index) => {
    const [id, flags] = [boxes.function[index]!, boxes.flags[index]!];
    const [info, isComparing] = [boxes.functions[id]!, boxes.baseline.length > 0];
    if (id === marked && !isComparing) return themeColor("accent");
    if (isSearching && !info.matches) return muted;
    if (isComparing) {
      return flags & Flag.changed
        ? changeColor(boxes.baseline[index]!, boxes.width[index]! * boxes.total)
        : muted;
    }
    const inlined = flags & Flag.inlined;
    return (known[2 * id + inlined] ??= frameColor(info, inlined !== 0));
  });
}

export function paintBoxes(context: CanvasRenderingContext2D, scene: Scene): void {
  const { boxes, colors, span, cssWidth, cssHeight, scrollTop } = scene;
  const scale = cssWidth / (span[1] - span[0]);
  const pixelRatio = devicePixelRatio;
  const snap = (cssX: number) => Math.round(cssX * pixelRatio) / pixelRatio;
  const inks = { [mutedColor()]: themeColor("muted"), [themeColor("accent")]: themeColor("on-accent") };
  const labels: Record<"upright" | "italic", Label[]> = { upright: [], italic: [] };
  const marks: Record<"kernel" | "waiting" | "preempted" | "inferred", Rectangle[]> = {
    kernel: [],
    waiting: [],
    preempted: [],
    inferred: [],
  };

  for (const [color, indexes] of colors) {
    const ink = inks[color] ?? INK;
    context.fillStyle = color;
    for (const index of indexes) {
      const y = boxes.depth[index]! * ROW_HEIGHT - scrollTop;
      if (y <= -ROW_HEIGHT || y >= cssHeight) continue;
      const start = (boxes.start[index]! - span[0]) * scale;
      const x = snap(Math.max(0, start));
      const full = snap(Math.min(cssWidth, start + boxes.width[index]! * scale)) - x;
      if (full <= 0) continue;
      const width = full > 2 ? full - 1 : full;
      context.fillRect(x, y, width, ROW_HEIGHT - 1);

      if (width < NARROWEST_MARK) continue;
      const flags = boxes.flags[index]!;
      const { kernel, short: text } = boxes.functions[boxes.function[index]!]!;
      if (kernel) marks.kernel.push({ x, y, width });
      if (flags & Flag.waiting) marks[flags & Flag.preempted ? "preempted" : "waiting"].push({ x, y, width });
      if (flags & Flag.inferred) marks.inferred.push({ x, y, width });
      if (width >= NARROWEST_LABEL)
        labels[flags & Flag.inlined ? "italic" : "upright"].push({ x, y, width, text, ink });
    }
  }

  fillWith(context, marks.kernel, "dots");
  fillWith(context, marks.waiting, "hatch");
  fillWith(context, marks.preempted, "bars");
  dashAround(context, marks.inferred);
  paintLabels(context, labels.upright, UPRIGHT);
  paintLabels(context, labels.italic, ITALIC);
}

/** The whole graph in a strip, without text. */
export function paintMiniature(context: CanvasRenderingContext2D, scene: Scene, depths: number): void {
  const { boxes, colors, span, cssWidth, cssHeight } = scene;
  const scale = cssWidth / (span[1] - span[0]);
  const rowHeight = cssHeight / depths;
  for (const [color, indexes] of colors) {
    context.fillStyle = color;
    for (const index of indexes) {
      const [x, y] = [(boxes.start[index]! - span[0]) * scale, boxes.depth[index]! * rowHeight];
      context.fillRect(x, Math.floor(y), boxes.width[index]! * scale, Math.ceil(rowHeight));
    }
  }
}

interface Rectangle {
  x: number;
  y: number;
  width: number;
}

interface Label extends Rectangle {
  text: string;
  ink: string;
}

function fillWith(context: CanvasRenderingContext2D, rectangles: Rectangle[], kind: Texture): void {
  context.fillStyle = texture(kind, INK);
  for (const { x, y, width } of rectangles) context.fillRect(x, y, width, ROW_HEIGHT - 1);
}

function dashAround(context: CanvasRenderingContext2D, rectangles: Rectangle[]): void {
  context.strokeStyle = INK;
  context.setLineDash([3, 2]);
  for (const { x, y, width } of rectangles) context.strokeRect(x + 0.5, y + 0.5, width - 1, ROW_HEIGHT - 2);
}

function paintLabels(context: CanvasRenderingContext2D, labels: Label[], fitter: LabelFitter): void {
  context.font = fitter.font;
  let current = "";
  for (const { x, y, width, text, ink } of labels) {
    if (ink !== current) context.fillStyle = current = ink;
    context.fillText(fitter.fit(context, text, width - 1.5 * PADDING), x + PADDING, y + ROW_HEIGHT - 5.5);
  }
}
