// The view at which a saved HTML file opens.

import type { FunctionRef, SavePlan } from "../worker/protocol";
import { DEFAULT_VIEW, toFragment, type ViewState } from "./fragment";

interface Choices {
  /** The file lacks what is hidden, and is transformed already. */
  filtered: boolean;
  redact: boolean;
  /** It holds the baseline. */
  compare: boolean;
}

/** The fields that are flags, numbers or one of our own words, and so can reveal no name. */
const WITHOUT_TEXT = [
  "range",
  "inline",
  "interpreter",
  "inverted",
  "alphabetical",
  "clock",
  "counters",
  "timelineZoom",
  "flameZoom",
  "chartZoom",
  "sort",
  "descending",
  "compare",
  "source",
  "assembly",
] as const;

/** What to ask the plan about: the function of each transform, then any selected one. */
export function namedFunctions(shown: ViewState): FunctionRef[] {
  const named = [...shown.transforms, ...(shown.function ? [shown.function] : [])];
  return named.map(({ name, module }) => ({ name, module }));
}

/**
 * It is built up from the default, and every name in it comes from the file. Whose code is whose is in the
 * file itself.
 */
export function savedView(shown: ViewState, plan: SavePlan, { filtered, redact, compare }: Choices): string {
  const transforms = shown.transforms.flatMap(({ kind }, index) => {
    const target = plan.functions[index];
    return target ? [{ kind, ...target }] : [];
  });
  const saved: ViewState = {
    ...DEFAULT_VIEW,
    ...Object.fromEntries(WITHOUT_TEXT.map((field) => [field, shown[field]])),
    tab: shown.tab === "compare" && !compare ? "flame" : shown.tab,
    measure: shown.measure && (plan.measure ?? ""),
    function: plan.functions[shown.transforms.length] ?? null,
    chartThread: isThreadKey(shown.chartThread) ? shown.chartThread : "",
    wait:
      shown.wait && isThreadKey(shown.wait.thread)
        ? { thread: shown.wait.thread, time: shown.wait.time }
        : null,
    ...(!filtered &&
      shown.spans && {
        spans: { names: plan.spans, shortest: shown.spans.shortest, below: shown.spans.below },
      }),
    ...(!filtered && { threads: shown.threads.filter(isThreadKey), transforms, ownCode: shown.ownCode }),
    // A node's key is made from the names above it.
    ...(!redact && { search: shown.search, regex: shown.regex, node: shown.node }),
  };
  return toFragment(saved);
}

function isThreadKey(text: string): boolean {
  return /^[\d.]+$/.test(text);
}
