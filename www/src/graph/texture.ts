// Faint patterns, which tell kinds apart without colour.

export type Texture = "dots" | "hatch" | "bars";

const patterns: Record<string, CanvasPattern | string> = {};

export function texture(kind: Texture, color: string): CanvasPattern | string {
  return (patterns[`${kind} ${color}`] ??= createPattern(kind, color) ?? "transparent");
}

function createPattern(kind: Texture, color: string): CanvasPattern | null {
  const size = kind === "hatch" ? 6 : 4;
  const tile = new OffscreenCanvas(size, size);
  const pen = tile.getContext("2d");
  if (!pen) return null;
  pen.fillStyle = color;
  pen.globalAlpha = 0.25;
  if (kind === "dots") pen.fillRect(1, 1, 1, 1);
  else if (kind === "bars") pen.fillRect(0, 0, 1, size);
  else for (let step = 0; step < size; step++) pen.fillRect(step, size - 1 - step, 1, 1);
  return pen.createPattern(tile, "repeat");
}
