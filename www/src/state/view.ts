// What the user is looking at: a signal for each field, kept in step with the browser's history.

import { batch, computed, signal, type ReadonlySignal, type Signal } from "@preact/signals";
import type { FunctionRef, NodeKey, Query, Search, Transform, TreeSpec } from "../worker/protocol";
import { DEFAULT_VIEW, FIELDS, fromFragment, toFragment, type ViewState } from "./fragment";

/** Browsers limit how often the URL may change, and a drag changes the view on every frame. */
const URL_DELAY_MS = 150;

/** A change to one of these moves every box, so the flame graph's zoom would mean nothing. */
const RESHAPING = [
  "measure",
  "threads",
  "range",
  "spans",
  "transforms",
  "ownCode",
  "ownership",
  "inverted",
  "alphabetical",
];

const signals = Object.fromEntries(FIELDS.map((field) => [field, signal(DEFAULT_VIEW[field])]));
/** Tells the open recording from any other. Each step in the history has that of its own as its state. */
let openRecording: string | null = null;
let urlTimer: ReturnType<typeof setTimeout> | undefined;

export const view = signals as unknown as {
  readonly [Field in keyof ViewState]: ReadonlySignal<ViewState[Field]>;
};

export const EVERYTHING: Query = {
  measure: null,
  threads: [],
  range: null,
  spans: null,
  transforms: [],
  ownCode: false,
  inline: true,
  interpreter: true,
};

export const NO_SEARCH: Search = { text: "", regex: false };

export const query = computed((): Query => ({
  measure: view.measure.value || null,
  threads: view.threads.value,
  range: view.range.value,
  spans: view.spans.value,
  transforms: view.transforms.value,
  ownCode: view.ownCode.value,
  inline: view.inline.value,
  interpreter: view.interpreter.value,
}));

export const search = computed((): Search => ({ text: view.search.value, regex: view.regex.value }));

export const tree = computed((): TreeSpec => ({
  query: query.value,
  search: search.value,
  inverted: view.inverted.value,
  alphabetical: view.alphabetical.value,
  compare: view.tab.value === "compare" ? view.compare.value : null,
}));

/** Changes the view as a step that Back undoes. */
export function navigate(change: Partial<ViewState>): void {
  const before = writeUrl();
  apply(change);
  if (fragment() !== before) history.pushState(history.state, "", `#${fragment()}`);
}

/** Changes the view within the current step. */
export function adjust(change: Partial<ViewState>): void {
  apply(change);
  clearTimeout(urlTimer);
  urlTimer = setTimeout(writeUrl, URL_DELAY_MS);
}

export function fragment(): string {
  return toFragment(Object.fromEntries(FIELDS.map((field) => [field, view[field].peek()])) as never);
}

/** Shows what the URL says, now and after Back or Forward. An empty URL starts at `initial`. */
export function followUrl(initial: string): void {
  adjust(fromFragment(location.hash.slice(1) || initial));
  addEventListener("popstate", () => {
    apply(fromFragment(location.hash.slice(1)));
    claimStep();
  });
}

/** Says which recording is open. A view that was made for another one starts afresh, now and after Back. */
export function viewBelongsTo(recording: string | null, keepsView = false): void {
  openRecording = recording;
  if (keepsView) history.replaceState(recording, "");
  claimStep();
}

function claimStep(): void {
  if (openRecording === null) return;
  const isForeign = typeof history.state === "string" && history.state !== openRecording;
  if (isForeign) adjust({ ...DEFAULT_VIEW, tab: view.tab.peek() });
  history.replaceState(openRecording, "");
}

export function selectFunction({ name, module }: FunctionRef, node: NodeKey | null = null): void {
  adjust({ function: { name, module }, node });
}

export function isSelected(candidate: FunctionRef): boolean {
  const selected = view.function.value;
  return selected?.name === candidate.name && selected.module === candidate.module;
}

export function addTransform(kind: Transform["kind"], { name, module }: FunctionRef): void {
  const transforms = view.transforms.value;
  const last = transforms.at(-1);
  if (last?.kind === kind && last.name === name && last.module === module) return;
  const survives = kind === "focus" || kind === "collapse" || kind === "recursion";
  navigate({
    transforms: [...transforms, { kind, name, module }],
    ...(survives ? {} : { function: null, node: null }),
  });
}

function apply(change: Partial<ViewState>): void {
  const stale = {
    ...(RESHAPING.some((field) => field in change) && { flameZoom: null }),
    ...("range" in change && { chartZoom: null }),
    ...("threads" in change && { chartThread: "" }),
  };
  batch(() => {
    for (const [field, value] of Object.entries({ ...stale, ...change })) {
      const target = signals[field] as Signal<unknown>;
      if (JSON.stringify(target.peek()) !== JSON.stringify(value)) target.value = value;
    }
  });
}

function writeUrl(): string {
  clearTimeout(urlTimer);
  const current = fragment();
  if (current !== location.hash.slice(1)) history.replaceState(history.state, "", `#${current}`);
  return current;
}
