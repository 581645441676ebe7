// Who waited, for what, and a way to the longest wait of each.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import type { Session } from "../state/session";
import { navigate, query } from "../state/view";
import { formatCount, formatDuration, formatMoment, plural } from "../text/format";
import { Choice } from "../ui/controls";
import { FunctionName } from "../ui/values";
import type { Measure, SingleWait, WaitRow } from "../worker/protocol";

const MOST_ROWS = 100;
const MILLISECOND = 1e6;
/** The timeline shows so many times a wait's length on each side of it. */
const MARGIN = 2;

type Order = "longest" | "total";

export function Waits({ overview }: Session): VNode {
  const [order, setOrder] = useState<Order>("longest");
  const { rows, notes } = useAnswer("waits", query.value).answer ?? { rows: null, notes: [] };
  const sorted = (order === "total" ? rows?.toSorted((a, b) => b.total - a.total) : rows) ?? [];
  const { measures } = overview;
  return (
    <div class="document wide" tabIndex={0} role="region" aria-label="Waits">
      <div class="card-title">
        <p class="muted">
          {rows?.length === 0
            ? "No wait is left by the filters."
            : "Choose a longest wait to see it in its place."}
        </p>
        <Choice
          label="Order"
          value={order}
          options={[
            ["longest", "Longest first"],
            ["total", "Largest total first"],
          ]}
          onChange={setOrder}
        />
      </div>
      <Table title="Waits among the work" rows={sorted.filter(({ idle }) => !idle)} measures={measures} />
      <Table title="Waits of idle threads" rows={sorted.filter(({ idle }) => idle)} measures={measures} />
      {notes.map((text) => (
        <p key={text} class="advice">
          {text}
        </p>
      ))}
    </div>
  );
}

function Table({
  title,
  rows,
  measures,
}: {
  title: string;
  rows: WaitRow[];
  measures: Measure[];
}): VNode | null {
  if (rows.length === 0) return null;
  return (
    <>
      <table class="waits" aria-label={title}>
        <thead>
          <tr>
            <th>{title}</th>
            <th>For</th>
            <th class="numeric">Count</th>
            <th class="numeric">Total</th>
            <th class="numeric">Longest</th>
            <th>Thread of the longest</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, MOST_ROWS).map((row) => (
            <Row
              key={[row.function.name, row.function.module, row.cause].join()}
              row={row}
              measures={measures}
            />
          ))}
        </tbody>
      </table>
      {rows.length > MOST_ROWS && <p class="muted">And {plural(rows.length - MOST_ROWS, "more row")}.</p>}
    </>
  );
}

function Row({ row, measures }: { row: WaitRow; measures: Measure[] }): VNode {
  const { longest } = row;
  const about = row.estimated ? "~" : "";
  return (
    <tr>
      <td>
        <FunctionName info={row.function} />
      </td>
      <td>{row.causeInWords}</td>
      <td class="numeric">{about + formatCount(row.count)}</td>
      <td class="numeric">{about + formatDuration(row.total)}</td>
      <td class="numeric">
        {longest && (
          <button class="link" onClick={() => goTo(row, longest, measures)}>
            {formatDuration(longest.length)} at {formatMoment(longest.start, MILLISECOND)}
          </button>
        )}
      </td>
      <td class="muted clipped">{longest && `${longest.threadName} (${longest.tid})`}</td>
    </tr>
  );
}

/** The other threads stay, since one of them is likely the reason. */
function goTo(row: WaitRow, { start, length, threadKey }: SingleWait, measures: Measure[]): void {
  const measure = ["wall", "waiting"].find((wanted) => measures.some(({ key }) => key === wanted));
  navigate({
    tab: "chart",
    ...(measure && { measure }),
    range: [start, start + length],
    timelineZoom: [Math.max(0, start - MARGIN * length), start + (1 + MARGIN) * length],
    chartThread: threadKey,
    function: { name: row.function.name, module: row.function.module },
    node: null,
  });
}
