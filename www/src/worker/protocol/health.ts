// How stacks ended, and one sample's unwinding.

import type { ThreadKey } from "./query";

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
