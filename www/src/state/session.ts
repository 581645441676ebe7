// The files at hand and the profile that is open.
//
// Every opening runs in a new worker, which takes over only when it has succeeded. Until then the
// old one keeps answering, so an error or a cancellation leaves the page as it was. Binaries that change
// only names need no opening, and go to the old worker.

import { batch, computed, signal } from "@preact/signals";
import { chooseProfiles, filesOf, type Profiles } from "../files/choosing";
import { keepCopies, worthCopying } from "../files/copies";
import { unwrapped } from "../files/embedded";
import { refusals, tally } from "../files/outcome";
import type { PickedFile } from "../files/picked";
import { joinRotated } from "../files/rotated";
import { sortByKind, type SortedFiles } from "../files/sorting";
import { Engine } from "../worker/engine";
import type { Measure, Progress } from "../worker/protocol";
import { DEFAULT_VIEW, TABS, type Tab } from "./fragment";
import { handOver, rescue, usedFiles, type Handover, type Session } from "./handover";
import { notices, notify, notifyOf } from "./notices";
import { dropOutdatedTransforms, renamed } from "./naming";
import { adjust, navigate, view, viewBelongsTo } from "./view";

export type { Profiles, Session };

/** More refusals than this in one drop are not each worth a notice. */
const MOST_PROBLEMS = 4;

export const session = signal<Session | null>(null);
export const progress = signal<Progress | null>(null);

/** Binaries, debug files and sources, oldest first. They may arrive before any recording. */
export const companions = signal<PickedFile[]>([]);

export const measure = computed((): Measure => {
  const measures = session.value?.overview.measures ?? [];
  const chosen = measures.find(({ key }) => key === view.measure.value) ?? measures[0];
  return chosen ?? { key: "", label: "Samples", unit: "count", hasTotals: false };
});

/** The stacks of one moment come first, where a profile has them. */
export const shownTabs = computed((): Tab[] => {
  const overview = session.value?.overview;
  const lacks: Partial<Record<Tab, boolean>> = {
    stacks: true,
    chart: !overview?.hasTimes,
    waits: !overview?.hasWaits,
    spans: !overview?.hasSpans,
  };
  const others = TABS.filter((tab) => !lacks[tab]);
  return overview?.snapshots.length ? ["stacks", ...others] : others;
});

let loading: Engine | null = null;
let queue = Promise.resolve();

/** Takes any mix of files. A further recording is compared with the open one, or is its `baseline`. */
export function addFiles(files: PickedFile[] | Promise<PickedFile[]>, role?: "baseline"): void {
  enqueue(async (engine) => {
    const picked = await engine.unlessStopped(Promise.resolve(files).then(unwrapAll));
    const before = session.value;
    const handover = await handOver(engine, before, companions.value);
    const sorted = sortByKind(picked, await engine.add(picked), before?.recording);
    report("error", sorted.problems);
    const parts = new Set(sorted.profiles);
    sorted.profiles = await engine.unlessStopped(joinRotated(sorted.profiles));
    await engine.add(sorted.profiles.filter((file) => !parts.has(file)));

    const added = [...sorted.binaries, ...sorted.symbols, ...sorted.sources];
    const isNew = await openWith(handover, sorted, role);
    if (session.value?.engine !== engine) await offerSources(sorted.sources);
    if (!session.value) companions.value = stillReadable(handover, added);
    companions.value = [...companions.value, ...added];
    acknowledge(picked, sorted, isNew);
    if (before && session.value && !isNew) await dropOutdatedTransforms(session.value);

    loading = null;
    const open = session.value;
    const wanted = [...filesOf(open), ...(open ? usedFiles(open) : []), ...worthCopying(added)];
    await keepCopies(wanted, [...filesOf(open), ...companions.value], open?.engine);
  });
}

