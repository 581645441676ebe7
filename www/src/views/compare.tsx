// Two recordings, or two sets of runs, against each other: a differential flame graph over a table of what changed.

import type { RenderableProps, VNode } from "preact";
import { useState } from "preact/hooks";
import { labelBeside } from "../files/labels";
import type { PickedFile } from "../files/picked";
import { useAnswer } from "../state/answers";
import { measure, reopen, type Profiles } from "../state/session";
import { isSelected, navigate, query, search, selectFunction, view } from "../state/view";
import { formatWeight, plural } from "../text/format";
import { Banner, Choice, Icon, Placeholder } from "../ui/controls";
import { showFunctionMenu } from "../ui/function-actions";
import { findRow, Grid, useRowWindow, type Column } from "../ui/grid";
import { PickButton } from "../ui/pick-button";
import { Splitter } from "../ui/splitter";
import { Delta, Weight } from "../ui/values";
import type { Change, Comparison, Cost, Outcome, RunTotal } from "../worker/protocol";
import { COST_WIDTH, functionColumn, SELF_HINT, TOTAL_HINT } from "./columns";
import { FlameGraph } from "./flame-graph";

const COMPARISONS: [Comparison, string][] = [
  ["absolute", "Absolute"],
  ["normalized", "Normalized"],
];

export function Compare({ recording, baseline }: Profiles): VNode {
  const [sort, setSort] = useState<keyof Cost>("self");
  const { wanted, onVisible } = useRowWindow();
  const changes = { query: query.value, search: search.value, compare: view.compare.value, sort, ...wanted };
  const { answer, request } = useAnswer("changes", baseline && changes);
  if (!baseline) {
    return (
      <Placeholder title="Compare with another recording">
        <p>Drop a newer recording anywhere to see what changed since this one, or choose an older one.</p>
        <PickButton picks="baseline" look="primary">
          Choose a baseline…
        </PickButton>
      </Placeholder>
    );
  }
  if (answer?.obstacle) {
    return (
      <>
        <CompareBar recording={recording} baseline={baseline} outcome={undefined} />
        <Placeholder title="These cannot be compared">
          <p>{answer.obstacle}</p>
        </Placeholder>
      </>
    );
  }

  const change = (cost: typeof sort, title: string, hint: string): Column<Change> => ({
    title,
    hint,
    ...COST_WIDTH,
    sorted: sort === cost ? "descending" : undefined,
    onSort: () => setSort(cost),
    cell: (row) => <Delta before={row.before[cost]} after={row.after[cost]} isReal={row[`${cost}Changed`]} />,
  });
  const columns: Column<Change>[] = [
    change("self", "Change in self", SELF_HINT),
    change("total", "Change in total", TOTAL_HINT),
    functionColumn(),
    {
      title: `Before (${sort})`,
      width: "96px",
      numeric: true,
      cell: (row) => <Weight value={row.before[sort]} />,
    },
    {
      title: `After (${sort})`,
      width: "96px",
      numeric: true,
      cell: (row) => <Weight value={row.after[sort]} />,
    },
  ];
  const rows = answer?.rows ?? [];
  return (
    <>
      <CompareBar recording={recording} baseline={baseline} outcome={answer?.outcome} />
      {answer && <Caveats {...answer.outcome} />}
      <FlameGraph />
      <Splitter label="Resize the table of changes" pane="below" />
      <Grid
        label="Changes"
        class="changes filtered"
        columns={columns}
        count={answer?.count ?? 0}
        first={request?.first}
        rows={rows}
        active={findRow(rows, request?.first, (row) => isSelected(row.function))}
        rowAttributes={(row) => (row.isCause ? { class: "cause" } : {})}
        onVisible={onVisible}
        onSelect={(row) => selectFunction(row.function)}
        onOpen={() => navigate({ source: true })}
        onMenu={(row, at) => showFunctionMenu(row.function, at)}
      />
    </>
  );
}

interface BarProps {
  recording: PickedFile;
  baseline: PickedFile;
  outcome: Outcome | undefined;
}

function CompareBar({ recording, baseline, outcome }: BarProps): VNode {
  return (
    <div class="bar compare-bar" role="group" aria-label="Recordings compared">
      <Side role="Before" label={labelBeside(baseline, recording)}>
        {outcome && <Mean weight={outcome.before} runs={outcome.beforeRuns} />}
      </Side>
      <button
        class="quiet square"
        aria-label="Swap before and after"
        title="Swap before and after"
        onClick={() => reopen({ recording: baseline, baseline: recording })}
      >
        <Icon name="swap" />
      </button>
      <Side role="After" label={labelBeside(recording, baseline)}>
        {outcome && <Mean weight={outcome.after} runs={outcome.afterRuns} />}
      </Side>
      {outcome && <Delta before={outcome.before} after={outcome.after} isReal={outcome.significant} />}
      <span class="spacer" />
      <Choice
        label="Weighing"
        options={COMPARISONS}
        value={view.compare.value}
        onChange={(value) => navigate({ compare: value })}
      />
      <button class="quiet" onClick={() => reopen({ recording, baseline: null })}>
        Stop comparing
      </button>
    </div>
  );
}

function Side({ role, label, children }: RenderableProps<{ role: string; label: string }>): VNode {
  return (
    <span class="compare-side">
      <span class="muted">{role}</span>
      <span class="clipped">{label}</span>
      {children}
    </span>
  );
}

/** Its tooltip lists the runs. */
function Mean({ weight, runs }: { weight: number; runs: RunTotal[] }): VNode {
  const each = runs.map(({ label, total }) => `${label}: ${formatWeight(total, measure.value.unit)}`);
  return (
    <span title={runs.length > 1 ? each.join("\n") : undefined}>
      <Weight value={weight} />
    </span>
  );
}

function Caveats({ doubts, warnings, beforeRuns, afterRuns }: Outcome): VNode {
  const counts = `${plural(beforeRuns.length, "run")} before and ${afterRuns.length} after`;
  const elsewhere = afterRuns.length > 1 ? " Elsewhere on the page, runs add up." : "";
  return (
    <>
      {[...doubts.map(({ text }) => text), ...warnings].map((text) => (
        <Banner key={text} level="warning" text={text} />
      ))}
      {beforeRuns.length + afterRuns.length > 2 && (
        <Banner
          level="info"
          text={`The comparison shows the mean of a run, judged against the spread of ${counts}.${elsewhere}`}
        />
      )}
    </>
  );
}
