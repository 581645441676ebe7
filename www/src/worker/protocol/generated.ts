// Generated from the Rust types by `./dev protocol`. Do not edit.

export type Absence = {
  /**
   * The cause, and the remedy if there is one.
   */
  reason: string;
  /**
   * A binary or a debug file would help.
   */
  wantsFile: boolean;
};

export type AbsenceRequest = { form: CodeForm; query: Query; function: FunctionRef };

export type AddedFile = {
  /**
   * Counts up from zero in the order of adding.
   */
  id: number;
} & (
  | {
      kind: "profile";
      form: ProfileForm;
      /**
       * It is a part of a long run, as `--rotate` and `--keep` write.
       */
      isSlice: boolean;
    }
  | { kind: "binary" }
  | { kind: "symbols" }
  | { kind: "text" }
  | { kind: "unusable"; problem: string }
  | { kind: "damaged"; problem: string }
  | { kind: "unreadable"; problem: string }
);

export type Assembly = {
  /**
   * The function that holds the code: for an inlined function, its heaviest host.
   */
  host: string;
  instructions: Array<Instruction>;
  /**
   * The inlined calls that the instructions belong to.
   */
  calls: Array<CallSite>;
};

export type Bar = { shortest: number; below: number; count: number };

export type BoxesWithoutColumns = {
  /**
   * The weight of all selected samples. When comparing, every weight is the mean of a run.
   */
  total: number;
  /**
   * The rows that the window's boxes need, whether or not the window reaches them.
   */
  height: number;
  functions: Array<FunctionInfo>;
};

/**
 * Where an inlined call stands in the source.
 */
export type CallSite = {
  path: string | null;
  line: number;
  /**
   * The inlined call that this one belongs to in turn, as an index into `calls`.
   */
  caller: number | null;
};

export type ChainRequest = {
  /**
   * Only what reshapes its stacks counts.
   */
  query: Query;
  thread: string;
  /**
   * Any moment of the wait.
   */
  time: number;
};

export type Change = {
  function: FunctionInfo;
  /**
   * The mean of a run.
   */
  before: Cost;
  after: Cost;
  /**
   * Whether the change is beyond noise.
   */
  selfChanged: boolean;
  totalChanged: boolean;
  /**
   * Whether it changed in a way that none of its callees accounts for.
   */
  isCause: boolean;
};

export type Changes = {
  /**
   * Why the query cannot be put to both sides. All else is then empty.
   */
  obstacle: string | null;
  outcome: Outcome;
  count: number;
  rows: Array<Change>;
};

export type ChangesRequest = {
  /**
   * Its threads stand for those that play the same part in each run of both sides.
   */
  query: Query;
  search: Search;
  compare: Comparison;
  /**
   * `Total` ranks by the change in totals. Otherwise the likeliest causes come first.
   */
  sort: Column;
  first: number;
  count: number;
};

export type ChartRequest = {
  /**
   * Its threads are ignored.
   */
  query: Query;
  search: Search;
  thread: string;
  from: number;
  to: number;
  /**
   * Narrower boxes are left out; in a chart, samples are thinned to about one for each such width.
   */
  minWidth: number;
  /**
   * The outermost functions have depth 0.
   */
  firstDepth: number;
  depths: number;
};

export type CodeForm = "source" | "assembly";

export type Column = "self" | "total" | "name" | "module";

export type Comparison = "absolute" | "normalized";

/**
 * What something weighs alone, and with all that it calls.
 */
export type Cost = { self: number; total: number };

/**
 * A value for each bucket: the most bytes that were resident, and bytes a second.
 */
export type CounterLanes = { resident: Array<number>; read: Array<number>; written: Array<number> };

/**
 * A recording among several.
 */
export type Dated = {
  /**
   * When it was made, if it says: the seconds since 1970, and what orders the runs of one second.
   */
  moment: [number, number] | null;
  /**
   * The index of the first of them that has the same bytes, which may be its own.
   */
  sameAs: number;
};

