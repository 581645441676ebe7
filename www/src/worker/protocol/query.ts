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
