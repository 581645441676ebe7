// The contract between the page and the `web` crate. All analysis happens on the far side.
//
// Every request carries all that it depends on and every reply all that is needed to draw it, so
// no table index crosses over and a reply never goes stale when a binary repairs the profile.
// Times are nanoseconds since the run began. Weights are in the unit of the query's measure.

import type { Changes, ChangesRequest } from "./changes";
import type { Assembly, SourceListing } from "./code";
import type { FunctionDetails, FunctionTable, FunctionsRequest } from "./functions";
import type { Explanation, Health, SampleRef } from "./health";
import type { AddedFile, FileId, Overview, Progress } from "./opening";
import type { FunctionRef, NodeKey, Query, Search, ThreadKey, Tree } from "./query";
import type { SaveRequest } from "./saving";
import type { Timeline, TimelineRequest } from "./timeline";
import type { Boxes, Matches, NodeDetails, Rows, RowsRequest, Window } from "./trees";

export type * from "./changes";
export type * from "./code";
export type * from "./functions";
export type * from "./health";
export type * from "./opening";
export type * from "./query";
export type * from "./saving";
export type * from "./timeline";
export * from "./trees";

/** The class that `web` exports. A failure throws an `Error` whose message is for the user. */
export interface Session {
  /** Tells a file by its content and keeps it. `isSource` promises source text, sparing the read. */
  addFile(path: string, file: Blob, isSource: boolean): AddedFile;
  /** The same for a file of `recorder view`, read by ranges. `newer` marks a source edited since the build. */
  addUrl(path: string, url: string, size: number, isSource: boolean, newer: boolean): AddedFile;
  /** Loads, or loads again with the files added since. A failure keeps what was open. */
  open(recording: FileId, baseline: FileId | undefined, progress: (progress: Progress) => void): Overview;
  /** `request` is JSON. */
  ask<Name extends keyof Questions>(name: Name, request: string): Answer<Name>;
}

export interface Questions {
  timeline(request: TimelineRequest): Timeline;
  flame(request: Window & { tree: Tree }): Boxes;
  /** `query.threads` is ignored. Keys, `self` and `baseline` are left empty. */
  chart(request: Window & { query: Query; search: Search; thread: ThreadKey }): Boxes;
  rows(request: RowsRequest): Rows;
  /** The node with `key`; failing that, the heaviest node of `function`; failing that, null. */
  node(request: { tree: Tree; key: NodeKey | null; function: FunctionRef | null }): NodeDetails | null;
  matches(request: { tree: Tree; after: NodeKey; backwards: boolean }): Matches;
  functions(request: FunctionsRequest): FunctionTable;
  /** Null if no selected sample has the function. */
  function(request: { query: Query; function: FunctionRef }): FunctionDetails | null;
  /** `path` picks one of `files`; null picks the function's own. Null if no file is known. */
  source(request: { query: Query; function: FunctionRef; path: string | null }): SourceListing | null;
  /** Null if the code is neither in a binary at hand nor attached. */
  assembly(request: { query: Query; function: FunctionRef }): Assembly | null;
  health(request: { query: Query }): Health;
  explain(request: SampleRef): Explanation;
  changes(request: ChangesRequest): Changes;
  save(request: SaveRequest): Uint8Array<ArrayBuffer>;
}

export type Request<Name extends keyof Questions> = Parameters<Questions[Name]>[0];
export type Answer<Name extends keyof Questions> = ReturnType<Questions[Name]>;
