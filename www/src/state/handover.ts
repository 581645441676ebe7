// Gives a new worker the files that the page holds, and saves what a lost one would take with it.
//
// A file that was too large to copy is lost when it changes on disk. A profile that drew on it cannot be
// opened as it was, so the old worker writes it out as a shared file, which stands in for the recording.

import { filesOf, type Profiles } from "../files/choosing";
import type { PickedFile } from "../files/picked";
import type { Engine } from "../worker/engine";
import type { Overview, Usage } from "../worker/protocol";

export interface Session extends Profiles {
  engine: Engine;
  overview: Overview;
  usage: Usage;
}

export interface Handover {
  engine: Engine;
  from: Session | null;
  lost: Set<PickedFile>;
  /** By the recording that each stands in for. */
  standIns: Map<PickedFile, PickedFile>;
  /** For each stand-in, what to tell the user once it is shown. */
  losses: Map<PickedFile, string[]>;
}

/** These come before any new files, which the worker then prefers. */
export async function handOver(
  engine: Engine,
  from: Session | null,
  companions: PickedFile[],
): Promise<Handover> {
  const held = [...filesOf(from), ...companions];
  const verdicts = await engine.add(held);
  const lost = new Set(held.filter((_, index) => verdicts[index]?.kind === "unreadable"));
  return { engine, from, lost, standIns: new Map(), losses: new Map() };
}

/** The result gives, for an open recording, the file to open in its place, which is mostly itself. */
export async function rescue(handover: Handover): Promise<(file: PickedFile) => PickedFile> {
  await rescueSide(handover, "recording");
  await rescueSide(handover, "baseline");
  return (file) => handover.standIns.get(file) ?? file;
}

/** The binaries and sources that the open profiles draw on. */
export function usedFiles({ engine, usage }: Session): PickedFile[] {
  const sides = [usage.recording, usage.baseline].filter((side) => side !== null);
  return filesWithIds(engine, [
    ...sides.flatMap((side) => side.binaries),
    ...sides.flatMap((side) => side.sources),
  ]);
}

async function rescueSide(handover: Handover, side: keyof Profiles): Promise<void> {
  const { engine, from, lost, standIns, losses } = handover;
  const [file, usage] = [from?.[side], from?.usage[side]];
  if (!from || !file || !usage || standIns.has(file)) return;
  const binaries = usage.isFinal ? [] : filesWithIds(from.engine, usage.binaries);
  const missed = [file, ...binaries].find((needed) => lost.has(needed));
  if (!missed) return;

  const standIn = {
    ...file,
    content: new Blob([await engine.unlessStopped(from.engine.ask("snapshot", side))]),
  };
  await engine.add([standIn]);
  standIns.set(file, standIn);
  const cause =
    missed.content instanceof Blob
      ? "has changed on disk, and was too large to keep a copy of"
      : "is no longer served";
  const whose = missed === file ? "Its profile" : file.path;
  losses.set(standIn, [
    `${missed.path} ${cause}. ${whose} keeps the stacks, names and lines that it had, and is now final.`,
  ]);
}

function filesWithIds(engine: Engine, ids: number[]): PickedFile[] {
  return ids.map((id) => engine.files[id] as PickedFile);
}
