// The contract between the page and the `web` crate. All analysis happens on the far side.
//
// Every request carries all that it depends on and every reply all that is needed to draw it, so
// no table index crosses over and a reply never goes stale when a binary repairs the profile.
// Times are nanoseconds since the run began. Weights are in the unit of the query's measure.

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
  free(): void;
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

// Opening

/** Counts up from zero in the order of adding. */
export type FileId = number;

export interface AddedFile {
  id: FileId;
  /** `profile` is anything that `open` takes. Text is kept as source, matched by path suffix. */
  kind: "profile" | "binary" | "text" | "unusable";
  /** For an unusable file, the cause and the remedy, such as "unpack this". */
  problem: string | null;
}

export interface Progress {
  step: string;
  /** From 0 to 1. */
  done: number;
}

export interface Overview {
  duration: number;
  samples: number;
  lost: number;
  /** The default comes first. */
  measures: Measure[];
  runs: RunSummary[];
  /** Busiest first, as are their threads. */
  processes: ProcessSummary[];
  /** Those that lack something come first, by the samples that it affects. */
  modules: ModuleSummary[];
  /** What was wrong with the input, and any gap between sampled and used CPU time. */
  warnings: string[];
}

export interface Measure {
  /** `cpu`, `waiting`, `wall`, or an event's name. */
  key: string;
  label: string;
  unit: "nanoseconds" | "count";
}

export interface RunSummary {
  label: string;
  command: string[];
  host: string;
  kernelRelease: string;
  arch: string;
  startedUnixSeconds: number;
  sampler: string;
  frequency: number;
  /** The CPU time really used, where known. */
  cpuNs: number | null;
  exitStatus: number | null;
}

export interface ProcessSummary {
  /** The label of its run, for merged recordings. */
  run: string;
  pid: number;
  name: string;
  cpuNs: number | null;
  sampledNs: number;
  threads: ThreadSummary[];
}

export interface ThreadSummary {
  key: ThreadKey;
  tid: number;
  name: string;
  start: number;
  end: number;
  samples: number;
  /** In the default measure. */
  weight: number;
}

export interface ModuleSummary {
  path: string;
  name: string;
  kind: "file" | "vdso" | "kernel" | "jit";
  buildId: string | null;
  binary: string | null;
  debugFile: string | null;
  wrongBuilds: string[];
  hasUnwindInfo: boolean;
  hasNames: boolean;
  hasLines: boolean;
  hasCode: boolean;
  /** Samples with a frame in it. */
  samples: number;
}

// What is being looked at. All of this travels in the URL, so it is the same on every opening.

/** Short, and made of digits and dots. */
export type ThreadKey = string;

/** `name` is the label, with the signature where labels collide; `module` is a base name. */
export interface FunctionRef {
  name: string;
  module: string;
}

/** A hash, below 2^53, of the `FunctionRef`s from the root to a node. The root's is 0. */
export type NodeKey = number;

/** One that names nothing in the profile acts like a function that no sample has. */
export interface Transform extends FunctionRef {
  /** `library` collapses all of `module`; `recursion` collapses direct and indirect recursion. */
  kind: "focus" | "merge" | "drop" | "collapse" | "library" | "recursion";
}

export interface Query {
  /** Null or unknown means the default. */
  measure: string | null;
  /** Empty means all. */
  threads: ThreadKey[];
  range: [from: number, to: number] | null;
  /** Applied in order, before `ownCode`. */
  transforms: Transform[];
  ownCode: boolean;
  inline: boolean;
}

/** Case-insensitive, over function and module names. Empty text matches nothing and filters nothing. */
export interface Search {
  text: string;
  regex: boolean;
}

/** How the baseline is weighed: as it is, or scaled to the same total. Threads and range do not apply to it. */
export type Comparison = "absolute" | "normalized";

export interface Tree {
  query: Query;
  search: Search;
  inverted: boolean;
  alphabetical: boolean;
  compare: Comparison | null;
}

// Functions and trees

export interface FunctionInfo extends FunctionRef {
  /** Without template and generic arguments. */
  short: string;
  kernel: boolean;
  /** Whether it is the user's own code. */
  own: boolean;
  matches: boolean;
}

export interface Cost {
  self: number;
  total: number;
}

/** The bits of `flags`. The first three hold for most of a node's weight. */
export const Flag = {
  inlined: 1,
  waiting: 2,
  /** Guessed or stitched. */
  inferred: 4,
  /** It differs from the baseline by more than sampling error. */
  changed: 8,
  hasChildren: 16,
} as const;

/** What is on screen: fractions of the total in a flame graph, times in a stack chart. */
export interface Window {
  from: number;
  to: number;
  /** Narrower boxes are left out; in a chart, samples are thinned to about one for each such width. */
  minWidth: number;
  /** The outermost functions have depth 0. The root is not a box. */
  firstDepth: number;
  depths: number;
}

/** Columns, a row for each box that overlaps the window, in any order. */
export interface Boxes {
  /** The weight of all selected samples. */
  total: number;
  /** The rows needed by boxes of at least `minWidth` between `from` and `to`, at any depth. */
  height: number;
  functions: FunctionInfo[];
  /** An index into `functions`. */
  function: Uint32Array;
  depth: Uint32Array;
  /** In the window's units. */
  start: Float64Array;
  width: Float64Array;
  flags: Uint8Array;
  key: Float64Array;
  self: Float64Array;
  /** The same path's total in the baseline. Empty unless comparing. */
  baseline: Float64Array;
}

