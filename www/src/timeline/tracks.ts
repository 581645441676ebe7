// The rows of the timeline: a process that has several threads heads them, and one that has not is its thread.

import { computed, signal } from "@preact/signals";
import { session } from "../state/session";
import { allThreads, weigh } from "../state/threads";
import { navigate, view } from "../state/view";
import type { ThreadKey, ThreadSummary } from "../worker/protocol";

export interface Track {
  name: string;
  /** Its pid or tid. */
  id: number;
  threads: ThreadKey[];
  isNested: boolean;
}

/** Each process with its threads. Their lists of keys stay the same objects, by which answers are matched. */
const families = computed(() => {
  const processes = (session.value?.overview.processes ?? []).filter(({ threads }) => threads.length > 0);
  return processes.map(({ run, name, pid, threads }) => ({
    process: track(run ? `${run}: ${name}` : name, pid, threads, false),
    threads: threads.map((thread) => track(thread.name, thread.tid, [thread], processes.length > 1)),
  }));
});

/** The weights by which tracks are ordered while a range is dragged, so that they do not move under the pointer. */
const heldOrder = signal<typeof weigh.value | null>(null);

export function holdOrderUntilRelease(): void {
  const listening = new AbortController();
  const release = () => {
    listening.abort();
    heldOrder.value = null;
  };
  heldOrder.value = weigh.value;
  addEventListener("pointerup", release, listening);
  addEventListener("pointercancel", release, listening);
}

/** Heaviest first. */
export const tracks = computed((): Track[] => {
  if (allThreads.value.length < 2) return [];
  const weightOf = heldOrder.value ?? weigh.value;
  const ordered = <Item>(items: Item[], trackOf: (item: Item) => Track) =>
    items
      .map((item) => ({ item, weight: weightOf(trackOf(item).threads) }))
      .toSorted((a, b) => b.weight - a.weight)
      .map(({ item }) => item);
  return ordered(families.value, ({ process }) => process).flatMap(({ process, threads }) => {
    const nested = ordered(threads, (thread) => thread);
    if (families.value.length === 1) return nested;
    return threads.length === 1 ? [process] : [process].concat(nested);
  });
});

const chosenKeys = computed(() => new Set(view.threads.value));

export function isChosen({ threads }: Track): boolean {
  return threads.every((key) => chosenKeys.value.has(key));
}

/** Shows only this track, or everything again if it is the only one already. */
export function pickTrack(picked: Track): void {
  const isOnly = isChosen(picked) && view.threads.value.length === picked.threads.length;
  navigate({ threads: isOnly ? [] : picked.threads });
}

/** Merges a track into the chosen ones, or takes it out. */
export function toggleTrack(toggled: Track): void {
  const keys = new Set(toggled.threads);
  const others = view.threads.value.filter((key) => !keys.has(key));
  navigate({ threads: isChosen(toggled) ? others : [...others, ...keys] });
}

function track(name: string, id: number, threads: ThreadSummary[], isNested: boolean): Track {
  return { name, id, threads: threads.map(({ key }) => key), isNested };
}
