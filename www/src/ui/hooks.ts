// Hooks and helpers that tie components to the size, scrolling and dragging of their elements.

import { signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Frame {
  width: number;
  height: number;
  scrollTop: number;
}

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
export const isDark = signal(darkScheme.matches);
darkScheme.addEventListener("change", () => (isDark.value = darkScheme.matches));

/** An element's inner size and scroll position, in CSS pixels. */
export function useFrame(ref: RefObject<HTMLElement | null>): Frame {
  const [frame, setFrame] = useState<Frame>({ width: 0, height: 0, scrollTop: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const update = () =>
      setFrame({ width: element.clientWidth, height: element.clientHeight, scrollTop: element.scrollTop });
    const observer = new ResizeObserver(update);
    observer.observe(element);
    element.addEventListener("scroll", update, { passive: true });
    update();
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", update);
    };
  }, [ref]);
  return frame;
}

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

export interface Drag {
  /** `isFirst` marks the move with which the press became a drag. */
  onMove(event: PointerEvent, isFirst: boolean): void;
  /** The press ended without moving. */
  onClick?(event: PointerEvent): void;
}

const DRAG_THRESHOLD = 3;

/** Follows a press of the main button until it is released, wherever the pointer goes. */
export function followDrag(press: PointerEvent, drag: Drag): void {
  if (press.button !== 0) return;
  const listening = new AbortController();
  let moved = false;
  const onMove = (event: PointerEvent) => {
    if (!moved && Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) < DRAG_THRESHOLD)
      return;
    drag.onMove(event, !moved);
    moved = true;
  };
  const onUp = (event: PointerEvent) => {
    listening.abort();
    if (!moved && event.type === "pointerup") drag.onClick?.(event);
  };
  addEventListener("pointermove", onMove, listening);
  addEventListener("pointerup", onUp, listening);
  addEventListener("pointercancel", onUp, listening);
}

/** Runs the action for a key, if there is one, and keeps the key from anything else. */
export function handleKey(
  event: KeyboardEvent,
  actions: Partial<Record<string, (() => void) | false>>,
): boolean {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && actions[event.key];
  if (!action) return false;
  event.preventDefault();
  event.stopPropagation();
  action();
  return true;
}

export function classes(...names: (string | false | null | undefined)[]): string {
  return names.filter(Boolean).join(" ");
}
