// Every function with its self and total cost: in full as a tab, and in brief beside the other views.

import type { VNode } from "preact";
import { useAnswer } from "../state/answers";
import { measure } from "../state/session";
import { isSelected, navigate, query, search, selectFunction, view } from "../state/view";
import { Placeholder } from "../ui/controls";
import { showFunctionMenu } from "../ui/function-actions";
import { findRow, Grid, useRowWindow, type Column } from "../ui/grid";
import { CostCell, FunctionName, Share } from "../ui/values";
import { Flag, type FunctionRow, type FunctionsRequest } from "../worker/protocol";
import { COST_WIDTH, functionColumn, moduleColumn, SELF_HINT, TOTAL_HINT } from "./columns";
import { NoSamples } from "./no-samples";

type Order = Pick<FunctionsRequest, "sort" | "descending">;

export function FunctionTable(): VNode {
  const [sort, descending] = [view.sort.value, view.descending.value];
  const sortedBy = (by: Order["sort"]): Pick<Column<FunctionRow>, "sorted" | "onSort"> => ({
    sorted: by === sort ? (descending ? "descending" : "ascending") : undefined,
    onSort: () =>
      navigate({ sort: by, descending: by === sort ? !descending : by === "self" || by === "total" }),
  });
  const columns = (total: number): Column<FunctionRow>[] => [
    {
      title: "Self",
      hint: SELF_HINT,
      ...COST_WIDTH,
      ...sortedBy("self"),
      cell: (row) => <CostCell part={row.self} whole={total} />,
    },
    {
      title: "Total",
      hint: TOTAL_HINT,
      ...COST_WIDTH,
      ...sortedBy("total"),
      cell: (row) => <CostCell part={row.total} whole={total} />,
    },
    { ...namesWithCauses(), ...sortedBy("name") },
    { ...moduleColumn(), ...sortedBy("module") },
  ];
  return (
    <Functions label="Functions" order={{ sort, descending }} columns={columns} whenEmpty={<NoSamples />} />
  );
}

export function HottestFunctions(): VNode {
  return (
    <Functions
      label="Hottest functions"
      order={{ sort: "self", descending: true }}
      columns={briefColumns}
      staysPut
    />
  );
}

function namesWithCauses(): Column<FunctionRow> {
  // Where every row waits, only preemption is news.
  const shown = { wall: Flag.waiting | Flag.preempted, waiting: Flag.preempted }[measure.value.key] ?? 0;
  return {
    ...functionColumn(),
    cell: (row) => <FunctionName info={row.function} flags={row.flags & shown} />,
  };
}

function briefColumns(total: number): Column<FunctionRow>[] {
  return [
    { ...namesWithCauses(), title: "Hottest functions" },
    {
      title: "Self",
      hint: SELF_HINT,
      width: "64px",
      numeric: true,
      cell: (row) => <Share part={row.self} whole={total} />,
    },
  ];
}

interface FunctionsProps {
  label: string;
  order: Order;
  columns(total: number): Column<FunctionRow>[];
  staysPut?: boolean;
  whenEmpty?: VNode;
}

function Functions({ label, order, columns, staysPut = false, whenEmpty }: FunctionsProps): VNode {
  const { wanted, onVisible } = useRowWindow();
  const { answer, request } = useAnswer("functions", {
    query: query.value,
    search: search.value,
    ...order,
    ...wanted,
  });
  if (answer?.count === 0 && request?.search.text)
    return <Placeholder title="No function matches the search" />;
  if (answer?.count === 0 && whenEmpty) return whenEmpty;
  const rows = answer?.rows ?? [];
  return (
    <Grid
      label={label}
      class="filtered"
      columns={columns(answer?.total ?? 0)}
      count={answer?.count ?? 0}
      first={request?.first}
      rows={rows}
      active={findRow(rows, request?.first, (row) => isSelected(row.function))}
      staysPut={staysPut}
      onVisible={onVisible}
      onSelect={(row) => selectFunction(row.function)}
      onOpen={() => navigate({ source: true })}
      onMenu={(row, at) => showFunctionMenu(row.function, at)}
    />
  );
}
