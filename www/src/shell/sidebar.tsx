// The side panel: the hottest functions, and under them the selected one with its callers and callees.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { clearSelection, selectedFunction, selectedNode } from "../state/selection";
import { measure } from "../state/session";
import { addTransform, navigate, selectFunction, view } from "../state/view";
import { baseName, formatCount } from "../text/format";
import { CloseButton, Placeholder } from "../ui/controls";
import { showFunctionMenu } from "../ui/function-actions";
import { Splitter } from "../ui/splitter";
import { CostCell, FunctionName, Share, Tags, Weight } from "../ui/values";
import { SELF_HINT, TOTAL_HINT } from "../views/columns";
import { HottestFunctions } from "../views/function-table";
import type { Cost, FunctionDetails, Neighbour } from "../worker/protocol";

export function Sidebar(): VNode {
  const details = selectedFunction.value;
  const listsHottest = view.tab.value !== "functions" && (view.tab.value !== "compare" || !details);
  return (
    <>
      <Splitter label="Resize the side panel" pane="right" />
      <aside class="sidebar" aria-label="Side panel">
        {listsHottest && <HottestFunctions />}
        {details && <Details details={details} fewNeighbours={listsHottest ? 4 : 10} />}
        {!details && !listsHottest && (
          <Placeholder title="Select a function to see its callers and callees" />
        )}
      </aside>
    </>
  );
}

function Details({ details, fewNeighbours }: { details: FunctionDetails; fewNeighbours: number }): VNode {
  const { function: info, path, line, all } = details;
  const node = selectedNode.value;
  const isOneOfSeveral = node !== null && (node.total !== details.total || node.self !== details.self);
  const costs = (title: string, { total, self }: Cost) => (
    <tr>
      <th scope="row">{title}</th>
      <td>
        <CostCell part={total} whole={all} />
      </td>
      <td>
        <CostCell part={self} whole={all} />
      </td>
    </tr>
  );
  const part = (title: string, hint: string, weight: number) => (
    <tr title={hint}>
      <th scope="row">{title}</th>
      <td>
        <CostCell part={weight} whole={all} />
      </td>
      <td />
    </tr>
  );
  return (
    <section class="details" aria-label="Selection">
      <div class="details-title">
        <h2 class="full-name" title={info.name} aria-live="polite">
          {info.short}
        </h2>
        <CloseButton label="Clear the selection" onClick={clearSelection} />
      </div>
      <div class="origin">
        {info.module}
        {path && <span title={path}>{` · ${baseName(path)}${line > 0 ? `:${line}` : ""}`}</span>}
        <Tags info={info} flags={node?.flags ?? details.flags} />
      </div>
      <table class="costs" aria-label="Cost">
        <thead>
          <tr>
            <td />
            <th title={TOTAL_HINT}>Total</th>
            <th title={SELF_HINT}>Self</th>
          </tr>
        </thead>
        <tbody>
          {isOneOfSeveral && costs("Here", node)}
          {costs("In all", details)}
          {details.preempted > 0 && measure.value.key !== "preempted" && (
            <>
              {part("Blocked", "Asleep, or waiting for a lock or for input", details.blocked)}
              {part("Preempted", "Ready to run, and waiting for a CPU", details.preempted)}
            </>
          )}
        </tbody>
      </table>
      <div class="actions">
        <button
          title="Show only this function and what it calls (f)"
          onClick={() => addTransform("focus", info)}
        >
          Focus
        </button>
        <button
          title="Cost per line (s)"
          aria-pressed={view.source.value}
          onClick={() => navigate({ source: !view.source.value })}
        >
          Source
        </button>
        <button
          title="Cost per instruction (a)"
          aria-pressed={view.assembly.value}
          onClick={() => navigate({ assembly: !view.assembly.value })}
        >
          Assembly
        </button>
        <button
          aria-haspopup="menu"
          onClick={({ currentTarget }) => {
            const { left, bottom } = currentTarget.getBoundingClientRect();
            showFunctionMenu(info, { clientX: left, clientY: bottom });
          }}
        >
          More…
        </button>
      </div>
      <Neighbours title="Callers" neighbours={details.callers} whole={details.total} few={fewNeighbours} />
      <Neighbours title="Callees" neighbours={details.callees} whole={details.total} few={fewNeighbours} />
      {info.name !== info.short && (
        <>
          <h3>Full name</h3>
          <code class="signature">{info.name}</code>
        </>
      )}
    </section>
  );
}

interface NeighboursProps {
  title: string;
  neighbours: Neighbour[];
  whole: number;
  /** How many to list until all are asked for. */
  few: number;
}

function Neighbours({ title, neighbours, whole, few }: NeighboursProps): VNode | null {
  const [unfolded, setUnfolded] = useState<Neighbour[] | null>(null);
  if (neighbours.length === 0) return null;
  const shown =
    unfolded === neighbours || neighbours.length <= few + 1 ? neighbours : neighbours.slice(0, few);
  return (
    <>
      <h3>{title}</h3>
      <ul class="neighbours" aria-label={title}>
        {shown.map(({ function: info, weight }, index) => (
          <li key={index}>
            <button onClick={() => selectFunction(info)}>
              <FunctionName info={info} />
              <Weight value={weight} />
              <Share part={weight} whole={whole} />
            </button>
          </li>
        ))}
      </ul>
      {shown !== neighbours && (
        <button class="link" onClick={() => setUnfolded(neighbours)}>
          Show all {formatCount(neighbours.length)} {title.toLowerCase()}
        </button>
      )}
    </>
  );
}
