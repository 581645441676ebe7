// Functions, their table, and one function with its callers and callees.

import type { FunctionRef, Query, Search } from "./query";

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
