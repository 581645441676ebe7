// Columns that several tables have.

import type { Column } from "../ui/grid";
import { FunctionName } from "../ui/values";
import type { FunctionInfo } from "../worker/protocol";

export const COST_WIDTH = { width: "136px", numeric: true };
export const SELF_HINT = "Spent in the function itself";
export const TOTAL_HINT = "Spent in the function and in everything that it calls";

export function functionColumn(): Column<{ function: FunctionInfo }> {
  return { title: "Function", width: "minmax(0, 1fr)", cell: (row) => <FunctionName info={row.function} /> };
}

export function moduleColumn(): Column<{ function: FunctionInfo }> {
  return {
    title: "Module",
    width: "minmax(80px, 16%)",
    cell: (row) => (
      <span class="muted clipped" title={row.function.module}>
        {row.function.module}
      </span>
    ),
  };
}
