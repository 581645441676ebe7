// Spans by name, how their lengths spread, and the way to the slow ones.

import type { VNode } from "preact";
import { useAnswer } from "../state/answers";
import { goTo } from "../state/chain";
import { moment } from "../state/clock";
import { navigate, query, view } from "../state/view";
import { formatCount, formatLength, plural } from "../text/format";
import { Prose } from "../ui/controls";
import type { SpanRow } from "../worker/protocol";
import { Lengths } from "./span-lengths";
import { SlowSpans } from "./slow-spans";

const MOST_ROWS = 100;
const MILLISECOND = 1e6;

export function Spans(): VNode {
  const { rows, notes } = useAnswer("spans", { ...query.value, spans: null }).answer ?? {
    rows: null,
    notes: [],
  };
  const name = view.spans.value?.names[0] ?? rows?.[0]?.name;
  return (
    <div class="document wide" tabIndex={0} role="region" aria-label="Spans">
      {rows?.length === 0 && <p class="muted">No span is left by the filters.</p>}
      {rows && rows.length > 0 && <Table rows={rows} current={name} />}
      {notes.map((text) => (
        <p key={text} class="advice">
          <Prose text={text} />
        </p>
      ))}
      {name !== undefined && <Lengths name={name} />}
      <SlowSpans />
    </div>
  );
}

function Table({ rows, current }: { rows: SpanRow[]; current: string | undefined }): VNode {
  const length = (ns: number | null) => <td class="numeric">{ns !== null && formatLength(ns)}</td>;
  return (
    <div class="span-table" tabIndex={0} role="group" aria-label="Spans by name">
      <table>
        <thead>
          <tr>
            <th>Name</th>
            {["Count", "Total", "Median", "99%", "Longest"].map((title) => (
              <th key={title} class="numeric">
                {title}
              </th>
            ))}
            <th>Thread of the longest</th>
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, MOST_ROWS).map(({ name, count, total, p50, p99, longest }) => (
            <tr key={name} aria-current={name === current}>
              <td class="clipped">
                <button
                  class="link"
                  title={`${name}\nNarrow every view to these spans`}
                  onClick={() => navigate({ spans: { names: [name], shortest: 0, below: null } })}
                >
                  {name}
                </button>
              </td>
              <td class="numeric">{formatCount(count)}</td>
              {length(total)}
              {length(p50)}
              {length(p99)}
              <td class="numeric">
                <button class="link" onClick={() => goTo(longest, null, { spans: null })}>
                  {formatLength(longest.length)} at {moment(longest.start, MILLISECOND)}
                </button>
              </td>
              <td class="muted clipped">{`${longest.threadName} (${longest.tid})`}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > MOST_ROWS && <p class="muted">And {plural(rows.length - MOST_ROWS, "more row")}.</p>}
    </div>
  );
}
