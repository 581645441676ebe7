// Shared files and exports.

import type { Query } from "./query";

export interface SaveRequest {
  format: "spool" | "samples" | "folded" | "svg" | "pprof" | "firefox" | "speedscope";
  /** Its threads, range, `focus` transforms and `inline` apply, as the command line's filters do. */
  query: Query;
  /** As `recorder share` has them. Only a `spool` holds sources. */
  sources: boolean;
  redact: boolean;
}
