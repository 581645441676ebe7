// One thread's stacks in time order.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { BoxGraph, type Direction } from "../graph/box-graph";
import { BoxTooltip } from "../graph/box-tooltip";
import { boxUnder, nearestBox, type Box } from "../graph/boxes";
import { FRAME_KINDS, Legend } from "../graph/legend";
import { lengthOf, valueAt } from "../graph/viewport";
import { moment } from "../state/clock";
import { clearSelection } from "../state/selection";
import { chartThread, chosenThreads, threadLabel, wholeRun } from "../state/threads";
import { isSelected, navigate, query, search, selectFunction, view } from "../state/view";
import { formatDuration } from "../text/format";
import { Ruler } from "../timeline/ruler";
import type { Boxes } from "../worker/protocol";
import { NoSamples } from "./no-samples";

export function StackChart(): VNode {
  const [picked, setPicked] = useState<Box | null>(null);
  const thread = chartThread.value;
  if (!thread) return <NoSamples />;

  const current = picked && isSelected(picked.info) ? picked : null;
  const select = (box: Box | null) => {
    setPicked(box);
    if (box) selectFunction(box.info);
    else clearSelection();
  };
  return (
    <>
      <BoxGraph
        label="Stack chart"
        question="chart"
        subject={{ query: query.value, search: search.value, thread: thread.key }}
        domain={view.range.value ?? wholeRun.value}
        zoomField="chartZoom"
        selected={current && { ...current, id: `${current.depth} ${current.span[0]}` }}
        axis={(span, cssWidth) => <Ruler span={span} cssWidth={cssWidth} />}
        tooltip={describe}
        onSelect={select}
        onStep={(direction, boxes) => select(neighbour(boxes, current, direction) ?? current)}
      >
        <NoSamples />
      </BoxGraph>
      <Legend kinds={FRAME_KINDS} />
    </>
  );
}

export function ChartThreadPicker(): VNode {
  return (
    <select
      aria-label="Thread in the chart"
      value={chartThread.value?.key}
      onChange={(event) => navigate({ chartThread: event.currentTarget.value })}
    >
      {chosenThreads.value.map((thread) => (
        <option key={thread.key} value={thread.key} disabled={thread.weight === 0}>
          {threadLabel(thread)}
        </option>
      ))}
    </select>
  );
}

function neighbour(boxes: Boxes, box: Box | null, direction: Direction): Box | null {
  if (!box) return nearestBox(boxes, 0, (from) => from);
  const middle = valueAt(box.span, 0.5);
  switch (direction) {
    case "up":
      return boxUnder(boxes, box.depth - 1, middle);
    case "down":
      return nearestBox(boxes, box.depth + 1, (from, to) =>
        to > box.span[0] && from < box.span[1] ? from : -1,
      );
    case "left":
      return nearestBox(boxes, box.depth, (_, to) => middle - to);
    case "right":
      return nearestBox(boxes, box.depth, (from) => from - middle);
  }
}

function describe(box: Box): VNode {
  return (
    <BoxTooltip box={box}>
      <dt>From</dt>
      <dd>{moment(box.span[0], 1e6)}</dd>
      <dt>For</dt>
      <dd>
        <data value={lengthOf(box.span)}>{formatDuration(lengthOf(box.span))}</data>
      </dd>
    </BoxTooltip>
  );
}