export type Doubt = {
  kind: DoubtKind;
  /**
   * `before` or `after`.
   */
  side: string;
  text: string;
};

export type DoubtKind =
  "failed" | "stopped" | "incomplete" | "lost" | "cut" | "empty" | "unsampled" | "noisy";

export type Ending = {
  end: StackEnd;
  samples: number;
  meaning: string;
  remedy: string;
  /**
   * The commonest outermost frames.
   */
  places: Array<Place>;
};

export type Excerpt = {
  /**
   * Each after its number.
   */
  lines: Array<[number, string]>;
  /**
   * The text is not what was compiled.
   */
  changed: boolean;
};

export type Explanation = {
  /**
   * Innermost first.
   */
  steps: Array<UnwindStep>;
  end: StackEnd;
  reason: string;
  /**
   * Why no step has a rule, if none has.
   */
  whyNoRules: string | null;
};

export type Fallback = { label: string; method: FoundBy; samples: number; remedy: string };

export type FileCost = { path: string; total: number };

/**
 * The better is the greater.
 */
export type Fit = "unrelated" | "other-build" | "debug-part" | "by-name" | "same-build";

export type FlameRequest = {
  tree: TreeSpec;
  from: number;
  to: number;
  /**
   * Narrower boxes are left out; in a chart, samples are thinned to about one for each such width.
   */
  minWidth: number;
  /**
   * The outermost functions have depth 0.
   */
  firstDepth: number;
  depths: number;
};

/**
 * A file format that another tool reads.
 */
export type Format = "samples" | "folded" | "svg" | "pprof" | "firefox" | "speedscope";

/**
 * How a frame was found, starting from the frame that it called.
 */
export type FoundBy = "registers" | "kernel" | "cfi" | "frame-pointer" | "guess" | "stitched" | "interpreter";

export type FunctionDetails = {
  /**
   * The weight of all samples that count.
   */
  all: number;
  /**
   * Its heaviest line.
   */
  path: string | null;
  line: number;
  /**
   * Heaviest first.
   */
  callers: Array<Neighbour>;
  callees: Array<Neighbour>;
  function: FunctionInfo;
  /**
   * The parts of its total that were spent blocked, and waiting for a CPU.
   */
  blocked: number;
  preempted: number;
  /**
   * Only those about waiting: of its self time, if it has any.
   */
  flags: number;
  self: number;
  total: number;
};

export type FunctionInfo = {
  name: string;
  module: string;
  /**
   * Without template and generic arguments.
   */
  short: string;
  kernel: boolean;
  /**
   * Whether it is the user's own code.
   */
  own: boolean;
  /**
   * Whether the request's search finds it.
   */
  matches: boolean;
};

/**
 * Names functions in a way that outlives the tables of one profile.
 */
export type FunctionRef = {
  name: string;
  /**
   * A base name. Without it, `name` is a pattern as a user types one. The page always gives it.
   */
  module: string;
};

export type FunctionRequest = { query: Query; function: FunctionRef };

export type FunctionRow = {
  function: FunctionInfo;
  /**
   * The parts of its total that were spent blocked, and waiting for a CPU.
   */
  blocked: number;
  preempted: number;
  /**
   * Only those about waiting: of its self time, if it has any.
   */
  flags: number;
  self: number;
  total: number;
};

export type FunctionTable = {
  total: number;
  /**
   * The number of selected samples.
   */
  samples: number;
  count: number;
  rows: Array<FunctionRow>;
};

export type FunctionsRequest = {
  first: number;
  count: number;
  query: Query;
  /**
   * Leaves out the functions that do not match.
   */
  search: Search;
  sort: Column;
  descending: boolean;
};

