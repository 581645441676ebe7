// One row of the timeline: its label, and its graph.

import type { ComponentChildren, VNode } from "preact";
import type { Reply } from "../state/answers";
import type { Span } from "../state/fragment";
import { weigh, weightOfAll } from "../state/threads";
import { formatShare } from "../text/format";
import { classes } from "../ui/classes";
import { Icon } from "../ui/controls";
import { Activity } from "./activity";
import { CounterLane, describePeak, SpanLane } from "./lanes";
import { pickTrack, toggleTrack, type Track } from "./tracks";

interface TrackRowProps {
  track: Track;
  activities: Reply<"timeline">;
  lanes: Reply<"lanes">;
  span: Span;
  cssWidth: number;
  cssHeight: number;
  onPick: () => void;
}

const NO_BOXES: never[] = [];

export function TrackRow({ track, activities, lanes, onPick, ...frame }: TrackRowProps): VNode {
  const { lane } = track;
  const label = (figure: ComponentChildren) => (
    <Label track={track} onPick={onPick}>
      {figure}
    </Label>
  );
  if (!lane) {
    const weight = weigh.value(track.threads);
    return (
      <>
        {label(
          <data class="muted" value={weight}>
            {formatShare(weight, weightOfAll.value)}
          </data>,
        )}
        <Activity
          timeline={activities.answer}
          index={activities.request?.tracks.lastIndexOf(track.threads) ?? -1}
          threads={track.threads.length}
          {...frame}
        />
      </>
    );
  }
  if (lane.kind === "spans") {
    return (
      <>
        {label(null)}
        <SpanLane
          boxes={lanes.answer?.spans[lanes.request.threads.indexOf(lane.thread)] ?? NO_BOXES}
          {...frame}
        />
      </>
    );
  }
  const counters = lanes.answer?.counters[lanes.request.processes.indexOf(lane.process)];
  return (
    <>
      {label(counters && <span class="muted small">{describePeak(lane.kind, counters)}</span>)}
      {counters && <CounterLane kind={lane.kind} counters={counters} {...frame} />}
    </>
  );
}

function Label({
  track,
  onPick,
  children,
}: {
  track: Track;
  onPick: () => void;
  children: ComponentChildren;
}): VNode {
  const id = track.id === null ? "" : ` (${track.id})`;
  return (
    <div
      class={classes("track-label", track.lane && "lane-label")}
      style={{ "--depth": track.depth }}
      title={`${track.hint}${id}\nClick to see it alone, or tick several to merge them`}
      onClick={(event) => {
        const merges = event.ctrlKey || event.metaKey || (event.target as Element).closest(".tick");
        onPick();
        (merges ? toggleTrack : pickTrack)(track);
      }}
    >
      {!track.lane && (
        <span class="tick">
          <Icon name="check" />
        </span>
      )}
      <span class="clipped">{track.name}</span>
      <span class="muted small">{track.id}</span>
      <span class="spacer" />
      {children}
    </div>
  );
}
