// Draws boxes on a canvas. Each kind of frame has a mark besides its colour: inlined frames are in
// italics, the kernel is dotted, waiting is hatched, and inferred frames have a dashed edge.

import type { Span } from "../state/fragment";
import { themeColor } from "../ui/hooks";
import { Flag, type Boxes } from "../worker/protocol";
import { LabelFitter } from "./labels";
import { changeColor, frameColor, mutedColor } from "./palette";

export const ROW_HEIGHT = 18;

export interface Scene {
  boxes: Boxes;
  /** For each box, from `colorBoxes`. */
  colors: string[];
  span: Span;
  cssWidth: number;
  cssHeight: number;
  scrollTop: number;
  /** The index in `boxes.functions` of the selected function, whose boxes stand out. */
  marked: number;
}

const FONT = '11px Inter, system-ui, -apple-system, "Segoe UI", sans-serif';
const UPRIGHT = new LabelFitter(FONT);
const ITALIC = new LabelFitter(`italic ${FONT}`);
const NARROWEST_LABEL = 24;
const PADDING = 4;
const INK = "#18181c";

export function colorBoxes(boxes: Boxes, isSearching: boolean): string[] {
  const muted = mutedColor();
  const known: string[] = [];
  return Array.from(boxes.function, (id, index) => {
    const [info, flags] = [boxes.functions[id]!, boxes.flags[index]!];
    if (isSearching && !info.matches) return muted;
    if (boxes.baseline.length > 0) {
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
  const snap = (cssX: number) => Math.round(cssX * devicePixelRatio) / devicePixelRatio;
  const labelled: [Label[], Label[]] = [[], []];
  const marks: Record<"kernel" | "waiting" | "inferred" | "marked", Rectangle[]> = {
    kernel: [],
    waiting: [],
    inferred: [],
    marked: [],
  };
  // In a comparison the colour is the message, so the selected function only gets an outline.
  const markedFill = boxes.baseline.length === 0 && themeColor("accent");
  let fill = "";

  for (let index = 0; index < colors.length; index++) {
    const y = boxes.depth[index]! * ROW_HEIGHT - scrollTop;
    if (y <= -ROW_HEIGHT || y >= cssHeight) continue;
    const start = (boxes.start[index]! - span[0]) * scale;
    const x = snap(Math.max(0, start));
    const full = snap(Math.min(cssWidth, start + boxes.width[index]! * scale)) - x;
    if (full <= 0) continue;
    const width = full > 2 ? full - 1 : full;
    const [id, flags] = [boxes.function[index]!, boxes.flags[index]!];
    const color = (id === scene.marked && markedFill) || colors[index]!;
    if (color !== fill) context.fillStyle = fill = color;
    context.fillRect(x, y, width, ROW_HEIGHT - 1);

    const { kernel, short } = boxes.functions[id]!;
    if (id === scene.marked && !markedFill) marks.marked.push({ x, y, width });
    if (width < 3) continue;
    if (kernel) marks.kernel.push({ x, y, width });
    if (flags & Flag.waiting) marks.waiting.push({ x, y, width });
    if (flags & Flag.inferred) marks.inferred.push({ x, y, width });
    if (width >= NARROWEST_LABEL)
      labelled[flags & Flag.inlined ? 1 : 0].push({ x, y, width, text: short, fill });
  }

  fillWith(context, marks.kernel, "dots");
  fillWith(context, marks.waiting, "hatch");
  outline(context, marks.inferred, [3, 2]);
  outline(context, marks.marked, []);
  paintLabels(context, labelled[0], UPRIGHT);
  paintLabels(context, labelled[1], ITALIC);
}

/** The whole graph in a strip, without text. */
export function paintMiniature(context: CanvasRenderingContext2D, scene: Scene, depths: number): void {
  const { boxes, colors, span, cssWidth, cssHeight } = scene;
  const scale = cssWidth / (span[1] - span[0]);
  const [rowHeight, accent] = [cssHeight / depths, themeColor("accent")];
  for (const [index, color] of colors.entries()) {
    const [x, y] = [(boxes.start[index]! - span[0]) * scale, Math.floor(boxes.depth[index]! * rowHeight)];
    context.fillStyle = boxes.function[index] === scene.marked ? accent : color;
    context.fillRect(x, y, boxes.width[index]! * scale, Math.ceil(rowHeight));
  }
}

export function texture(
  context: CanvasRenderingContext2D,
  kind: "dots" | "hatch",
  color: string,
): CanvasPattern | string {
  const size = kind === "dots" ? 4 : 6;
  const tile = new OffscreenCanvas(size, size);
  const pen = tile.getContext("2d");
  if (!pen) return "transparent";
  pen.fillStyle = color;
  pen.globalAlpha = 0.25;
  if (kind === "dots") pen.fillRect(1, 1, 1, 1);
  else for (let step = 0; step < size; step++) pen.fillRect(step, size - 1 - step, 1, 1);
  return context.createPattern(tile, "repeat") ?? "transparent";
}

interface Rectangle {
  x: number;
  y: number;
  width: number;
}

interface Label extends Rectangle {
  text: string;
  fill: string;
}

function fillWith(context: CanvasRenderingContext2D, rectangles: Rectangle[], kind: "dots" | "hatch"): void {
  if (rectangles.length === 0) return;
  context.fillStyle = texture(context, kind, INK);
  for (const { x, y, width } of rectangles) context.fillRect(x, y, width, ROW_HEIGHT - 1);
}

function outline(context: CanvasRenderingContext2D, rectangles: Rectangle[], dashes: number[]): void {
  context.strokeStyle = INK;
  context.setLineDash(dashes);
  for (const { x, y, width } of rectangles)
    context.strokeRect(x + 0.5, y + 0.5, Math.max(0, width - 1), ROW_HEIGHT - 2);
}

function paintLabels(context: CanvasRenderingContext2D, labels: Label[], fitter: LabelFitter): void {
  const inks = { [mutedColor()]: themeColor("muted"), [themeColor("accent")]: themeColor("on-accent") };
  context.font = fitter.font;
  for (const { x, y, width, text, fill } of labels) {
    context.fillStyle = inks[fill] ?? INK;
    context.fillText(fitter.fit(context, text, width - 1.5 * PADDING), x + PADDING, y + ROW_HEIGHT - 5.5);
  }
}
