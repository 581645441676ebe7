// Source lines and instructions.

import type { Cost } from "./functions";

export interface SourceListing {
  path: string;
  /** The function's own file, then those of the code inlined into it, heaviest first. */
  files: { path: string; total: number }[];
  /** Null if the file is not at hand. */
  text: string | null;
  /** The text is not what was compiled. */
  changed: boolean;
  /** The lines of `path` in samples with the function, in order. Self includes code inlined at the line. */
  lines: (Cost & { line: number })[];
}

export interface Assembly {
  /** The function that holds the code, which for an inlined function is its heaviest host. */
  host: string;
  instructions: Instruction[];
}

export interface Instruction extends Cost {
  /** In hexadecimal, with `0x`. */
  address: string;
  text: string;
  path: string | null;
  line: number;
}