export type Health = {
  /**
   * Those with a user stack.
   */
  samples: number;
  /**
   * Those that end at a root.
   */
  complete: number;
  /**
   * Whether so many are cut that they distort the picture. A stitched stack is neither complete nor cut.
   */
  distorted: boolean;
  /**
   * Where waits are weighed, and one can outweigh thousands of samples: the time with a user stack, by its end.
   */
  times: Array<[StackEnd, number]>;
  /**
   * Whether it leaves out folded stacks, which do not say how they were unwound.
   */
  hasFolded: boolean;
  /**
   * Commonest first.
   */
  ends: Array<Ending>;
  methods: Array<Method>;
  /**
   * The functions whose callers were most often found without unwind information.
   */
  fallbacks: Array<Fallback>;
  /**
   * About the whole profile, whatever the query.
   */
  advice: Array<string>;
};

export type HealthRequest = { query: Query };

export type HiddenMatchesRequest = {
  tree: TreeSpec;
  /**
   * Collapsed rows.
   */
  keys: Array<number>;
};

export type Histogram = {
  bars: Array<Bar>;
  /**
   * The least length among the slowest 1%, and among the slowest 10%, of those that lie in no other.
   */
  slowestHundredth: number;
  slowestTenth: number;
};

export type Instruction = {
  /**
   * In hexadecimal, since JavaScript's numbers lose bits.
   */
  address: string;
  text: string;
  path: string | null;
  line: number;
  /**
   * The inlined call that it belongs to, as an index into `calls`.
   */
  call: number | null;
  self: number;
  total: number;
};

/**
 * In the order of the request.
 */
export type Lanes = { spans: Array<Array<SpanBox>>; counters: Array<CounterLanes> };

export type LanesRequest = {
  /**
   * The keys of the threads whose spans are wanted, and the ids of the processes whose counters are.
   */
  threads: Array<string>;
  processes: Array<number>;
  chosen: SpanFilter | null;
  from: number;
  to: number;
  buckets: number;
};

export type LineCost = { line: number; self: number; total: number };

/**
 * A wait in a chain. Each after the first is that of the thread which ended the one before.
 */
export type Link = {
  wait: Occasion;
  function: FunctionInfo;
  causeInWords: string;
  waking: WakingDetails | null;
};

export type Matches = {
  /**
   * The search is no regular expression although it should be, and was taken literally.
   */
  invalid: boolean;
  total: number;
  /**
   * Of the samples with a matching function.
   */
  weight: number;
  count: number;
  /**
   * The match that follows `after`, heaviest first and wrapping around, and its rank.
   */
  key: number | null;
  index: number;
};

export type MatchesRequest = { tree: TreeSpec; after: number; backwards: boolean };

/**
 * Something that samples can be weighed by.
 */
export type Measure = {
  /**
   * `cpu`, `waiting`, `blocked`, `preempted`, `wall`, or an event's name.
   */
  key: string;
  label: string;
  unit: "nanoseconds" | "count";
  /**
   * Whether each sample is the total of an unknown number of them, as in a heap profile.
   */
  hasTotals: boolean;
};

export type Method = { method: FoundBy; steps: number };

export type MissingBinary = {
  path: string;
  buildId: string | null;
  /**
   * A file of that name that was refused.
   */
  otherBuild: string | null;
};

export type ModuleSummary = {
  path: string;
  name: string;
  kind: "file" | "vdso" | "kernel" | "jit" | "symbolic";
  buildId: string | null;
  binary: string | null;
  debugFile: string | null;
  wrongBuilds: Array<string>;
  hasUnwindInfo: boolean;
  hasNames: boolean;
  hasLines: boolean;
  hasCode: boolean;
  /**
   * Stacks through it are cut or nameless, and its file would help.
   */
  needsBinary: boolean;
  /**
   * Those with a frame in it.
   */
  samples: number;
};

export type Neighbour = { function: FunctionInfo; weight: number };

