// The contract between the page and the `web` crate. All analysis happens on the far side.
//
// Every request carries all that it depends on and every reply all that is needed to draw it, so
// no table index crosses over and a reply never goes stale when a binary repairs the profile.
// Times are nanoseconds since the run began. Weights are in the unit of the query's measure.

import type { Boxes, Timeline } from "./columns";
import type * as Rust from "./generated";

export type * from "./columns";
export * from "./generated";

/** Counts up from zero in the order of adding. */
export type FileId = number;
/** Short, made of digits and dots, and the same on every opening. */
export type ThreadKey = string;
/** A hash, below 2^53, of the functions from the root to a node. The root's is 0. */
export type NodeKey = number;

/** The class that `web` exports. A failure throws an `Error` whose message is for the user. */
export interface Session {
  /** Tells a file by its content and keeps it. `isSource` promises source text, sparing the read. */
  addFile(path: string, file: Blob, isSource: boolean): Rust.AddedFile;
  /** The same for a file of `recorder view`, read by ranges. `newer` marks a source edited since the build. */
  addUrl(path: string, url: string, size: number, isSource: boolean, newer: boolean): Rust.AddedFile;
  /** Reads a file from this copy of it from now on. */
  useCopy(file: FileId, copy: Blob): void;
  /** When each of some recordings was made, and which are the same. */
  date(recordings: Uint32Array): Rust.Dated[];
  /** A sentence for each file that has turned out unreadable since the last call. */
  takeFailures(): string[];
  /** Loads with the files added so far. A failure keeps what was open. */
  open(
    recording: FileId,
    baseline: FileId | undefined,
    progress: (progress: Rust.Progress) => void,
  ): Rust.Overview;
  /** Whether the files added since change only names. One of the next two follows. */
  findNames(progress: (progress: Rust.Progress) => void): boolean;
  useNames(): Rust.Overview;
  /** Goes on without those files. */
  keepOldNames(): void;
  /** `request` is JSON. Any request may also have `ownership`, the rules for which code is the user's. */
  ask<Name extends keyof Questions>(name: Name, request: string): Answer<Name>;
}

export interface Questions {
  timeline(request: Rust.TimelineRequest): Timeline;
  flame(request: Rust.FlameRequest): Boxes;
  /** By `ThreadKey`, whichever threads the query chooses. Those that weigh nothing are left out. */
  threadWeights(request: Rust.Query): Partial<Record<string, number>>;
  /** Keys, `self` and `baseline` are left empty. */
  chart(request: Rust.ChartRequest): Boxes;
  rows(request: Rust.RowsRequest): Rust.Rows;
  /** The node with `key`; failing that, the heaviest node of `function`; failing that, null. */
  node(request: Rust.NodeRequest): Rust.NodeDetails | null;
  matches(request: Rust.MatchesRequest): Rust.Matches;
  /** Those of the request's nodes that have a match below them. */
  hiddenMatches(request: Rust.HiddenMatchesRequest): NodeKey[];
  functions(request: Rust.FunctionsRequest): Rust.FunctionTable;
  /** Null if no selected sample has the function. */
  function(request: Rust.FunctionRequest): Rust.FunctionDetails | null;
  /** Whether the query leaves the function in the profile or its baseline. */
  shows(request: Rust.FunctionRequest): boolean;
  /** Null if no file is known. */
  source(request: Rust.SourceRequest): Rust.SourceListing | null;
  /** Null if the code is neither in a binary at hand nor attached. */
  assembly(request: Rust.FunctionRequest): Rust.Assembly | null;
  /** Why `source` or `assembly` gave null. */
  absence(request: Rust.AbsenceRequest): Rust.Absence;
  /** One for each of `Overview.snapshots`. */
  stacks(request: Rust.StacksRequest): Rust.ProcessStacks[];
  /** Null if the file is not at hand. */
  excerpt(request: Rust.SourceLine): Rust.Excerpt | null;
  /** Null unless `Overview.hasWaits`. */
  waits(request: Rust.Query): Rust.Waits | null;
  /** The wait at a moment, then those that it hung on. Empty if the thread was not waiting. */
  chain(request: Rust.ChainRequest): Rust.Link[];
  spans(request: Rust.Query): Rust.Spans;
  /** Of the spans with the names in the query's filter, whatever their lengths. */
  histogram(request: Rust.Query): Rust.Histogram;
  /** Null if the query's filter takes none of those, or all. */
  slowSpans(request: Rust.Query): Rust.SlowSpans | null;
  lanes(request: Rust.LanesRequest): Rust.Lanes;
  warnings(request: Rust.Query): Rust.Warning[];
  /** What would add the lines that the user's own hot modules lack. */
  advice(request: Record<string, never>): string[];
  health(request: Rust.HealthRequest): Rust.Health;
  explain(request: Rust.SampleRef): Rust.Explanation;
  changes(request: Rust.ChangesRequest): Rust.Changes;
  usage(request: Record<string, never>): Rust.Usage;
  /** All that was made of a recording, as a shared file. */
  snapshot(request: "recording" | "baseline"): Uint8Array<ArrayBuffer>;
  /** The rules that would change whose a function is, from the narrowest to the widest. */
  owners(request: Rust.FunctionRef): Rust.OwnRule[];
  savePlan(request: Rust.SaveRequest): Rust.SavePlan;
  save(request: Rust.SaveRequest): Uint8Array<ArrayBuffer>;
  saveBaseline(request: Rust.SaveRequest): Uint8Array<ArrayBuffer>;
}

export type Request<Name extends keyof Questions> = Parameters<Questions[Name]>[0];
export type Answer<Name extends keyof Questions> = ReturnType<Questions[Name]>;
