// The activity of threads over time.

import type { FunctionRef, Query, ThreadKey } from "./query";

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