export type NodeDetails = {
  key: number;
  /**
   * None for the root.
   */
  function: FunctionInfo | null;
  flags: number;
  samples: number;
  /**
   * Fractions of the total, as in a flame graph.
   */
  start: number;
  width: number;
  /**
   * Outermost first, without the root or the node itself.
   */
  ancestors: Array<number>;
  /**
   * The heaviest child, its heaviest child, and so on.
   */
  hotPath: Array<number>;
  /**
   * How much of it leads to the hot function: the first that keeps as much as it passes to any child.
   */
  hotSteps: number;
  /**
   * Siblings.
   */
  previous: number | null;
  next: number | null;
  self: number;
  total: number;
};

export type NodeRequest = {
  tree: TreeSpec;
  key: number | null;
  /**
   * Its heaviest node stands in if no node has the key.
   */
  function: FunctionRef | null;
};

export type Occasion = { start: number; length: number; threadKey: string; tid: number; threadName: string };

export type Outcome = {
  /**
   * The mean of a run, as recorded also when the rows are normalized.
   */
  before: number;
  after: number;
  beforeRuns: Array<RunTotal>;
  afterRuns: Array<RunTotal>;
  /**
   * The largest difference between the means that chance could explain.
   */
  error: number;
  significant: boolean;
  doubts: Array<Doubt>;
  /**
   * The lesser reasons for care.
   */
  warnings: Array<string>;
};

export type Overview = {
  duration: number;
  samples: number;
  lost: number;
  /**
   * The CPU time that the programs used, where that is known of every run.
   */
  cpuNs: number | null;
  /**
   * The part of it that samples cover.
   */
  sampledNs: number;
  /**
   * The default comes first.
   */
  measures: Array<Measure>;
  /**
   * One for each of `measures`.
   */
  totals: Array<number>;
  runs: Array<RunSummary>;
  /**
   * Busiest first, as are their threads.
   */
  processes: Array<ProcessSummary>;
  /**
   * Those that lack something come first, by the samples that it affects.
   */
  modules: Array<ModuleSummary>;
  /**
   * Of the whole profile, before a measure is chosen.
   */
  warnings: Array<Warning>;
  /**
   * Whether there are frames of an interpreter, which a query can fold.
   */
  hasInterpreter: boolean;
  /**
   * Whether samples say when they were taken.
   */
  hasTimes: boolean;
  /**
   * Whether there are single waits to list.
   */
  hasWaits: boolean;
  hasWakers: boolean;
  hasSpans: boolean;
  /**
   * For each process of which it has every thread at one moment, whether a signal ended that.
   */
  snapshots: Array<boolean>;
  /**
   * Empty if there are samples.
   */
  whyNoSamples: Array<string>;
};

/**
 * Of several rules that cover a function, the last decides.
 */
export type OwnRule = {
  own: boolean;
  /**
   * Without one, `name` is a pattern as a user types it: `*` stands for any text, and it means the first
   * scope in which it covers anything.
   */
  scope: OwnScope | null;
  name: string;
};

export type OwnScope = "namespace" | "module" | "function" | "path";

export type Place = { label: string; samples: number; example: SampleRef };

export type ProcessStacks = {
  headline: string;
  cause: string | null;
  address: string | null;
  instruction: string | null;
  /**
   * The crashed thread, the main thread's group, and then the rarer stacks before the commoner.
   */
  groups: Array<ThreadGroup>;
  missing: Array<MissingBinary>;
  /**
   * For those.
   */
  remedy: string;
  notes: Array<string>;
};

export type ProcessSummary = {
  /**
   * Tells it from the others, as its pid may not.
   */
  id: number;
  /**
   * The `id` of the process that started it. Following these never leads in a circle.
   */
  startedBy: number | null;
  /**
   * If it was only forked so as to become another program, the `id` of that.
   */
  became: number | null;
  /**
   * The label of its run.
   */
  run: string;
  pid: number;
  name: string;
  /**
   * Its title or its command: in a few words, and at length.
   */
  label: string;
  commandLine: string;
  cgroup: string | null;
  hasCounters: boolean;
  cpuNs: number | null;
  sampledNs: number;
  threads: Array<ThreadSummary>;
};

