// Chooses which recordings to show, of those that are open and those that were just handed over.

import type { Engine } from "../worker/engine";
import type { PickedFile } from "./picked";

export interface Profiles {
  recording: PickedFile;
  baseline: PickedFile | null;
}

export interface Choice {
  /** The very object that was open, if nothing changes. */
  profiles: Profiles | null;
  remarks: string[];
}

export function filesOf(profiles: Profiles | null): PickedFile[] {
  return [profiles?.recording, profiles?.baseline].filter((file) => file !== null && file !== undefined);
}

/** Of two runs the earlier is the baseline, unless `role` says so. `engine` has all the files. */
export async function chooseProfiles(
  engine: Engine,
  found: PickedFile[],
  open: Profiles | null,
  role?: "baseline",
): Promise<Choice> {
  const singledOut = found.filter((file) => !file.inFolder);
  const [earlier, later] = singledOut;
  const staying = open?.recording.isExample && !role ? null : open;
  const twins = await date(engine, found.length > 0 ? [...filesOf(staying), ...found] : []);
  if (earlier?.isBaseline && later) return { profiles: { recording: later, baseline: earlier }, remarks: [] };

  const isNew = (file: PickedFile) => !twins.has(file);
  if (singledOut.length === 0) {
    const best = bestInFolder(found);
    if (!best || (!isNew(best) && staying)) return { profiles: open, remarks: [] };
    if (!staying) return { profiles: { recording: best, baseline: null }, remarks: [] };
    return { profiles: open, remarks: [`To compare with ${best.path}, drop it by itself.`] };
  }

  const remarks = singledOut
    .filter((file) => !isNew(file))
    .map((file) => sayOfTwin(file, twins.get(file)!, staying));
  const [first, second, ...others] = singledOut.filter(isNew).toSorted(latestFirst);
  if (!first) return { profiles: open, remarks };
  if (staying && role) return { profiles: { recording: staying.recording, baseline: first }, remarks };
  if (others.length > 0)
    remarks.push("Showing the two newest recordings. To see more at once, use `recorder merge`.");
  if (second) {
    if (!first.recorded || !second.recorded)
      remarks.push("Not both say when they were recorded, so the older file is the baseline.");
    return { profiles: { recording: first, baseline: second }, remarks };
  }
  const shown = staying?.recording;
  if (shown?.recorded && first.recorded && byMoment(first, shown) < 0) {
    remarks.push(`${first.path} was recorded earlier, so it is the baseline.`);
    return { profiles: { recording: shown, baseline: first }, remarks };
  }
  return { profiles: { recording: first, baseline: shown ?? null }, remarks };
}

/** Notes when each was recorded. The result has those with the bytes of one before them, and that one. */
async function date(engine: Engine, files: PickedFile[]): Promise<Map<PickedFile, PickedFile>> {
  const twins = new Map<PickedFile, PickedFile>();
  if (files.length < 2) return twins;
  for (const [index, { moment, sameAs }] of (await engine.date(files)).entries()) {
    files[index]!.recorded = moment;
    if (sameAs !== index) twins.set(files[index]!, files[sameAs]!);
  }
  return twins;
}

function sayOfTwin(file: PickedFile, twin: PickedFile, open: Profiles | null): string {
  if (twin === open?.baseline) return `${file.path} is the baseline already.`;
  if (twin === open?.recording) return `${file.path} is the same recording that is already open.`;
  return `${file.path} is the same recording as ${twin.path}, so there is nothing to compare.`;
}

/** The latest, but not what was made of a recording when that itself is there. */
function bestInFolder(found: PickedFile[]): PickedFile | undefined {
  const recordings = found.filter((file) => file.form !== "folded");
  const rank = (file: PickedFile) => Number(file.form === "raw");
  const isOfOneRun = (a: PickedFile, b: PickedFile) => a.recorded && a.recorded[0] === b.recorded?.[0];
  return (recordings.length > 0 ? recordings : found).toSorted(
    (a, b) => (isOfOneRun(a, b) && rank(b) - rank(a)) || latestFirst(a, b),
  )[0];
}

function latestFirst(a: PickedFile, b: PickedFile): number {
  return byMoment(b, a) || b.modified - a.modified;
}

/** The time of its file stands in for a recording that does not say when it was made. */
function byMoment(a: PickedFile, b: PickedFile): number {
  const [own, other] = [a, b].map((file) => file.recorded ?? ([file.modified / 1000, 0] as const));
  return own![0] - other![0] || own![1] - other![1];
}
