// The differences from a baseline.

import type { Cost, FunctionInfo } from "./functions";
import type { Comparison, Query, Search } from "./query";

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
