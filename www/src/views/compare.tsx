// Two recordings against each other: a differential flame graph over a table of what changed.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { labelBeside } from "../files/labels";
import { useAnswer } from "../state/answers";
import { reopen, type Profiles } from "../state/session";
import { isSelected, navigate, query, search, selectFunction, view } from "../state/view";
import { Banner, Choice, Icon, Placeholder } from "../ui/controls";
import { showFunctionMenu } from "../ui/function-actions";
import { findRow, Grid, useRowWindow, type Column } from "../ui/grid";
import { PickButton } from "../ui/pick-button";
import { Splitter } from "../ui/splitter";
import { Delta, Weight } from "../ui/values";
import type { Change, Comparison, Cost } from "../worker/protocol";
import { COST_WIDTH, functionColumn, SELF_HINT, TOTAL_HINT } from "./columns";
import { FlameGraph } from "./flame-graph";

const COMPARISONS: [Comparison, string][] = [
  ["absolute", "Absolute"],
  ["normalized", "Normalized"],
];

export function Compare({ recording, baseline }: Profiles): VNode {
  const [sort, setSort] = useState<keyof Cost>("self");
  const { wanted, onVisible } = useRowWindow();
  const compare = view.compare.value;
  const changes = { query: query.value, search: search.value, compare, sort, ...wanted };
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
      <div class="bar compare-bar" role="group" aria-label="Recordings compared">
        <Side role="Before" label={labelBeside(baseline, recording)} weight={answer?.before} />
        <button
          class="quiet square"
          aria-label="Swap before and after"
          title="Swap before and after"
          onClick={() => reopen({ recording: baseline, baseline: recording })}
        >
          <Icon name="swap" />
        </button>
        <Side role="After" label={labelBeside(recording, baseline)} weight={answer?.after} />
        {answer && <Delta {...answer} isReal={Math.abs(answer.after - answer.before) > answer.error} />}
        <span class="spacer" />
        <Choice
          label="Weighing"
          options={COMPARISONS}
          value={compare}
          onChange={(value) => navigate({ compare: value })}
        />
        <button class="quiet" onClick={() => reopen({ recording, baseline: null })}>
          Stop comparing
        </button>
      </div>
      {answer?.warnings.map((text) => (
        <Banner key={text} level="warning" text={text} />
      ))}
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

function Side({ role, label, weight }: { role: string; label: string; weight: number | undefined }): VNode {
  return (
    <span class="compare-side">
      <span class="muted">{role}</span>
      <span class="clipped">{label}</span>
      {weight !== undefined && <Weight value={weight} />}
    </span>
  );
}
