// The state of the view, and how it is spelled in the URL fragment. Anyone can write a URL, so a
// field that is not valid gets its default.

import type {
  Comparison,
  FunctionRef,
  FunctionsRequest,
  NodeKey,
  OwnRule,
  SpanFilter,
  ThreadKey,
  Transform,
} from "../worker/protocol";

export const TABS = [
  "flame",
  "chart",
  "tree",
  "functions",
  "compare",
  "binaries",
  "health",
  "summary",
  "stacks",
  "waits",
  "spans",
] as const;

/** There are more tabs than digits, since 0 resets a zoom. */
const LETTERS: Partial<Record<Tab, string>> = { waits: "b", spans: "p" };

export function keyOfTab(tab: Tab): string {
  return LETTERS[tab] ?? String(TABS.indexOf(tab) + 1);
}

export type Tab = (typeof TABS)[number];
export type Span = [from: number, to: number];

export interface ViewState {
  tab: Tab;
  measure: string;
  threads: ThreadKey[];
  range: Span | null;
  spans: SpanFilter | null;
  transforms: Transform[];
  ownCode: boolean;
  ownership: OwnRule[];
  inline: boolean;
  interpreter: boolean;
  inverted: boolean;
  alphabetical: boolean;
  search: string;
  regex: boolean;
  /** The selection: a function, and perhaps one of its nodes. */
  function: FunctionRef | null;
  node: NodeKey | null;
  /** Any moment of the wait whose wakers are shown. */
  wait: { thread: ThreadKey; time: number } | null;
  /** Whether times are those of the day, and whether the timeline has the counters. */
  clock: boolean;
  counters: boolean;
  /** What is on screen, where that is not everything. */
  timelineZoom: Span | null;
  flameZoom: Span | null;
  chartZoom: Span | null;
  chartThread: ThreadKey;
  sort: FunctionsRequest["sort"];
  descending: boolean;
  compare: Comparison;
  source: boolean;
  assembly: boolean;
}

export const DEFAULT_VIEW: ViewState = {
  tab: "flame",
  measure: "",
  threads: [],
  range: null,
  spans: null,
  transforms: [],
  ownCode: false,
  ownership: [],
  inline: true,
  interpreter: false,
  inverted: false,
  alphabetical: false,
  search: "",
  regex: false,
  function: null,
  node: null,
  wait: null,
  clock: false,
  counters: false,
  timelineZoom: null,
  flameZoom: null,
  chartZoom: null,
  chartThread: "",
  sort: "self",
  descending: true,
  compare: "absolute",
  source: false,
  assembly: false,
};

export const FIELDS = Object.keys(DEFAULT_VIEW) as (keyof ViewState)[];

export function toFragment(state: ViewState): string {
  const fields = new URLSearchParams();
  for (const field of FIELDS) {
    const [value, json] = [state[field], JSON.stringify(state[field])];
    if (json !== JSON.stringify(DEFAULT_VIEW[field])) fields.set(field, isText(value) ? value : json);
  }
  return fields.toString();
}

export function fromFragment(fragment: string): ViewState {
  const fields = new URLSearchParams(fragment);
  const entries = FIELDS.map((field) => {
    const text = fields.get(field);
    const value = text === null || isText(DEFAULT_VIEW[field]) ? text : parseJson(text);
    return [field, CHECKS[field](value) ? value : DEFAULT_VIEW[field]];
  });
  return Object.fromEntries(entries) as ViewState;
}

type Check = (value: unknown) => boolean;

const isText = (value: unknown): value is string => typeof value === "string";
const isFlag: Check = (value) => typeof value === "boolean";
const isAmount = (value: unknown): value is number =>
  typeof value === "number" && value >= 0 && value <= Number.MAX_SAFE_INTEGER;
const isSpan: Check = (value) =>
  Array.isArray(value) && value.length === 2 && value.every(isAmount) && Number(value[0]) < Number(value[1]);
const isFunction = shaped({ name: isText, module: isText });
const isKind = oneOf(["focus", "merge", "drop", "collapse", "library", "recursion"]);
const isScope = oneOf(["namespace", "module", "function", "path"]);

const CHECKS: Record<keyof ViewState, Check> = {
  tab: oneOf(TABS),
  measure: isText,
  threads: listOf(isText),
  range: (value) => isSpan(value) && listOf(Number.isInteger)(value),
  spans: shaped({
    names: listOf(isText),
    shortest: isAmount,
    below: (value) => value === null || isAmount(value),
  }),
  transforms: listOf(shaped({ kind: isKind, name: isText, module: isText })),
  ownCode: isFlag,
  ownership: listOf(shaped({ own: isFlag, scope: isScope, name: isText })),
  inline: isFlag,
  interpreter: isFlag,
  inverted: isFlag,
  alphabetical: isFlag,
  search: isText,
  regex: isFlag,
  function: isFunction,
  node: (value) => isAmount(value) && Number.isInteger(value),
  wait: shaped({ thread: isText, time: isAmount }),
  clock: isFlag,
  counters: isFlag,
  timelineZoom: isSpan,
  flameZoom: isSpan,
  chartZoom: isSpan,
  chartThread: isText,
  sort: oneOf(["self", "total", "name", "module"]),
  descending: isFlag,
  compare: oneOf(["absolute", "normalized"]),
  source: isFlag,
  assembly: isFlag,
};

function oneOf(choices: readonly unknown[]): Check {
  return (value) => choices.includes(value);
}

function listOf(check: Check): Check {
  return (value) => Array.isArray(value) && value.every(check);
}

function shaped(checks: Record<string, Check>): Check {
  return (value) => Object.entries(checks).every(([field, check]) => check(Object(value)[field]));
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
