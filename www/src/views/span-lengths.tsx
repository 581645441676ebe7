// The histogram of one name's spans, in which the slow ones are chosen.

import type { VNode } from "preact";
import { useAnswer } from "../state/answers";
import { navigate, query, view } from "../state/view";
import { formatLength, plural } from "../text/format";
import { Choice } from "../ui/controls";
import type { Bar } from "../worker/protocol";

const MOST_LABELS = 8;

export function Lengths({ name }: { name: string }): VNode | null {
  const all = { names: [name], shortest: 0, below: null };
  const histogram = useAnswer("histogram", { ...query.value, spans: all }).answer;
  if (!histogram || histogram.bars.length === 0) return null;
  const { bars, slowestTenth, slowestHundredth } = histogram;
  const chosen = view.spans.value;
  const choose = (shortest: number, below: number | null = null) =>
    navigate({ spans: { ...all, shortest, below } });
  const isChosen = (bar: Bar) =>
    chosen !== null && bar.below > chosen.shortest && bar.shortest < (chosen.below ?? Infinity);
  // The few slow ones must show beside the many.
  const heightOf = ({ count }: Bar) => Math.sqrt(count / Math.max(...bars.map((bar) => bar.count)));
  const every = Math.ceil(bars.length / MOST_LABELS);
  const options: [number, string][] = [
    [0, "All"],
    [slowestTenth, "Slowest 10%"],
    [slowestHundredth, "Slowest 1%"],
  ];
  return (
    <section class="card" aria-label="Lengths">
      <div class="card-title">
        <h2 class="clipped">Lengths of {name}</h2>
        <Choice
          label="Choose spans, and compare them with the rest"
          value={chosen?.below === null ? chosen.shortest : -1}
          options={options}
          onChange={choose}
        />
      </div>
      <div class="histogram" role="group" aria-label="Histogram">
        {bars.map((bar, index) => {
          const label = `${plural(bar.count, "span")} from ${formatLength(bar.shortest)} to ${formatLength(bar.below)}`;
          return (
            <button
              key={bar.shortest}
              title={label}
              aria-label={label}
              aria-pressed={isChosen(bar)}
              style={{ "--height": heightOf(bar) }}
              onClick={(event) => choose(bar.shortest, event.shiftKey ? bar.below : null)}
            >
              {bar.count > 0 && <i />}
              {index % every === 0 && <span>{formatLength(bar.shortest)}</span>}
            </button>
          );
        })}
      </div>
      <p class="muted">
        Choose a bar to narrow every view to the spans from there up, or with Shift to its own. Heights go by
        the square root of the count.
      </p>
    </section>
  );
}
