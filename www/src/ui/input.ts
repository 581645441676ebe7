// Drags and keys.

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
