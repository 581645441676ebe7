// The files at hand and the profile that is open.
//
// Every opening runs in a new worker, which takes over only when it has succeeded. Until then the
// old one keeps answering, so an error or a cancellation leaves the page as it was.

import { batch, computed, signal } from "@preact/signals";
import { unwrapped } from "../files/embedded";
import type { PickedFile } from "../files/picked";
import { plural } from "../text/format";
import { Engine } from "../worker/engine";
import type { AddedFile, Measure, Overview, Progress } from "../worker/protocol";
import { DEFAULT_VIEW } from "./fragment";
import { notices, notify, notifyOf } from "./notices";
import { adjust, navigate, view } from "./view";

export interface Profiles {
  recording: PickedFile;
  baseline: PickedFile | null;
}

export interface Session extends Profiles {
  engine: Engine;
  overview: Overview;
}

/** Recordings up to this size are copied, since the next run of the recorder replaces the file. */
const LARGEST_COPY = 128 << 20;

export const session = signal<Session | null>(null);
export const progress = signal<Progress | null>(null);

/** Binaries, debug files and sources, newest first. They may arrive before any recording. */
export const companions = signal<PickedFile[]>([]);

export const measure = computed((): Measure => {
  const measures = session.value?.overview.measures ?? [];
  const chosen = measures.find(({ key }) => key === view.measure.value) ?? measures[0];
  return chosen ?? { key: "", label: "Samples", unit: "count" };
});

let loading: Engine | null = null;
let queue = Promise.resolve();

/** Takes any mix of files. A further recording is compared with the open one, or is its `baseline`. */
export function addFiles(files: PickedFile[] | Promise<PickedFile[]>, role?: "baseline"): void {
  enqueue(async (engine) => {
    const picked = await engine.unlessStopped(
      Promise.resolve(files).then((all) => Promise.all(all.map(unwrapped))),
    );
    if (picked.length === 0)
      throw new Error("There were no files in that, or none that the browser may read.");
    const sorted = sortByKind(picked, await engine.add(picked));
    const open = session.value;
    const profiles = chooseProfiles(sorted.profiles, open, role);
    const repairs = [...sorted.binaries, ...sorted.symbols];
    const added = [...repairs, ...sorted.sources];
    if (profiles && (profiles !== open || repairs.length > 0)) {
      await load(engine, profiles, picked, added);
    } else {
      await open?.engine.add(sorted.sources);
      companions.value = [...added, ...companions.value];
      if (open) session.value = { ...open };
    }
    if (profiles === open) acknowledge(picked, sorted, open);
  });
}

export function reopen({ recording, baseline }: Profiles): void {
  enqueue((engine) => load(engine, { recording, baseline }, [], []));
}

export function cancelLoading(): void {
  loading?.stop();
}

export function closeSession(): void {
  cancelLoading();
  session.value?.engine.stop();
  batch(() => {
    session.value = null;
    companions.value = [];
    notices.value = [];
    adjust(DEFAULT_VIEW);
  });
}

function enqueue(work: (engine: Engine) => Promise<void>): void {
  progress.value ??= { step: "Starting", done: 0 };
  queue = queue.then(async () => {
    const engine = (loading = new Engine());
    notices.value = [];
    progress.value = { step: "Starting", done: 0 };
    engine.onProgress = (update) => (progress.value = update);
    await work(engine).catch(notifyOf);
    engine.onProgress = () => {};
    if (session.value?.engine !== engine) engine.stop();
    loading = progress.value = null;
  });
}