export type ProfileForm = "raw" | "shared" | "folded" | "doubtful";

export type ProfileUsage = {
  /**
   * No file can add to its stacks, names or lines.
   */
  isFinal: boolean;
  /**
   * The ids of the files that it draws on.
   */
  binaries: Array<number>;
  sources: Array<number>;
};

export type Progress = {
  step: string;
  /**
   * From 0 to 1, within the step.
   */
  done: number;
};

export type Query = {
  /**
   * A `Measure::key`. None or an unknown one means the first.
   */
  measure: string | null;
  /**
   * Keys of threads; empty means all.
   */
  threads: Array<string>;
  /**
   * Nanoseconds since the run began.
   */
  range: [number, number] | null;
  /**
   * Only the samples inside these count.
   */
  spans: SpanFilter | null;
  /**
   * Applied in order, after `inline` and before `own_code`.
   */
  transforms: Array<Transform>;
  ownCode: boolean;
  inline: boolean;
  /**
   * Whether an interpreter's own native frames show. If not, they are folded before all else.
   */
  interpreter: boolean;
};

export type Row = {
  key: number;
  depth: number;
  flags: number;
  function: FunctionInfo;
  self: number;
  total: number;
};

export type Rows = {
  total: number;
  /**
   * All rows, given what is expanded.
   */
  count: number;
  /**
   * The index of the row for `locate`, if it has one.
   */
  located: number | null;
  rows: Array<Row>;
};

export type RowsRequest = {
  tree: TreeSpec;
  /**
   * The root is always expanded, and is not a row.
   */
  expanded: Array<number>;
  first: number;
  count: number;
  locate: number;
};

export type RunSummary = {
  label: string;
  command: Array<string>;
  host: string;
  kernelRelease: string;
  arch: string;
  startedUnixSeconds: number;
  startedUnixMicroseconds: number | null;
  /**
   * How far the recorded machine's local time was ahead of UTC.
   */
  utcOffsetSeconds: number | null;
  sampler: string;
  frequency: number;
  /**
   * What it sampled, as `-e` names it.
   */
  events: Array<string>;
  hasWaits: boolean;
  exitStatus: number | null;
  /**
   * The one that ended the program.
   */
  signal: string | null;
};

export type RunTotal = { label: string; total: number };

export type SampleRef = { thread: string; time: number };

/**
 * What a shared file would be like.
 */
export type SavePlan = {
  /**
   * What its reader will miss.
   */
  omissions: Array<string>;
  /**
   * What the request's measure, functions and spans are called in it.
   */
  measure: string | null;
  functions: Array<FunctionRef | null>;
  spans: Array<string>;
};

export type SaveRequest = {
  format: SaveTarget;
  query: Query;
  /**
   * As `recorder share` has them. Only a `spool` holds sources.
   */
  sources: boolean;
  redact: boolean;
  /**
   * Whether the baseline is saved beside it, so that redaction must give both the same names.
   */
  compare: boolean;
  /**
   * Those that the saved view names.
   */
  functions: Array<FunctionRef>;
  spans: Array<string>;
};

export type SaveTarget = "spool" | Format;

/**
 * Ignores case, and looks at the names of functions and of their modules.
 */
export type Search = { text: string; regex: boolean };

export type SlowPath = {
  function: FunctionInfo;
  /**
   * None unless most of its time comes by one path.
   */
  caller: FunctionInfo | null;
  /**
   * The innermost function below it that has most of its time.
   */
  mostlyIn: FunctionInfo | null;
  /**
   * In a mean span of each group, with all that it calls but for other paths.
   */
  slow: number;
  rest: number;
};

