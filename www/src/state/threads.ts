// The recording's threads and its extent in time, as the view narrows them.

import { computed } from "@preact/signals";
import type { ThreadSummary } from "../worker/protocol";
import type { Span } from "./fragment";
import { session } from "./session";
import { view } from "./view";

export const wholeRun = computed((): Span => [0, Math.max(1, session.value?.overview.duration ?? 0)]);

/** Busiest first. */
export const allThreads = computed(() =>
  (session.value?.overview.processes ?? [])
    .flatMap(({ threads }) => threads)
    .toSorted((a, b) => b.weight - a.weight),
);

export const chosenThreads = computed(() => {
  const keys = new Set(view.threads.value);
  return allThreads.value.filter(({ key }) => keys.size === 0 || keys.has(key));
});

export const chartThread = computed(
  () => chosenThreads.value.find(({ key }) => key === view.chartThread.value) ?? chosenThreads.value[0],
);

export function threadLabel({ name, tid }: ThreadSummary): string {
  return `${name} (${tid})`;
}