/** `engine` already has the files in `known`, of which `added` are new companions. */
async function load(
  engine: Engine,
  profiles: Profiles,
  known: PickedFile[],
  added: PickedFile[],
): Promise<void> {
  const { recording, baseline } = profiles;
  const chosen = baseline ? [recording, baseline] : [recording];
  const rest = [...chosen.filter((file) => !known.includes(file)), ...companions.value];
  await engine.add(rest);
  const ids = [...known, ...rest];
  const overview = await engine.open(ids.indexOf(recording), baseline ? ids.indexOf(baseline) : undefined);

  const previous = session.value;
  batch(() => {
    companions.value = [...added, ...companions.value];
    session.value = { recording, baseline, engine, overview };
    // Threads and times belong to one run, while functions carry over to the next.
    if (previous && previous.recording !== recording)
      adjust({ threads: [], range: null, timelineZoom: null });
    if (baseline && baseline !== previous?.baseline && (previous || !location.hash))
      navigate({ tab: "compare" });
  });
  previous?.engine.stop();
  for (const file of chosen) keepCopy(file).catch(notifyOf);
}

interface SortedFiles {
  profiles: PickedFile[];
  binaries: PickedFile[];
  symbols: PickedFile[];
  sources: PickedFile[];
}

function sortByKind(files: PickedFile[], verdicts: AddedFile[]): SortedFiles {
  const ofKind = (kind: AddedFile["kind"]) => files.filter((_, index) => verdicts[index]?.kind === kind);
  for (const [index, file] of files.entries()) {
    const verdict = verdicts[index];
    const problem = verdict && "problem" in verdict && verdict.problem;
    if (problem && !file.inFolder)
      notify("error", problem.includes(file.path) ? problem : `${file.path}: ${problem}`);
  }
  return {
    profiles: ofKind("profile"),
    binaries: ofKind("binary"),
    symbols: ofKind("symbols"),
    sources: ofKind("text").map((file) => Object.assign(file, { isSource: true })),
  };
}

/** The newer of two recordings is shown. One that merely lay in a folder never displaces another. */
function chooseProfiles(found: PickedFile[], open: Profiles | null, role?: "baseline"): Profiles | null {
  const newestFirst = found.toSorted((a, b) => b.modified - a.modified);
  const [first, second, ...others] = newestFirst.filter((file) => !file.inFolder);
  if (!first) return open ?? (newestFirst[0] ? { recording: newestFirst[0], baseline: null } : null);
  if (others.length > 0)
    notify("info", "Showing the two newest recordings. To see more at once, use recorder merge.");
  if (open && role === "baseline") return { recording: open.recording, baseline: first };
  return {
    recording: first,
    baseline: second ?? (open?.recording.isExample ? null : open?.recording) ?? null,
  };
}

/** Says what came of files that brought no recording. */
function acknowledge(picked: PickedFile[], sorted: SortedFiles, before: Session | null): void {
  const { binaries, symbols, sources } = sorted;
  const modules = session.value?.overview.modules;
  if (!before || !modules) {
    const [only] = picked.length === 1 ? sources : [];
    if (only) notify("info", `${only.path} is text, not a recording. It is kept as a source file.`);
    return;
  }
  const used = new Set(modules.flatMap((module) => [module.binary, module.debugFile]));
  const refused = new Set(modules.flatMap((module) => module.wrongBuilds));
  for (const { path } of binaries.filter((file) => !file.inFolder && !used.has(file.path))) {
    if (refused.has(path))
      notify("error", `${path} is a different build from the one recorded, so it is not used.`);
  }
  const matched = binaries.filter((file) => used.has(file.path)).length;
  const parts = [
    binaries.length > 0 &&
      `${matched} of ${plural(binaries.length, "binary", "binaries")} matched this recording.`,
    symbols.length > 0 && `Added ${plural(symbols.length, "list of symbols", "lists of symbols")}.`,
    sources.length > 0 && `Added ${plural(sources.length, "source file")}.`,
  ];
  if (parts.some(Boolean)) notify("info", parts.filter(Boolean).join(" "));
}

async function keepCopy(file: PickedFile): Promise<void> {
  if (file.content instanceof File && file.content.size <= LARGEST_COPY) {
    file.content = new Blob([await file.content.arrayBuffer()]);
  }
}
