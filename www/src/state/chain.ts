// The chosen wait, with the waits that it hung on, and the way to one wait or span.

import { computed } from "@preact/signals";
import type { FunctionRef, Link, Occasion } from "../worker/protocol";
import { watchAnswer } from "./answers";
import type { ViewState } from "./fragment";
import { session } from "./session";
import { navigate, query, view } from "./view";

/** The timeline shows so many times an occasion's length on each side of it. */
const MARGIN = 2;

const reply = watchAnswer("chain", () => {
  const wait = view.wait.value;
  return wait && { query: { ...query.value, measure: null, threads: [], range: null, spans: null }, ...wait };
});

/** Empty if no wait is chosen. */
export const chain = computed((): Link[] => reply.value.answer ?? []);

/** Shows it in the stack chart. The other threads stay, since one of them is likely the reason for it. */
export function goTo(
  { start, length, threadKey }: Occasion,
  selected: FunctionRef | null,
  more: Partial<ViewState> = {},
): void {
  const measures = session.value?.overview.measures ?? [];
  const measure = ["wall", "waiting"].find((wanted) => measures.some(({ key }) => key === wanted));
  const shown = Math.max(1, length);
  const isHidden = view.threads.value.length > 0 && !view.threads.value.includes(threadKey);
  navigate({
    tab: "chart",
    ...(measure && { measure }),
    ...(isHidden && { threads: [] }),
    range: [start, start + shown],
    timelineZoom: [Math.max(0, start - MARGIN * shown), start + (1 + MARGIN) * shown],
    chartThread: threadKey,
    function: selected && { name: selected.name, module: selected.module },
    node: null,
    ...more,
  });
}
