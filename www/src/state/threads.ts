// The recording's threads and its extent in time, as the view narrows them.

import { computed } from "@preact/signals";
import type { ThreadKey, ThreadSummary } from "../worker/protocol";
import { watchAnswer } from "./answers";
import type { Span } from "./fragment";
import { session } from "./session";
import { query, view } from "./view";

export const wholeRun = computed((): Span => [0, Math.max(1, session.value?.overview.duration ?? 0)]);

/** Busiest first, over the whole run. */
export const allThreads = computed(() =>
  (session.value?.overview.processes ?? [])
    .flatMap(({ threads }) => threads)
    .toSorted((a, b) => b.weight - a.weight),
);

const weights = watchAnswer("threadWeights", () => ({ ...query.value, threads: [] }));

/** What threads weigh in the chosen measure and range, after the transforms. */
export const weigh = computed(() => {
  const known = weights.value.answer ?? {};
  return (keys: ThreadKey[]): number => keys.reduce((sum, key) => sum + (known[key] ?? 0), 0);
});

export const weightOfAll = computed(() => weigh.value(allThreads.value.map(({ key }) => key)));

/** Heaviest first. */
export const chosenThreads = computed(() => {
  const keys = new Set(view.threads.value);
  return allThreads.value
    .filter(({ key }) => keys.size === 0 || keys.has(key))
    .map((thread) => ({ ...thread, weight: weigh.value([thread.key]) }))
    .toSorted((a, b) => b.weight - a.weight);
});

/** The one that was picked, for as long as it has something to show. */
export const chartThread = computed(() => {
  const picked = chosenThreads.value.find(({ key }) => key === view.chartThread.value);
  return picked && picked.weight > 0 ? picked : chosenThreads.value[0];
});

/** A thread that was forked only to become another program is the same thread as that one's. */
const copies = computed(() => {
  const forks = (session.value?.overview.processes ?? []).filter(({ became }) => became !== null);
  return new Set(forks.flatMap(({ threads }) => threads.map(({ key }) => key)));
});

export function countThreads(threads: ThreadSummary[]): number {
  return threads.filter(({ key }) => !copies.value.has(key)).length || threads.length;
}

export function threadLabel({ name, tid }: ThreadSummary): string {
  return `${name} (${tid})`;
}