export interface RowsRequest {
  tree: Tree;
  /** The root is always expanded, and is not a row. */
  expanded: NodeKey[];
  first: number;
  count: number;
  locate: NodeKey;
}

export interface Rows {
  total: number;
  /** All rows, given what is expanded. */
  count: number;
  /** The index of the row for `locate`, if it has one. */
  located: number | null;
  rows: Row[];
}

export interface Row extends Cost {
  key: NodeKey;
  depth: number;
  flags: number;
  function: FunctionInfo;
}

export interface NodeDetails extends Cost {
  key: NodeKey;
  /** Null for the root. */
  function: FunctionInfo | null;
  flags: number;
  samples: number;
  /** Fractions of the total, as in `Boxes`. */
  start: number;
  width: number;
  /** Outermost first, without the root or the node itself: its length is the node's depth. */
  ancestors: NodeKey[];
  /** The heaviest child, its heaviest child, and so on to a leaf. */
  hotPath: NodeKey[];
  /** Siblings. */
  previous: NodeKey | null;
  next: NodeKey | null;
}

export interface Matches {
  total: number;
  /** The weight of samples with a matching function, each counted once. */
  weight: number;
  /** Matching nodes. */
  count: number;
  /** The match that follows `after`, heaviest first and wrapping around, and its index among them. */
  key: NodeKey | null;
  index: number;
}

export interface FunctionsRequest {
  query: Query;
  /** Leaves out the functions that do not match. */
  search: Search;
  sort: "self" | "total" | "name" | "module";
  descending: boolean;
  first: number;
  count: number;
}

export interface FunctionRow extends Cost {
  function: FunctionInfo;
}

export interface FunctionTable {
  total: number;
  /** The number of selected samples. */
  samples: number;
  count: number;
  rows: FunctionRow[];
}

export interface FunctionDetails extends FunctionRow {
  /** The weight of all selected samples. */
  all: number;
  /** Its heaviest line. */
  path: string | null;
  line: number;
  /** Heaviest first. */
  callers: Neighbour[];
  callees: Neighbour[];
}

export interface Neighbour {
  function: FunctionInfo;
  weight: number;
}

// Timeline

export interface TimelineRequest {
  /** Its threads and range are ignored. */
  query: Query;
  /** Each track merges some threads; an empty one merges all. A thread may be in several. */
  tracks: ThreadKey[][];
  from: number;
  to: number;
  buckets: number;
  mark: FunctionRef | null;
}

/** `tracks.length * buckets` values each, track by track. A timed sample is spread over its duration. */
export interface Timeline {
  /** The weight of running samples divided by the bucket's duration, so 1 is one busy CPU. */
  running: Float32Array;
  /** The part of `running` with the marked function on the stack. */
  marked: Float32Array;
  /** Threads in that state, on average. From switches, or else `blocked` from waiting samples. */
  preempted: Float32Array;
  blocked: Float32Array;
  /** Lost samples, `buckets` values. */
  lost: Float32Array;
}

// Source and assembly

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

// Stack health

export interface SampleRef {
  thread: ThreadKey;
  time: number;
}

export interface Health {
  /** Those with a user stack. */
  samples: number;
  complete: number;
  /** Every end that occurs, `root` too, commonest first. */
  ends: StackEnding[];
  /** Steps, by `found_by`. */
  methods: { method: string; steps: number }[];
  /** The commonest places where a frame was found without unwind information. */
  fallbacks: { label: string; method: string; samples: number; remedy: string }[];
  /** Advice for a banner, such as the setting that adds line tables to the user's hot code. */
  advice: string[];
}

export interface StackEnding {
  /** As on the command line. */
  end: string;
  samples: number;
  meaning: string;
  remedy: string;
  /** The few commonest outermost frames. */
  places: { label: string; samples: number; example: SampleRef }[];
}

export interface Explanation {
  /** Innermost first. */
  steps: UnwindStep[];
  end: string;
  /** Why it stopped, as a sentence. */
  reason: string;
}

export interface UnwindStep {
  function: string;
  module: string;
  address: string;
  foundBy: string;
  /** The rule that leads to the caller, and the slot that was read, as text. Either may be empty. */
  rule: string;
  slot: string;
}

// Comparing and saving

export interface ChangesRequest {
  query: Query;
  search: Search;
  compare: Comparison;
  /** Changes beyond sampling error come first, largest first. */
  sort: "self" | "total";
  first: number;
  count: number;
}

export interface Changes {
  before: number;
  after: number;
  /** The sampling error of the difference between those two. */
  error: number;
  /** Differences in sampler, event or inline information. */
  warnings: string[];
  count: number;
  rows: Change[];
}

export interface Change {
  function: FunctionInfo;
  before: Cost;
  after: Cost;
  /** Whether the change is beyond sampling error. */
  selfChanged: boolean;
  totalChanged: boolean;
  /** False where the total only inherits the change of a callee. */
  isCause: boolean;
}

export interface SaveRequest {
  format: "spool" | "samples" | "folded" | "svg" | "pprof" | "firefox" | "speedscope";
  /** Its threads, range, `focus` transforms and `inline` apply, as the command line's filters do. */
  query: Query;
  /** For `spool`, as `recorder share` has them. */
  sources: boolean;
  redact: boolean;
}
