// Drawing on a canvas at the screen's resolution, in the page's colours.

import { signal } from "@preact/signals";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
export const isDark = signal(darkScheme.matches);
darkScheme.addEventListener("change", () => (isDark.value = darkScheme.matches));

/** Sizes and clears a canvas, and returns a context that draws in CSS pixels. */
export function prepareCanvas(
  canvas: HTMLCanvasElement | null,
  cssWidth: number,
  cssHeight: number,
): CanvasRenderingContext2D | null {
  const context = canvas?.getContext("2d");
  if (!canvas || !context || cssWidth <= 0 || cssHeight <= 0) return null;
  const deviceWidth = Math.round(cssWidth * devicePixelRatio);
  const deviceHeight = Math.round(cssHeight * devicePixelRatio);
  if (canvas.width !== deviceWidth) canvas.width = deviceWidth;
  if (canvas.height !== deviceHeight) canvas.height = deviceHeight;
  context.setTransform(deviceWidth / cssWidth, 0, 0, deviceHeight / cssHeight, 0, 0);
  context.clearRect(0, 0, cssWidth, cssHeight);
  return context;
}

/** The value of one of the style sheet's colours, for a canvas. */
export function themeColor(name: string): string {
  return (themeColors[`${name} ${isDark.value}`] ??= getComputedStyle(
    document.documentElement,
  ).getPropertyValue(`--${name}`));
}

/** Asking the browser makes it recompute styles, so answers are kept for each scheme. */
const themeColors: Record<string, string> = {};
