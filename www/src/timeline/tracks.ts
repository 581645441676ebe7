// The rows of the timeline. A process comes under the one that started it. One that has several threads heads them,
// and one that has not is its thread. Where a machine has several cgroups, each heads its processes.

import { computed, signal } from "@preact/signals";
import { chain } from "../state/chain";
import { session } from "../state/session";
import { allThreads, weigh } from "../state/threads";
import { navigate, view } from "../state/view";
import type { ProcessSummary, ThreadKey, ThreadSummary } from "../worker/protocol";

export type Lane = { kind: "spans"; thread: ThreadKey } | { kind: "memory" | "io"; process: number };

export interface Track {
  name: string;
  /** Its pid or tid. */
  id: number | null;
  hint: string;
  threads: ThreadKey[];
  depth: number;
  /** What it shows, if not what the threads did. */
  lane?: Lane;
}

interface Family {
  summary: ProcessSummary;
  /** With those that it had before it became this program. */
  keys: ThreadKey[];
  threads: { summary: ThreadSummary; keys: ThreadKey[] }[];
  children: Family[];
}

/** Deeper ones would leave no room for their names. */
const MOST_DEPTH = 6;

/** Parents come before their children. The lists of keys stay the same objects, by which answers are matched. */
const families = computed((): { roots: Family[]; all: Family[] } => {
  const processes = (session.value?.overview.processes ?? []).filter(({ threads }) => threads.length > 0);
  const byId = new Map(processes.filter(({ became }) => became === null).map((it) => [it.id, family(it)]));
  for (const { became, threads } of processes) {
    if (became !== null) byId.get(became)?.keys.push(...threads.map(({ key }) => key));
  }
  const roots: Family[] = [];
  for (const member of byId.values()) {
    const parent = byId.get(member.summary.startedBy ?? -1);
    (parent && parent.summary.cgroup === member.summary.cgroup ? parent.children : roots).push(member);
  }
  const all = [...roots];
  for (const member of all) for (const child of member.children) all.push(child);
  return { roots, all };
});

/** Empty unless there are several. Processes without samples have no known one, and come last. */
const cgroups = computed((): Map<string, ThreadKey[]> => {
  const keys = new Map<string, ThreadKey[]>();
  for (const { cgroup, threads } of session.value?.overview.processes ?? []) {
    if (cgroup === null) continue;
    const own = keys.get(cgroup) ?? [];
    for (const { key } of threads) own.push(key);
    keys.set(cgroup, own);
  }
  return keys.size > 1 ? keys : new Map();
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

/** The heaviest first, descendants included, but the threads of a chain of waits before all. */
export const tracks = computed((): Track[] => {
  const { roots, all } = families.value;
  const linked = new Set(
    chain.value.flatMap(({ wait, waking }) => [wait.threadKey, waking?.waker?.threadKey]),
  );
  const weighKeys = heldOrder.value ?? weigh.value;
  const weightOf = (keys: ThreadKey[]) =>
    weighKeys(keys) + 1e18 * keys.filter((key) => linked.has(key)).length;
  const weights = new Map<Family, number>();
  for (const member of all.toReversed()) {
    weights.set(
      member,
      member.children.reduce((sum, child) => sum + weights.get(child)!, weightOf(member.keys)),
    );
  }
  const lightestFirst = (members: Family[], depth: number) =>
    members
      .toSorted((a, b) => weights.get(b)! - weights.get(a)!)
      .map((member) => ({ member, depth }))
      .toReversed();

  const rows: Track[] = [];
  const addTrees = (members: Family[], depth: number) => {
    const pending = lightestFirst(members, depth);
    for (let next = pending.pop(); next; next = pending.pop()) {
      for (const row of rowsOf(next.member, next.depth, weightOf)) rows.push(row);
      for (const child of lightestFirst(next.member.children, Math.min(next.depth + 1, MOST_DEPTH)))
        pending.push(child);
    }
  };
  const headings = [...cgroups.value].map(([path, keys]) => ({ path, keys, weight: weightOf(keys) }));
  for (const { path, keys } of headings.toSorted((a, b) => b.weight - a.weight)) {
    rows.push({
      name: path.split("/").at(-1) || path,
      id: null,
      hint: `The cgroup ${path}`,
      threads: keys,
      depth: 0,
    });
    addTrees(
      roots.filter(({ summary }) => summary.cgroup === path),
      1,
    );
  }
  addTrees(
    roots.filter(({ summary }) => !cgroups.value.has(summary.cgroup ?? "")),
    0,
  );
  return rows;
});

function rowsOf(
  { summary, keys, threads }: Family,
  depth: number,
  weightOf: (keys: ThreadKey[]) => number,
): Track[] {
  const isAlone = families.value.all.length === 1;
  const name = summary.run ? `${summary.run}: ${summary.label}` : summary.label;
  const head = { name, id: summary.pid, hint: summary.commandLine, threads: keys, depth };
  const inner = isAlone ? depth : depth + 1;
  const lane = (title: string, hint: string, shown: Lane, of: ThreadKey[], at: number): Track => ({
    name: title,
    id: null,
    hint,
    threads: of,
    depth: at,
    lane: shown,
  });
  const counters =
    view.counters.value && summary.hasCounters
      ? [
          lane("Memory", `Resident memory of ${name}`, { kind: "memory", process: summary.id }, keys, inner),
          lane(
            "Read and written",
            `Bytes that ${name} read and wrote`,
            { kind: "io", process: summary.id },
            keys,
            inner,
          ),
        ]
      : [];
  const hasOwnRow = threads.length > 1 || (isAlone && allThreads.value.length > 1);
  const ofThreads = threads
    .toSorted((a, b) => weightOf(b.keys) - weightOf(a.keys))
    .flatMap(({ summary: thread, keys: own }): Track[] => {
      const row = { name: thread.name, id: thread.tid, hint: thread.name, threads: own, depth: inner };
      const spans = lane(
        "Spans",
        `Spans of ${thread.name}`,
        { kind: "spans", thread: thread.key },
        own,
        hasOwnRow ? inner + 1 : inner,
      );
      return [...(hasOwnRow ? [row] : []), ...(thread.hasSpans ? [spans] : [])];
    });
  return [...(isAlone ? [] : [head]), ...counters, ...ofThreads];
}

function family(summary: ProcessSummary): Family {
  const threads = summary.threads.map((thread) => ({ summary: thread, keys: [thread.key] }));
  return { summary, keys: summary.threads.map(({ key }) => key), threads, children: [] };
}

/** Undefined for a track that merges several. */
export function onlyThreadOf({ threads }: Track): ThreadKey | undefined {
  const owner = families.value.all.find(({ keys }) => keys === threads);
  return (owner?.threads ?? threads).length === 1 ? threads[0] : undefined;
}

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
