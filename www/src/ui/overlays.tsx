// What floats above the page: the tooltip, the context menu and dialogs.

import { signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { clamp } from "../text/format";
import { CloseButton } from "./controls";
import { handleKey } from "./input";

export interface Point {
  clientX: number;
  clientY: number;
}

export interface MenuItem {
  label: string;
  shortcut: string;
  startsGroup?: boolean;
  run(): void;
}

const MARGIN = 6;
const tooltip = signal<{ at: Point; content: VNode } | null>(null);
const menu = signal<{ at: Point; title: string; items: MenuItem[] } | null>(null);

export function showTooltip(at: Point, content: VNode): void {
  tooltip.value = { at, content };
}

export function hideTooltip(): void {
  tooltip.value = null;
}

export function showMenu(at: Point, title: string, items: MenuItem[]): void {
  hideTooltip();
  menu.value = { at, title, items };
}

export function Tooltip(): VNode | null {
  const ref = useRef<HTMLDivElement>(null);
  const shown = tooltip.value;
  useLayoutEffect(() => place(ref.current, shown?.at, 14));
  return (
    shown && (
      <div ref={ref} class="tooltip" role="tooltip">
        {shown.content}
      </div>
    )
  );
}

export function Menu(): VNode | null {
  const ref = useRef<HTMLDivElement>(null);
  const shown = menu.value;
  useLayoutEffect(() => {
    if (!shown) return undefined;
    const opener = document.activeElement as HTMLElement | null;
    place(ref.current, shown.at, 2);
    ref.current?.querySelector("button")?.focus();
    return () => opener?.focus({ preventScroll: true });
  }, [shown]);
  if (!shown) return null;

  const choose = (item?: MenuItem) => {
    menu.value = null;
    item?.run();
  };
  const step = (by: number) => {
    const buttons = [...(ref.current?.querySelectorAll("button") ?? [])];
    buttons
      .at((buttons.findIndex((button) => button === document.activeElement) + by) % buttons.length)
      ?.focus();
  };
  const keys = {
    ...Object.fromEntries(shown.items.map((item) => [item.shortcut, () => choose(item)])),
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    Escape: () => choose(),
    Tab: () => choose(),
  };
  return (
    <div
      class="menu-backdrop"
      onPointerDown={(event) => event.target === event.currentTarget && choose()}
      onContextMenu={(event) => event.preventDefault()}
    >
      <div
        ref={ref}
        class="menu"
        role="menu"
        aria-label={shown.title}
        onKeyDown={(event) => handleKey(event, keys)}
      >
        <div class="menu-title" aria-hidden="true">
          {shown.title}
        </div>
        {shown.items.map((item) => (
          <button
            key={item.label}
            role="menuitem"
            class={item.startsGroup ? "starts-group" : undefined}
            aria-keyshortcuts={item.shortcut}
            onPointerMove={(event) => event.currentTarget.focus()}
            onClick={() => choose(item)}
          >
            <span class="clipped">{item.label}</span>
            <kbd aria-hidden="true">{item.shortcut}</kbd>
          </button>
        ))}
      </div>
    </div>
  );
}

export function Dialog(props: { title: string; onClose: () => void; children: ComponentChildren }): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => ref.current?.showModal(), []);
  return (
    <dialog
      ref={ref}
      aria-labelledby={titleId}
      onClose={props.onClose}
      onClick={(event) => event.target === ref.current && ref.current?.close()}
    >
      <div class="dialog-body">
        <div class="dialog-title">
          <h2 id={titleId}>{props.title}</h2>
          <CloseButton label="Close" onClick={() => ref.current?.close()} />
        </div>
        {props.children}
      </div>
    </dialog>
  );
}

/** Puts an element below and to the right of a point, or wherever else it fits. */
function place(element: HTMLElement | null, at: Point | undefined, gap: number): void {
  if (!element || !at) return;
  const { offsetWidth: width, offsetHeight: height } = element;
  const fitsBelow = at.clientY + gap + height + MARGIN <= innerHeight;
  const left = clamp(at.clientX + gap, MARGIN, innerWidth - width - MARGIN);
  const top = Math.max(MARGIN, fitsBelow ? at.clientY + gap : at.clientY - gap - height);
  element.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

export type Figure = [name: string, value: string];

/** A tooltip that is a list of figures. */
export function showFigures(at: Point, figures: Figure[]): void {
  showTooltip(
    at,
    <dl class="figures">
      {figures.flatMap(([name, value]) => [<dt key={name}>{name}</dt>, <dd key={`${name} is`}>{value}</dd>])}
    </dl>,
  );
}
