// The timeline: the chosen threads merged into one track, over a track for each process and thread.

import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { within } from "../graph/viewport";
import { useAnswer } from "../state/answers";
import { allThreads, chosenThreads, threadLabel, weigh, weightOfAll, wholeRun } from "../state/threads";
import { navigate, query, view } from "../state/view";
import { clamp, formatShare, plural } from "../text/format";
import { classes } from "../ui/classes";
import { Icon } from "../ui/controls";
import { handleKey } from "../ui/input";
import { useFrame } from "../ui/use-frame";
import type { Timeline as Activities } from "../worker/protocol";
import { Activity } from "./activity";
import { dragRange, RangeOverlay } from "./range";
import { Ruler } from "./ruler";
import { holdOrderUntilRelease, isChosen, pickTrack, toggleTrack, tracks } from "./tracks";

const LABEL_WIDTH = 220;
const TRACK_HEIGHT = 20;
const MERGED_HEIGHT = 30;
const BUCKET_WIDTH = 2;
/** Tracks are asked for in bands of this many. */
const BAND = 8;

export function Timeline(): VNode {
  const head = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const [cursor, setCursor] = useState(0);
  const { width } = useFrame(head);
  const labelWidth = Math.min(LABEL_WIDTH, Math.round(0.45 * width));
  const cssWidth = width - labelWidth;
  const { height, scrollTop } = useFrame(list);
  const span = within(wholeRun.value, view.timelineZoom.value ?? wholeRun.value) ?? wholeRun.value;

  const all = tracks.value;
  const first = Math.floor(scrollTop / TRACK_HEIGHT / BAND) * BAND;
  const shown = all.slice(first, first + (Math.ceil(height / TRACK_HEIGHT / BAND) + 1) * BAND);
  const question = {
    query: { ...query.value, threads: [], range: null },
    tracks: [view.threads.value, ...shown.map((track) => track.threads)],
    from: Math.floor(span[0]),
    to: Math.ceil(span[1]),
    buckets: Math.ceil(cssWidth / BUCKET_WIDTH),
    mark: view.function.value,
  };
  const { answer, request } = useAnswer("timeline", cssWidth > 0 ? question : null);

  const onPointerDown = (press: PointerEvent) => {
    const area = (press.target as Element).closest("canvas, .ruler");
    holdOrderUntilRelease();
    if (area) dragRange(press, area, span);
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
      class="timeline"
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
        </div>
        <div class="timeline-merged">
          <Ruler span={span} cssWidth={cssWidth} />
          <Activity timeline={answer} index={0} span={span} cssWidth={cssWidth} cssHeight={MERGED_HEIGHT} />
        </div>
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
              <div
                class={classes("track-label", track.isNested && "nested")}
                title={`${track.name} (${track.id})\nClick to see it alone, or tick several to merge them`}
                onClick={(event) => {
                  const merges = event.ctrlKey || event.metaKey || (event.target as Element).closest(".tick");
                  setCursor(first + offset);
                  (merges ? toggleTrack : pickTrack)(track);
                }}
              >
                <span class="tick">
                  <Icon name="check" />
                </span>
                <span class="clipped">{track.name}</span>
                <span class="muted small">{track.id}</span>
                <span class="spacer" />
                <data class="muted" value={weigh.value(track.threads)}>
                  {formatShare(weigh.value(track.threads), weightOfAll.value)}
                </data>
              </div>
              <Activity
                timeline={answer}
                index={request?.tracks.lastIndexOf(track.threads) ?? -1}
                span={span}
                cssWidth={cssWidth}
                cssHeight={TRACK_HEIGHT - 4}
              />
            </div>
          ))}
        </div>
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
    ? `All ${plural(all.length, "thread")}`
    : `${chosen.length} of ${all.length} threads`;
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
