// The timeline: the chosen threads merged into one track, over a track for each process and thread.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { within } from "../graph/viewport";
import { useAnswer } from "../state/answers";
import { chain } from "../state/chain";
import { clock } from "../state/clock";
import { session } from "../state/session";
import { allThreads, chosenThreads, countThreads, threadLabel, wholeRun } from "../state/threads";
import { navigate, query, view } from "../state/view";
import { clamp, plural } from "../text/format";
import { classes } from "../ui/classes";
import { handleKey } from "../ui/input";
import { useFrame } from "../ui/use-frame";
import type { Timeline as Activities } from "../worker/protocol";
import { Activity } from "./activity";
import { Arrows } from "./arrows";
import { dragRange, RangeOverlay } from "./range";
import { Ruler } from "./ruler";
import { TrackRow } from "./track-row";
import { holdOrderUntilRelease, isChosen, onlyThreadOf, pickTrack, toggleTrack, tracks } from "./tracks";

const LABEL_WIDTH = 220;
/** A tree of so many processes gets more room, for its rows and for their commands. */
const TREE_PROCESSES = 8;
const TREE_LABEL_WIDTH = 360;
const TRACK_HEIGHT = 20;
const MERGED_HEIGHT = 30;
const BUCKET_WIDTH = 2;
/** Tracks are asked for in bands of this many. */
const BAND = 8;

/** Without `hasTimes` it is only a list of threads to choose from. */
export function Timeline({ hasTimes }: { hasTimes: boolean }): VNode {
  const head = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const [cursor, setCursor] = useState(0);
  const { width } = useFrame(head);
  const isTree = (session.value?.overview.processes.length ?? 0) >= TREE_PROCESSES;
  const labelWidth = Math.min(isTree ? TREE_LABEL_WIDTH : LABEL_WIDTH, Math.round(0.45 * width));
  const cssWidth = width - labelWidth;
  const { height, scrollTop } = useFrame(list);
  const span = within(wholeRun.value, view.timelineZoom.value ?? wholeRun.value) ?? wholeRun.value;

  const all = tracks.value;
  const first = Math.floor(scrollTop / TRACK_HEIGHT / BAND) * BAND;
  const shown = all.slice(first, first + (Math.ceil(height / TRACK_HEIGHT / BAND) + 1) * BAND);
  const grid = {
    from: Math.floor(span[0]),
    to: Math.ceil(span[1]),
    buckets: Math.ceil(cssWidth / BUCKET_WIDTH),
  };
  const question = {
    query: { ...query.value, threads: [], range: null },
    tracks: [view.threads.value, ...shown.filter(({ lane }) => !lane).map((track) => track.threads)],
    ...grid,
    mark: view.function.value,
  };
  const activities = useAnswer("timeline", hasTimes && cssWidth > 0 ? question : null);
  const { answer } = activities;
  const wanted = {
    threads: shown.flatMap(({ lane }) => (lane?.kind === "spans" ? [lane.thread] : [])),
    processes: [
      ...new Set(shown.flatMap(({ lane }) => (lane && lane.kind !== "spans" ? [lane.process] : []))),
    ],
    chosen: view.spans.value,
    ...grid,
  };
  const lanes = useAnswer("lanes", cssWidth > 0 && shown.some(({ lane }) => lane) ? wanted : null);
  const firstWait = chain.value[0]?.wait.start;
  // The threads of a chain come first.
  useEffect(() => void (firstWait !== undefined && list.current?.scrollTo({ top: 0 })), [firstWait]);

  const onPointerDown = (press: PointerEvent) => {
    const area = (press.target as Element).closest("canvas, .ruler");
    holdOrderUntilRelease();
    const track = all[Number(area?.closest(".track")?.ariaPosInSet) - 1];
    const thread =
      session.value?.overview.hasWakers && track && !track.lane ? onlyThreadOf(track) : undefined;
    if (area && hasTimes) dragRange(press, area, span, { thread });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const track = all[cursor];
    const moveTo = (target: number) => {
      const index = clamp(target, 0, all.length - 1);
      setCursor(index);
      list.current?.scrollTo({
        top: clamp(scrollTop, (index + 1) * TRACK_HEIGHT - height, index * TRACK_HEIGHT),
      });
    };
    handleKey(event, {
      ArrowDown: () => moveTo(cursor + 1),
      ArrowUp: () => moveTo(cursor - 1),
      Home: () => moveTo(0),
      End: () => moveTo(all.length),
      Enter: () => track && pickTrack(track),
      " ": () => track && toggleTrack(track),
    });
  };
  return (
    <section
      class={classes("timeline", isTree && "tree")}
      aria-label="Timeline"
      style={{ "--label": `${labelWidth}px` }}
      onPointerDown={onPointerDown}
    >
      <div ref={head} class="timeline-head">
        <div class="timeline-corner">
          <div class="timeline-title">
            <span class="clipped">{mergedLabel()}</span>
            {span !== wholeRun.value && (
              <button class="link" onClick={() => navigate({ timelineZoom: null })}>
                Zoom out
              </button>
            )}
          </div>
          <StateLegend activities={answer} />
          {hasTimes && <Switches />}
        </div>
        {hasTimes ? (
          <div class="timeline-merged">
            <Ruler span={span} cssWidth={cssWidth} />
            <Activity timeline={answer} index={0} span={span} cssWidth={cssWidth} cssHeight={MERGED_HEIGHT} />
          </div>
        ) : (
          <span class="timeline-note muted">This file does not say when its samples were taken.</span>
        )}
      </div>
      <div
        ref={list}
        class="tracks"
        hidden={all.length === 0}
        role="listbox"
        tabIndex={0}
        aria-label="Threads"
        aria-multiselectable
        aria-activedescendant={shown[cursor - first] && `track-${cursor}`}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: `${all.length * TRACK_HEIGHT}px`, paddingTop: `${first * TRACK_HEIGHT}px` }}>
          {shown.map((track, offset) => (
            <div
              key={first + offset}
              id={`track-${first + offset}`}
              class={classes(
                "track",
                first + offset === cursor && "cursor",
                view.threads.value.length > 0 && "narrowed",
              )}
              role="option"
              aria-selected={isChosen(track)}
              aria-setsize={all.length}
              aria-posinset={first + offset + 1}
            >
              <TrackRow
                track={track}
                activities={activities}
                lanes={lanes}
                span={span}
                cssWidth={cssWidth}
                cssHeight={TRACK_HEIGHT - 2}
                onPick={() => setCursor(first + offset)}
              />
            </div>
          ))}
        </div>
        <Arrows tracks={all} span={span} cssWidth={cssWidth} trackHeight={TRACK_HEIGHT} />
      </div>
      <div class="range-area" style={{ width: `${cssWidth}px` }}>
        <RangeOverlay span={span} />
      </div>
    </section>
  );
}

