// What the chosen spans do that the others of their name do not.

import type { VNode } from "preact";
import { useAnswer } from "../state/answers";
import { session } from "../state/session";
import { navigate, query } from "../state/view";
import { formatCount, formatLength } from "../text/format";
import { Prose } from "../ui/controls";
import { FunctionName } from "../ui/values";
import type { FunctionRef, SpanGroup } from "../worker/protocol";

const STATES: [keyof SpanGroup, string][] = [
  ["length", "In all"],
  ["running", "On a CPU"],
  ["blocked", "Blocked"],
  ["preempted", "Waiting for a CPU"],
];

export function SlowSpans(): VNode | null {
  const found = useAnswer("slowSpans", query.value.spans && query.value).answer;
  if (!found) return null;
  const { slow, rest, paths, notes } = found;
  const times = (...lengths: (number | null)[]) =>
    lengths.map((ns, index) => (
      <td key={index} class="numeric">
        {formatLength(ns ?? 0)}
      </td>
    ));
  return (
    <section class="card" aria-label="Chosen against the rest">
      <div class="card-title">
        <h2>
          What these {formatCount(slow.count)} do that the other {formatCount(rest.count)} do not
        </h2>
      </div>
      <table class="slow-paths">
        <thead>
          <tr>
            <th>Path</th>
            <th class="numeric">Mean of these</th>
            <th class="numeric">Mean of the others</th>
            <th>Called by</th>
            <th>Mostly in</th>
          </tr>
        </thead>
        <tbody>
          {paths.map((path) => (
            <tr key={`${path.function.name} ${path.function.module}`}>
              <td>
                <button class="link" onClick={() => show(path.function)}>
                  <FunctionName info={path.function} />
                </button>
              </td>
              {times(path.slow, path.rest)}
              <td>{path.caller && <FunctionName info={path.caller} />}</td>
              <td>{path.mostlyIn && <FunctionName info={path.mostlyIn} />}</td>
            </tr>
          ))}
          {STATES.filter(([state]) => slow[state] !== null).map(([state, title]) => (
            <tr key={state} class="muted">
              <td>{title}</td>
              {times(slow[state], rest[state])}
              <td colSpan={2} />
            </tr>
          ))}
        </tbody>
      </table>
      {notes.map((text) => (
        <p key={text} class="advice">
          <Prose text={text} />
        </p>
      ))}
    </section>
  );
}

function show({ name, module }: FunctionRef): void {
  const hasWallTime = session.value?.overview.measures.some(({ key }) => key === "wall");
  navigate({ tab: "flame", ...(hasWallTime && { measure: "wall" }), function: { name, module }, node: null });
}
