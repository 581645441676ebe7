// Words what came of added binaries and sources. The core has judged how each binary fits.

import { plural } from "../text/format";
import type { Fit } from "../worker/protocol";
import type { PickedFile } from "./picked";
import type { SortedFiles } from "./sorting";

type FitsOf = (file: PickedFile) => Fit[];

/** A sentence for each binary that the user singled out and that is not used. */
export function refusals({ binaries }: SortedFiles, fitsOf: FitsOf): string[] {
  return binaries.flatMap((file) => {
    const fits = fitsOf(file);
    if (file.inFolder || fits.length !== 1) return [];
    if (fits[0] === "other-build")
      return [`${file.path} is a different build from the one recorded, so it is not used.`];
    return fits[0] === "unrelated"
      ? [`${file.path} matches no program or library of this recording, so it is not used.`]
      : [];
  });
}

/** Empty if there is nothing to say. */
export function tally({ binaries, symbols, sources }: SortedFiles, fitsOf: FitsOf, isFinal: boolean): string {
  const fits = binaries.flatMap(fitsOf);
  const count = (wanted: Fit) => fits.filter((fit) => fit === wanted).length;
  const [byName, parts, others] = [count("by-name"), count("debug-part"), count("other-build")];
  const [whole, matched] = [fits.length - parts, count("same-build") + byName];
  const sentences = [
    whole > 0 && `${matched} of ${plural(whole, "binary", "binaries")} matched this recording.`,
    byName > 0 && `${byName} matched by name alone, since the recording lacks the build id.`,
    whole > 1 && others > 0 && `${plural(others, "is", "are")} of a different build.`,
    parts > 0 && `Added ${plural(parts, "file")} of split or common debug information.`,
    symbols.length > 0 && `Added ${plural(symbols.length, "list of symbols", "lists of symbols")}.`,
    sources.length > 0 && `Added ${plural(sources.length, "source file")}.`,
    isFinal &&
      fits.length + symbols.length > 0 &&
      "This profile is final, like any shared file: its stacks, names and lines stay as they are, and a binary adds only its assembly.",
  ];
  return sentences.filter(Boolean).join(" ");
}
