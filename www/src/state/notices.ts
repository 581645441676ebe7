// Messages about what just happened, shown until they are dismissed or no longer true.

import { signal } from "@preact/signals";
import { Stopped } from "../worker/engine";

export interface Notice {
  level: "info" | "error";
  text: string;
}

export const notices = signal<Notice[]>([]);

export function notify(level: Notice["level"], text: string): void {
  dismiss(text);
  notices.value = [...notices.peek(), { level, text }];
}

/** Shows an error, unless it only says that the work was cancelled. Returns its text. */
export function notifyOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  if (!(error instanceof Stopped)) notify("error", text);
  return text;
}

export function dismiss(text: string): void {
  notices.value = notices.peek().filter((notice) => notice.text !== text);
}