export type SlowSpans = {
  slow: SpanGroup;
  rest: SpanGroup;
  /**
   * The largest difference first.
   */
  paths: Array<SlowPath>;
  notes: Array<string>;
};

export type SourceLine = { path: string; line: number };

export type SourceListing = {
  path: string;
  /**
   * The function's own file, then those of the code inlined into it, heaviest first.
   */
  files: Array<FileCost>;
  /**
   * None if the file is not at hand.
   */
  text: string | null;
  /**
   * The text is not what was compiled.
   */
  changed: boolean;
  /**
   * Only its time says so, which a fresh checkout has too.
   */
  byTimeAlone: boolean;
  /**
   * The lines of `path`, in the samples that have the function.
   */
  lines: Array<LineCost>;
  /**
   * Where in `path` the function, with the code inlined into it, costs most.
   */
  hottest: number | null;
};

export type SourceRequest = {
  query: Query;
  function: FunctionRef;
  /**
   * Any file that its code comes from; none means the function's own.
   */
  path: string | null;
};

/**
 * A span, or several in a row that are too short to be drawn apart.
 */
export type SpanBox = {
  start: number;
  end: number;
  depth: number;
  count: number;
  /**
   * Of the first.
   */
  name: string;
  chosen: boolean;
};

export type SpanFilter = {
  /**
   * Empty means all.
   */
  names: Array<string>;
  /**
   * In nanoseconds, the least length and one more than the greatest.
   */
  shortest: number;
  below: number | null;
};

/**
 * Its times are those of a mean span. A span inside another of the same name is part of that one.
 */
export type SpanGroup = {
  count: number;
  length: number;
  /**
   * None if events were counted, or the slow ones are too short to be sampled.
   */
  running: number | null;
  /**
   * None unless waits were recorded.
   */
  blocked: number | null;
  preempted: number | null;
};

export type SpanRow = {
  name: string;
  count: number;
  /**
   * Those of them whose start or end was not seen.
   */
  unfinished: number;
  /**
   * A call inside another of the same function adds nothing.
   */
  total: number;
  /**
   * Of those that were seen whole.
   */
  p50: number | null;
  p99: number | null;
  longest: Occasion;
};

export type Spans = {
  /**
   * The largest total first.
   */
  rows: Array<SpanRow>;
  notes: Array<string>;
};

/**
 * Why a stack has no further frames.
 */
export type StackEnd =
  | "root"
  | "stitched"
  | "stack-switch"
  | "copy-exhausted"
  | "missing-binary"
  | "missing-register"
  | "no-unwind-info"
  | "bad-unwind-info"
  | "unmapped-address"
  | "unsupported"
  | "no-user-stack";

export type StackFrame = {
  /**
   * Counts the frames that are folded too.
   */
  number: number;
  function: FunctionInfo;
  place: SourceLine | null;
  inlined: boolean;
  guessed: boolean;
};

export type StackRow = ({ kind: "frame" } & StackFrame) | { kind: "remark"; text: string };

export type StacksRequest = {
  /**
   * These two are as in a `Query`, but what the interpreter does for the innermost Python call always shows.
   */
  inline: boolean;
  interpreter: boolean;
  /**
   * Whether to fold neither recursion nor the middle of a long stack.
   */
  allFrames: boolean;
};

/**
 * Threads whose frames have the same functions and lines.
 */
export type ThreadGroup = {
  /**
   * Each with its id and name.
   */
  threads: Array<[number, string]>;
  crashed: boolean;
  /**
   * Innermost first.
   */
  rows: Array<StackRow>;
  /**
   * The row whose source is worth showing first: the innermost of the user's that has a line.
   */
  subject: number | null;
  /**
   * Sentences, unless the stack is whole.
   */
  cut: string | null;
};

export type ThreadSummary = {
  key: string;
  tid: number;
  name: string;
  start: number;
  end: number;
  samples: number;
  /**
   * In the default measure.
   */
  weight: number;
  hasSpans: boolean;
};

