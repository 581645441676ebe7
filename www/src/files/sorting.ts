// Sorts the files that were handed over together by what the worker found them to be.

import type { AddedFile } from "../worker/protocol";
import { hasSourceName, type PickedFile } from "./picked";

export interface SortedFiles {
  profiles: PickedFile[];
  binaries: PickedFile[];
  symbols: PickedFile[];
  sources: PickedFile[];
  /** A sentence for each file that was refused, but for the odds and ends in a folder. */
  problems: string[];
}

/** `open` is the recording that is open already. */
export function sortByKind(files: PickedFile[], verdicts: AddedFile[], open?: PickedFile): SortedFiles {
  const sorted: SortedFiles = { profiles: [], binaries: [], symbols: [], sources: [], problems: [] };
  const forms = [
    open?.form,
    ...verdicts.map((verdict) => (verdict.kind === "profile" ? verdict.form : undefined)),
  ];
  const hasRecording = forms.includes("raw") || forms.includes("shared");
  // Text such as "Build 42" is a profile only if nothing speaks against that.
  const isMeantAsProfile = (file: PickedFile) => !file.inFolder && !hasRecording && !hasSourceName(file.path);
  for (const [index, verdict] of verdicts.entries()) {
    const file = files[index]!;
    if (verdict.kind === "binary") sorted.binaries.push(file);
    else if (verdict.kind === "symbols") sorted.symbols.push(file);
    else if (verdict.kind === "profile" && (verdict.form !== "doubtful" || isMeantAsProfile(file)))
      sorted.profiles.push(Object.assign(file, { form: verdict.form, isSlice: verdict.isSlice }));
    else if (!("problem" in verdict)) sorted.sources.push(Object.assign(file, { isSource: true }));
    else if (!file.inFolder || verdict.kind === "damaged")
      sorted.problems.push(`${file.path}: ${verdict.problem}`);
  }
  return sorted;
}
