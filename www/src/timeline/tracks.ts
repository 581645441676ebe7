// The rows of the timeline: a process that has several threads heads them, and one that has not is its thread.

import { computed } from "@preact/signals";
import { session } from "../state/session";
import { allThreads } from "../state/threads";
import { navigate, view } from "../state/view";
import type { ThreadKey, ThreadSummary } from "../worker/protocol";

export interface Track {
  name: string;
  /** Its pid or tid. */
  id: number;
  threads: ThreadKey[];
  weight: number;
  isNested: boolean;
}

export const tracks = computed((): Track[] => {
  const processes = (session.value?.overview.processes ?? []).filter(({ threads }) => threads.length > 0);
  if (allThreads.value.length < 2) return [];
  return processes.flatMap(({ run, name, pid, threads }) => {
    const process = track(run ? `${run}: ${name}` : name, pid, threads, false);
    const nested = threads.map((thread) => track(thread.name, thread.tid, [thread], processes.length > 1));
    if (processes.length === 1) return nested;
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
  const weight = threads.reduce((sum, thread) => sum + thread.weight, 0);
  return { name, id, threads: threads.map(({ key }) => key), weight, isNested };
}
