// How many stacks are complete, why the others are not, and one sample's unwinding step by step.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import { query } from "../state/view";
import { formatCount, formatMoment, formatShare, plural } from "../text/format";
import { Placeholder, Prose } from "../ui/controls";
import { Share } from "../ui/values";
import type { Health, SampleRef, Ending } from "../worker/protocol";
import { NoSamples } from "./no-samples";

export function StackHealth(): VNode | null {
  const [example, setExample] = useState<SampleRef | null>(null);
  const report = useAnswer("health", { query: query.value }).answer;
  if (!report) return null;
  if (report.ends.length === 0)
    return report.hasFolded ? (
      <Placeholder title="Imported stacks do not say how they were unwound" />
    ) : (
      <NoSamples />
    );

  const all = report.ends.reduce((sum, { samples }) => sum + samples, 0);
  const isByTime = report.times.length > 0;
  const parts = new Map(isByTime ? report.times : report.ends.map(({ end, samples }) => [end, samples]));
  const whole = isByTime ? report.times.reduce((sum, [, time]) => sum + time, 0) : report.samples;
  const stitched = parts.get("stitched");
  const methods = report.methods.filter(({ steps }) => steps > 0);
  return (
    <div class="document" tabIndex={0} role="region" aria-label="Health of the stacks">
      <h2 class="headline">
        <strong>{formatShare(parts.get("root") ?? 0, whole)}</strong> of stacks are complete
        {isByTime && " by time"}
        {stitched && `, and another ${formatShare(stitched, whole)} were stitched`}
      </h2>
      <p class="muted">
        {formatCount(report.complete)} of {plural(report.samples, "sample")} with a user stack. Frames were
        found by {methods.map(({ method, steps }) => `${method} (${formatCount(steps)})`).join(", ")}.
      </p>
      {report.advice.map((text) => (
        <p key={text} class="advice">
          <Prose text={text} />
        </p>
      ))}
      {report.ends.map((ending) => (
        <Ending
          key={ending.end}
          ending={ending}
          part={parts.get(ending.end)}
          whole={isByTime ? whole : all}
          example={example}
          onExplain={setExample}
        />
      ))}
      {report.fallbacks.length > 0 && <Fallbacks fallbacks={report.fallbacks} />}
    </div>
  );
}

function Fallbacks({ fallbacks }: Pick<Health, "fallbacks">): VNode {
  return (
    <section class="card" aria-label="Fallbacks">
      <div class="card-title">
        <h3>Callers found without unwind information</h3>
      </div>
      {fallbacks.map(({ label, method, samples }) => (
        <div key={`${method} ${label}`} class="place">
          <span class="clipped" title={label}>
            {label} <span class="tag">{method}</span>
          </span>
          <span class="muted">{plural(samples, "sample")}</span>
        </div>
      ))}
      {[...new Set(fallbacks.map(({ remedy }) => remedy))].map((remedy) => (
        <p key={remedy} class="advice">
          <Prose text={remedy} />
        </p>
      ))}
    </section>
  );
}

interface EndingProps {
  ending: Ending;
  /** Its share, in time or in samples. Time without a user stack has none. */
  part: number | undefined;
  whole: number;
  example: SampleRef | null;
  onExplain(sample: SampleRef | null): void;
}

function Ending({ ending, part, whole, example, onExplain }: EndingProps): VNode {
  return (
    <section class="card" aria-label={ending.end}>
      <div class="card-title">
        <h3>{ending.end}</h3>
        <span class="cost">
          <data value={ending.samples}>{formatCount(ending.samples)}</data>
          {part !== undefined && <Share part={part} whole={whole} />}
        </span>
      </div>
      <p>
        <Prose text={ending.meaning} />
      </p>
      {ending.remedy && (
        <p class="advice">
          <Prose text={ending.remedy} />
        </p>
      )}
      {ending.places.map((place) => {
        const isOpen = place.example.thread === example?.thread && place.example.time === example.time;
        return (
          <div key={place.label}>
            <div class="place">
              <span class="clipped" title={place.label}>
                <span class="muted">Ends in</span> {place.label}
              </span>
              <span class="muted">{plural(place.samples, "sample")}</span>
              <button aria-expanded={isOpen} onClick={() => onExplain(isOpen ? null : place.example)}>
                {isOpen ? "Hide the steps" : "Explain a sample"}
              </button>
            </div>
            {isOpen && <Steps sample={place.example} />}
          </div>
        );
      })}
    </section>
  );
}

function Steps({ sample }: { sample: SampleRef }): VNode | null {
  const explanation = useAnswer("explain", sample).answer;
  const list = useRef<HTMLDivElement>(null);
  // The last step is the one that tells why it stopped.
  useLayoutEffect(() => list.current?.scrollTo({ top: list.current.scrollHeight }), [explanation]);
  if (!explanation) return null;
  const hasRules = explanation.whyNoRules === null;
  return (
    <>
      {!hasRules && <p class="muted">{explanation.whyNoRules}</p>}
      <div
        ref={list}
        class="steps"
        tabIndex={0}
        role="region"
        aria-label={`The sample at ${formatMoment(sample.time, 1e6)}`}
      >
        <table aria-label="Unwinding steps">
          <thead>
            <tr>
              <th class="numeric">Step</th>
              <th>Frame</th>
              <th>Found by</th>
              {hasRules && <th>Rule for its caller</th>}
              {hasRules && <th>Slot read</th>}
            </tr>
          </thead>
          <tbody>
            {explanation.steps.map((step, index) => (
              <tr key={index}>
                <td class="numeric muted">{index}</td>
                <th scope="row" class="path">
                  <div>{step.function}</div>
                  <div class="muted small">
                    {step.module} {step.address}
                  </div>
                </th>
                <td>{step.foundBy}</td>
                {hasRules && <td class="mono">{step.rule}</td>}
                {hasRules && <td class="mono">{step.slot}</td>}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p class="verdict">
        <strong>Stopped: {explanation.end}.</strong> <Prose text={explanation.reason} />
      </p>
    </>
  );
}
