// The call tree, as rows that expand.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { useAnswer } from "../state/answers";
import { moveSelection, ROOT, selectedNode, unsearchedTree } from "../state/selection";
import { navigate, selectFunction, tree, view } from "../state/view";
import { Icon } from "../ui/controls";
import { showFunctionMenu } from "../ui/function-actions";
import { findRow, Grid, useRowWindow, type Column } from "../ui/grid";
import { handleKey } from "../ui/input";
import { CostCell, FunctionName } from "../ui/values";
import { Flag, type NodeKey, type Row } from "../worker/protocol";
import { COST_WIDTH, moduleColumn, SELF_HINT, TOTAL_HINT } from "./columns";
import { NoSamples } from "./no-samples";

/** Beyond this many levels on screen, the outer ones give up their indentation. */
const DEEPEST_INDENT = 24;
/** How far the hot path is open before the user has opened anything. */
const FIRST_OPEN_DEPTH = 12;

const expanded = signal<ReadonlySet<NodeKey>>(new Set());

/** Opens the heaviest chain of calls below the selection, as far as the hot function, and selects that. */
export function expandHotPath(): void {
  moveSelection(({ hotPath, hotSteps }) => {
    expand(hotPath.slice(0, hotSteps));
    return hotPath[hotSteps - 1];
  });
}

export function CallTree(): VNode {
  const { visible, wanted, onVisible } = useRowWindow();
  const node = selectedNode.value;
  const root = useAnswer("node", { tree: unsearchedTree.value, key: ROOT, function: null }).answer;
  useLayoutEffect(() => expand(node?.ancestors ?? []), [node]);
  useLayoutEffect(() => {
    if (root && !view.inverted.peek())
      expand(root.hotPath.slice(0, Math.min(FIRST_OPEN_DEPTH, root.hotSteps)));
  }, [root]);

  const locate = node?.key ?? ROOT;
  const { answer, request } = useAnswer("rows", {
    tree: tree.value,
    expanded: [...expanded.value],
    locate,
    ...wanted,
  });
  const keys = (answer?.rows ?? []).filter((row) => hasChildren(row) && !isOpen(row)).map((row) => row.key);
  const hiding = useAnswer("hiddenMatches", view.search.value ? { tree: tree.value, keys } : null).answer;
  if (answer?.count === 0) return <NoSamples />;

  const [rows, first, total] = [answer?.rows ?? [], request?.first ?? 0, answer?.total ?? 0];
  const active = findRow(rows, first, (row) => row.key === view.node.value) ?? answer?.located ?? null;
  const depths = rows
    .slice(Math.max(0, visible.first - first))
    .slice(0, visible.count)
    .map((row) => row.depth);
  const outermost = Math.max(0, Math.min(...depths, Math.max(...depths) - DEEPEST_INDENT));

  const columns: Column<Row>[] = [
    {
      title: "Total",
      hint: TOTAL_HINT,
      ...COST_WIDTH,
      cell: (row) => <CostCell part={row.total} whole={total} />,
    },
    {
      title: "Self",
      hint: SELF_HINT,
      ...COST_WIDTH,
      cell: (row) => <CostCell part={row.self} whole={total} />,
    },
    {
      title: view.inverted.value ? "Function, then its callers" : "Function",
      width: "minmax(0, 1fr)",
      cell: (row) => (
        <span
          class="tree-cell"
          style={{ paddingLeft: `calc(${Math.max(0, row.depth - outermost)} * var(--indent, 12px))` }}
        >
          <span class="twisty" onClick={() => toggle(row)} onDblClick={(event) => event.stopPropagation()}>
            {hasChildren(row) && <Icon name="chevron" />}
          </span>
          <FunctionName info={row.function} flags={row.flags} />
          {!isOpen(row) && hiding?.includes(row.key) && (
            <span class="tag hidden-match" title="Enter in the search field goes to it">
              match inside
            </span>
          )}
        </span>
      ),
    },
    moduleColumn(),
  ];

  const onKeyDown = (event: KeyboardEvent) => {
    const row = rows[(active ?? -1) - first];
    return handleKey(event, {
      ArrowRight: () => (row && !isOpen(row) ? toggle(row) : moveSelection((from) => from.hotPath[0])),
      ArrowLeft: () => (row && isOpen(row) ? toggle(row) : moveSelection((from) => from.ancestors.at(-1))),
      " ": () => row && toggle(row),
    });
  };
  return (
    <Grid
      label="Call tree"
      role="treegrid"
      columns={columns}
      count={answer?.count ?? 0}
      first={first}
      rows={rows}
      active={active}
      rowAttributes={(row) => ({
        "aria-level": row.depth + 1,
        "aria-expanded": hasChildren(row) ? isOpen(row) : undefined,
      })}
      onVisible={onVisible}
      onSelect={(row) => selectFunction(row.function, row.key)}
      onOpen={() => navigate({ source: true })}
      onMenu={(row, at) => showFunctionMenu(row.function, at)}
      onKeyDown={onKeyDown}
    />
  );
}

function hasChildren(row: Row): boolean {
  return (row.flags & Flag.hasChildren) !== 0;
}

function isOpen(row: Row): boolean {
  return expanded.value.has(row.key);
}

function toggle(row: Row): void {
  const keys = new Set(expanded.value);
  if (!keys.delete(row.key) && hasChildren(row)) keys.add(row.key);
  expanded.value = keys;
}

function expand(keys: NodeKey[]): void {
  const open = expanded.peek();
  if (keys.some((key) => !open.has(key))) expanded.value = new Set([...open, ...keys]);
}
