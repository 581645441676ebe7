// Who waited, for what, and a way to the longest wait of each.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import { goTo } from "../state/chain";
import { moment } from "../state/clock";
import { measure } from "../state/session";
import { query } from "../state/view";
import { formatCount, formatDuration, formatLength, formatShare, plural } from "../text/format";
import { Choice } from "../ui/controls";
import { FunctionName } from "../ui/values";
import type { WaitRow, Waker } from "../worker/protocol";

const MOST_ROWS = 100;
/** A thread is preempted wherever it happens to be, so these rows are many and say little. */
const ROWS_FOR_CPU = 3;
const MILLISECOND = 1e6;
const MOST_WAKERS = 10;
/** The share of a row's waiting that its main waker ended is shown below this. */
const NEARLY_ALL = 0.95;

type Order = "longest" | "total";

export function Waits(): VNode {
  const [order, setOrder] = useState<Order>("longest");
  const { rows, notes, lackOfWakers } = useAnswer("waits", query.value).answer ?? {
    rows: null,
    notes: [],
    lackOfWakers: null,
  };
  const sorted = (order === "total" ? rows?.toSorted((a, b) => b.total - a.total) : rows) ?? [];
  const wakers = lackOfWakers ? `Woken by: ${lackOfWakers}` : "Woken by";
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
      <Table
        title="Waits among the work"
        rows={sorted.filter(({ idle, cause }) => !idle && cause !== "cpu")}
        most={MOST_ROWS}
        wakers={wakers}
      />
      <Table
        title="Waits for a CPU"
        rows={sorted.filter(({ cause }) => cause === "cpu")}
        most={measure.value.key === "preempted" ? MOST_ROWS : ROWS_FOR_CPU}
        wakers={null}
      />
      <Table
        title="Waits of idle threads"
        rows={sorted.filter(({ idle }) => idle)}
        most={MOST_ROWS}
        wakers={wakers}
      />
      {notes.map((text) => (
        <p key={text} class="advice">
          {text}
        </p>
      ))}
    </div>
  );
}

interface TableProps {
  title: string;
  rows: WaitRow[];
  most: number;
  /** The title of that column. */
  wakers: string | null;
}

function Table({ title, rows, most, wakers }: TableProps): VNode | null {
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
            {wakers ? <th>{wakers}</th> : <td />}
            <th>Thread of the longest</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, most).map((row) => (
            <Row
              key={[row.function.name, row.function.module, row.caller?.name, row.cause].join()}
              row={row}
            />
          ))}
        </tbody>
      </table>
      {rows.length > most && <p class="muted">And {plural(rows.length - most, "more row")}.</p>}
    </>
  );
}

function Row({ row }: { row: WaitRow }): VNode {
  const { longest } = row;
  const about = row.estimated ? "~" : "";
  return (
    <tr>
      <td>
        <span class="phrase">
          <FunctionName info={row.function} />
          {row.caller && <span class="muted clipped">under {row.caller.short}</span>}
        </span>
      </td>
      <td>{row.causeInWords}</td>
      <td class="numeric">{about + formatCount(row.count)}</td>
      <td class="numeric">{about + formatDuration(row.total)}</td>
      <td class="numeric">
        {longest && (
          <button
            class="link"
            onClick={() =>
              goTo(longest, row.function, { wait: { thread: longest.threadKey, time: longest.start } })
            }
          >
            {formatLength(longest.length)} at {moment(longest.start, MILLISECOND)}
          </button>
        )}
      </td>
      <td>
        <Wakers {...row} />
      </td>
      <td class="muted clipped">{longest && `${longest.threadName} (${longest.tid})`}</td>
    </tr>
  );
}

function Wakers({ wokenBy, total }: WaitRow): VNode | null {
  const describe = ({ function: place, thread, total: part }: Waker) =>
    `${place ? `${place.short} in ` : ""}${thread ?? "another thread"}: ${formatShare(part, total)}`;
  const [first] = wokenBy;
  if (!first) return null;
  return (
    <span class="phrase" title={wokenBy.slice(0, MOST_WAKERS).map(describe).join("\n")}>
      {first.function && <FunctionName info={first.function} />}
      <span class="muted clipped">
        {first.function && "in "}
        {first.thread ?? "another thread"}
        {first.total < NEARLY_ALL * total && ` (${formatShare(first.total, total)})`}
      </span>
    </span>
  );
}