/** Shows the open recordings in other roles. */
export function reopen({ recording, baseline }: Profiles): void {
  enqueue(async (engine) => {
    const handover = await handOver(engine, session.value, companions.value);
    const standIn = await rescue(handover);
    await load(
      handover,
      { recording: standIn(recording), baseline: baseline && standIn(baseline) },
      [],
      false,
    );
  });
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
    viewBelongsTo(null);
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

async function unwrapAll(files: PickedFile[]): Promise<PickedFile[]> {
  if (files.length === 0) throw new Error("There were no files in that, or none that the browser may read.");
  const results = await Promise.all(
    files.map((file) => unwrapped(file).catch((error) => void notifyOf(error))),
  );
  return results.flatMap((inside) => inside ?? []);
}

/** Opens what the new files call for, leaving out a recording that fails. True if a new one is shown. */
async function openWith(handover: Handover, sorted: SortedFiles, role?: "baseline"): Promise<boolean> {
  const { engine, from } = handover;
  const repairs = [...sorted.binaries, ...sorted.symbols];
  if (sorted.profiles.length === 0) {
    if (repairs.length === 0) return false;
    const named = await renamed(handover, repairs);
    if (named) {
      session.value = named;
      return false;
    }
  }
  const standIn = await rescue(handover);
  const open = from && {
    recording: standIn(from.recording),
    baseline: from.baseline && standIn(from.baseline),
  };
  const { profiles, remarks } = await chooseProfiles(engine, sorted.profiles, open, role);
  const isNew = profiles !== open;
  try {
    if (profiles && (isNew || repairs.length > 0))
      await load(handover, profiles, sorted.binaries, isNew && !role);
  } catch (error) {
    const isBlamed = ({ path }: PickedFile) =>
      error instanceof Error && error.message.startsWith(`${path}: `);
    const failed = filesOf(profiles).find((file) => sorted.profiles.includes(file) && isBlamed(file));
    if (!failed) throw error;
    notifyOf(error);
    return openWith(
      handover,
      { ...sorted, profiles: sorted.profiles.filter((file) => file !== failed) },
      role,
    );
  }
  report("info", remarks);
  return isNew;
}

async function load(
  handover: Handover,
  profiles: Profiles,
  added: PickedFile[],
  startsAfresh: boolean,
): Promise<void> {
  const { engine, from } = handover;
  const { recording, baseline } = profiles;
  engine.onUnreadable = (sentence) => notify("error", sentence);
  const overview = await engine.open(recording, baseline);
  const opened = { ...profiles, engine, overview, usage: await engine.ask("usage", {}) };
  const isSame = (file: PickedFile | null, old: PickedFile | null | undefined) =>
    file?.arrival === old?.arrival;
  batch(() => {
    companions.value = stillReadable(handover, added);
    session.value = opened;
    if (from && startsAfresh) adjust({ ...DEFAULT_VIEW, tab: view.tab.value });
    if (!isSame(recording, from?.recording)) fitView(opened, from !== null);
    if (baseline && !isSame(baseline, from?.baseline) && (from || !location.hash))
      navigate({ tab: "compare" });
  });
  for (const file of filesOf(profiles)) report("error", handover.losses.get(file) ?? []);
  from?.engine.stop();
}

/** Threads and times belong to one run, and an address or a step in the history may be that of another. */
function fitView({ recording, overview }: Session, followsAnother: boolean): void {
  const { runs, samples, duration, processes } = overview;
  viewBelongsTo([recording.path, runs[0]?.startedUnixSeconds, samples, duration].join(" "), followsAnother);
  const keys = new Set(processes.flatMap(({ threads }) => threads.map(({ key }) => key)));
  const isOutside =
    view.threads.value.some((key) => !keys.has(key)) || (view.range.value?.[0] ?? 0) > duration;
  if (followsAnother || isOutside) adjust({ threads: [], range: null, timelineZoom: null });
  const isChosen = !followsAnother && view.tab.value !== DEFAULT_VIEW.tab;
  if (overview.snapshots.length > 0 && !isChosen) adjust({ tab: "stacks" });
  if (!shownTabs.value.includes(view.tab.value)) adjust({ tab: DEFAULT_VIEW.tab });
}

/** Sources need no new opening. */
async function offerSources(sources: PickedFile[]): Promise<void> {
  const open = session.value;
  if (!open || sources.length === 0) return;
  await open.engine.add(sources);
  session.value = { ...open, usage: await open.engine.ask("usage", {}) };
}

/** The companions without the lost ones, of which it tells unless that is known or they were `added` again. */
function stillReadable({ lost, from }: Handover, added: PickedFile[]): PickedFile[] {
  const paths = new Set(added.map(({ path }) => path));
  const [first, ...more] = companions.value.filter(
    (file) => !from && lost.has(file) && !paths.has(file.path),
  );
  const others = more.length > 0 ? ` and ${more.length} more` : "";
  if (first)
    notify(
      "error",
      `${first.path}${others} changed on disk before a recording came, and must be added again.`,
    );
  return companions.value.filter((file) => !lost.has(file));
}

/** Says what came of the files. Beside a new recording, only what went wrong. */
function acknowledge(picked: PickedFile[], sorted: SortedFiles, isNew: boolean): void {
  const open = session.value;
  if (!open) {
    const [only] = picked.length === 1 ? sorted.sources : [];
    if (only) notify("info", `${only.path} is text, not a recording. It is kept as a source file.`);
  } else {
    const { engine, usage } = open;
    const ids = new Map(engine.files.map((file, id) => [file, id]));
    const fitsOf = (file: PickedFile) => usage.fits[ids.get(file) ?? -1] ?? [];
    const isFinal = usage.recording.isFinal && usage.baseline?.isFinal !== false;
    report("error", refusals(sorted, fitsOf));
    report("info", [isNew ? "" : tally(sorted, fitsOf, isFinal)].filter(Boolean));
  }
  if (picked.length > 0 && Object.values(sorted).every((list) => list.length === 0))
    notify("info", "That folder has no recordings, binaries or sources.");
}

function report(level: "info" | "error", sentences: string[]): void {
  for (const text of sentences.slice(0, MOST_PROBLEMS)) notify(level, text);
  if (sentences.length > MOST_PROBLEMS)
    notify(level, `And ${sentences.length - MOST_PROBLEMS} more like these.`);
}