export type TimelineRequest = {
  /**
   * Its threads and range are ignored.
   */
  query: Query;
  /**
   * The keys of the threads that each track merges; none means all.
   */
  tracks: Array<Array<string>>;
  from: number;
  to: number;
  buckets: number;
  mark: FunctionRef | null;
};

export type Transform = {
  kind: TransformKind;
  name: string;
  /**
   * A base name. Without it, `name` is a pattern as a user types one. The page always gives it.
   */
  module: string;
};

export type TransformKind = "focus" | "merge" | "drop" | "collapse" | "library" | "recursion";

export type TreeSpec = {
  query: Query;
  search: Search;
  inverted: boolean;
  alphabetical: boolean;
  compare: Comparison | null;
};

export type UnwindStep = {
  function: string;
  module: string;
  address: string;
  foundBy: FoundBy;
  /**
   * The rule that leads to the caller, and the slot that it read. Empty without a stack copy.
   */
  rule: string;
  slot: string;
};

export type Usage = {
  recording: ProfileUsage;
  baseline: ProfileUsage | null;
  /**
   * By the id of each file, how each binary in it fits the profile that it fits better.
   */
  fits: Array<Array<Fit>>;
};

export type WaitCause = "lock" | "io" | "timer" | "child" | "event" | "cpu" | "unknown";

export type WaitRow = {
  function: FunctionInfo;
  /**
   * What called it, if it is not the user's and its name does not say what it waits for.
   */
  caller: FunctionInfo | null;
  cause: WaitCause;
  causeInWords: string;
  /**
   * Whether they are those of threads that had nothing to do.
   */
  idle: boolean;
  /**
   * Whether the count and the total rest on waits that were not seen one by one.
   */
  estimated: boolean;
  count: number;
  total: number;
  /**
   * None if all of them have a borrowed stack.
   */
  longest: Occasion | null;
  /**
   * The largest total first. The rest was ended by timers and devices.
   */
  wokenBy: Array<Waker>;
};

export type Waits = {
  /**
   * Those that blocked work, then those for a CPU, and then the idle ones, each by its longest.
   */
  rows: Array<WaitRow>;
  /**
   * Where the figures are estimates, a sentence each.
   */
  notes: Array<string>;
  /**
   * What it would take to know who ended them, if that is not known.
   */
  lackOfWakers: string | null;
};

/**
 * The waits that one function of the threads of one name has ended.
 */
export type Waker = {
  /**
   * None without a stack, as of a process that is ending.
   */
  function: FunctionInfo | null;
  /**
   * None for one that the profile does not hold.
   */
  thread: string | null;
  total: number;
};

export type WakingDetails = {
  time: number;
  /**
   * It has the length of the wait's part in which the waker ran. None for one that the profile does not hold.
   */
  waker: Occasion | null;
  function: FunctionInfo | null;
  /**
   * Innermost first.
   */
  stack: Array<FunctionInfo>;
};

export type Warning = {
  kind: WarningKind;
  text: string;
  /**
   * The key of the measure whose stacks are cut.
   */
  measure: string | null;
};

export type WarningKind =
  "input" | "failed" | "crashed" | "cutStacks" | "missingBinaries" | "missing" | "ownCode";

/**
 * What is on screen: fractions of the total in a flame graph, times in a stack chart.
 */
export type Window = {
  from: number;
  to: number;
  /**
   * Narrower boxes are left out; in a chart, samples are thinned to about one for each such width.
   */
  minWidth: number;
  /**
   * The outermost functions have depth 0.
   */
  firstDepth: number;
  depths: number;
};

/** The bits of `flags`, which `calls.rs` explains. */
export const Flag = {
  inlined: 1,
  waiting: 2,
  inferred: 4,
  changed: 8,
  hasChildren: 16,
  preempted: 32,
} as const;
