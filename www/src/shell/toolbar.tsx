// The line above a view: a breadcrumb for each filter in force, and the view's switches.

import type { VNode } from "preact";
import { lengthOf } from "../graph/viewport";
import { useAnswer } from "../state/answers";
import { moment } from "../state/clock";
import type { ViewState } from "../state/fragment";
import { measure, session } from "../state/session";
import { chosenThreads, threadLabel } from "../state/threads";
import { navigate, NO_SEARCH, query, view } from "../state/view";
import { formatLength, plural } from "../text/format";
import { Checkbox, CloseButton } from "../ui/controls";
import { describeRule, TRANSFORMS } from "../ui/function-actions";
import { Weight } from "../ui/values";
import { expandHotPath } from "../views/call-tree";
import { ChartThreadPicker } from "../views/stack-chart";

interface Crumb {
  kind: string;
  text: string;
  removal: Partial<ViewState>;
}

export function Toolbar(): VNode {
  const tab = view.tab.value;
  const showsTree = tab === "flame" || tab === "tree" || tab === "compare";
  return (
    <div class="bar toolbar">
      <Selected />
      <ol class="crumbs" aria-label="Filters">
        {crumbs().map(({ kind, text, removal }, index) => (
          <li key={index} title={`${kind} ${text}`}>
            <span class="muted">{kind}</span>
            <span class="clipped">{text}</span>
            <CloseButton label={`Remove: ${kind} ${text}`} onClick={() => navigate(removal)} />
          </li>
        ))}
      </ol>
      <div class="switches" hidden={tab === "health"}>
        {tab === "chart" && <ChartThreadPicker />}
        {tab === "tree" && (
          <button title="Open the heaviest chain of calls below the selection (*)" onClick={expandHotPath}>
            Expand the hot path
          </button>
        )}
        {showsTree && (
          <Switch field="inverted" label="Invert" hint="Start from the functions that were running (i)" />
        )}
        {showsTree && (
          <Switch field="alphabetical" label="A–Z" hint="Order by name instead of heaviest first" />
        )}
        <Switch
          field="ownCode"
          label="Only my code"
          hint="Fold libraries and the runtime into their callers (o)"
        />
        <Switch
          field="inline"
          label="Inline frames"
          hint="Show the functions that the compiler inlined (n)"
        />
        {session.value?.overview.hasInterpreter && (
          <Switch
            field="interpreter"
            label="Interpreter frames"
            hint="Show Python's own C functions, which otherwise count as the Python function that they run"
          />
        )}
      </div>
    </div>
  );
}

/** How much is left after the filters. */
function Selected(): VNode {
  const everyFunction = { search: NO_SEARCH, sort: "self", descending: true } as const;
  const table = useAnswer("functions", { query: query.value, ...everyFunction, first: 0, count: 0 }).answer;
  return (
    <output class="selected-total" aria-label="Selected" title={measure.value.label}>
      {table && (
        <>
          <Weight value={table.total} />{" "}
          {!measure.value.hasTotals && <span class="muted">in {plural(table.samples, "sample")}</span>}
        </>
      )}
    </output>
  );
}

interface SwitchProps {
  field: "inverted" | "alphabetical" | "ownCode" | "inline" | "interpreter";
  label: string;
  hint: string;
}

function Switch({ field, label, hint }: SwitchProps): VNode {
  return (
    <Checkbox checked={view[field].value} title={hint} onChange={(checked) => navigate({ [field]: checked })}>
      {label}
    </Checkbox>
  );
}

function crumbs(): Crumb[] {
  const [range, transforms, threads] = [view.range.value, view.transforms.value, chosenThreads.value];
  const found: Crumb[] = [];
  if (view.threads.value.length > 0) {
    const text =
      threads.length === 1 && threads[0] ? threadLabel(threads[0]) : plural(threads.length, "thread");
    found.push({ kind: "Only", text, removal: { threads: [] } });
  }
  if (range) {
    const text = range.map((time) => moment(time, lengthOf(range) / 50)).join(" – ");
    found.push({ kind: "Time", text, removal: { range: null, timelineZoom: null } });
  }
  if (view.spans.value) {
    const { names, shortest, below } = view.spans.value;
    const ends = [
      shortest > 0 && `from ${formatLength(shortest)}`,
      below !== null && `under ${formatLength(below)}`,
    ];
    const text = [names.join(", ") || "any span", ...ends.filter(Boolean)].join(" ");
    found.push({ kind: "Inside", text, removal: { spans: null } });
  }
  for (const [index, { kind, name, module }] of transforms.entries()) {
    const removal = { transforms: transforms.toSpliced(index, 1) };
    found.push({ kind: TRANSFORMS[kind].crumb, text: kind === "library" ? module : name, removal });
  }
  for (const [index, rule] of view.ownership.value.entries()) {
    const removal = { ownership: view.ownership.value.toSpliced(index, 1) };
    found.push({ kind: rule.own ? "Mine" : "Not mine", text: describeRule(rule), removal });
  }
  return found;
}