function mergedLabel(): string {
  const [chosen, all] = [chosenThreads.value, allThreads.value];
  if (chosen.length === 1 && chosen[0]) return threadLabel(chosen[0]);
  return chosen.length === all.length
    ? `All ${plural(countThreads(all), "thread")}`
    : `${countThreads(chosen)} of ${countThreads(all)} threads`;
}

function Switches(): VNode {
  const hasCounters = session.value?.overview.processes.some((process) => process.hasCounters);
  const toggle = (field: "clock" | "counters", label: string, hint: string) => (
    <button
      class="link"
      title={hint}
      aria-pressed={view[field].value}
      onClick={() => navigate({ [field]: !view[field].value })}
    >
      {label}
    </button>
  );
  return (
    <div class="timeline-switches">
      {clock.value &&
        toggle(
          "clock",
          view.clock.value ? `Time in ${clock.value.zone}` : "Time of day",
          "Show times as the recorded machine's clock did",
        )}
      {hasCounters &&
        toggle(
          "counters",
          "Memory and I/O",
          "Add tracks for each process's memory, and for what it read and wrote",
        )}
    </div>
  );
}

function StateLegend({ activities }: { activities: Activities | undefined }): VNode {
  const states = (["running", "preempted", "blocked", "lost"] as const).filter((state) =>
    activities?.[state].some((value) => value > 0),
  );
  return (
    <div class="state-legend">
      {states.map((state) => (
        <span key={state}>
          <i class={`mark mark-${state}`} />
          {state}
        </span>
      ))}
    </div>
  );
}
