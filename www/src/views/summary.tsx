// What was recorded, where, and how much of its CPU time the samples account for.

import type { VNode } from "preact";
import { navigate } from "../state/view";
import { warnings } from "../state/warnings";
import { formatCount, formatDuration, formatShare, formatWeight } from "../text/format";
import { Prose } from "../ui/controls";
import { Share } from "../ui/values";
import type { Overview, ProcessSummary, RunSummary } from "../worker/protocol";

/** A build can start tens of thousands, most of them without a sample. */
const MOST_PROCESSES = 200;

export function Summary({ overview }: { overview: Overview }): VNode {
  const { runs, processes, cpuNs: used, sampledNs: sampled } = overview;
  return (
    <div class="document" tabIndex={0} role="region" aria-label="Summary of the recording">
      <p class="muted">Of the whole recording, whatever the measure, range, threads and transforms.</p>
      <Facts
        look="tiles"
        facts={[
          ["Duration", formatDuration(overview.duration)],
          ["CPU time used", used && formatDuration(used)],
          [
            "CPU time sampled",
            sampled > 0 && formatDuration(sampled) + (used ? ` (${formatShare(sampled, used)})` : ""),
          ],
          ...overview.measures.flatMap(({ key, label, unit }, index): Fact[] => {
            const format = unit === "count" ? formatCount : formatDuration;
            return key === "cpu" ? [] : [[label, format(overview.totals[index] ?? 0)]];
          }),
          [
            overview.measures.some(({ key }) => key === "samples") ? "Stacks" : "Samples",
            formatCount(overview.samples),
          ],
          ["Lost samples", formatCount(overview.lost)],
        ]}
      />
      {warnings.value.map(({ text }) => (
        <p key={text} class="advice">
          <Prose text={text} />
        </p>
      ))}
      {runs.map((run, index) => (
        <Facts key={index} look="facts" facts={factsOf(run)} />
      ))}
      <table aria-label="Processes">
        <thead>
          <tr>
            <th>Process</th>
            <th class="numeric">Pid</th>
            <th class="numeric">Threads</th>
            <th class="numeric">CPU time used</th>
            <th class="numeric">Sampled, and share of all</th>
          </tr>
        </thead>
        <tbody>
          {processes.slice(0, MOST_PROCESSES).map((process, index) => (
            <ProcessRow key={index} process={process} all={sampled} />
          ))}
        </tbody>
      </table>
      {processes.length > MOST_PROCESSES && (
        <p class="muted">And {formatCount(processes.length - MOST_PROCESSES)} less busy ones.</p>
      )}
    </div>
  );
}

type Fact = [name: string, value: string | 0 | false | null];

function factsOf(run: RunSummary): Fact[] {
  return [
    ["Run", run.label],
    ["Command", run.command.map(quoted).join(" ")],
    ["Host", run.host],
    ["System", [run.kernelRelease && `Linux ${run.kernelRelease}`, run.arch].filter(Boolean).join(", ")],
    ["Started", run.startedUnixSeconds > 0 && new Date(1000 * run.startedUnixSeconds).toLocaleString()],
    ["Sampler", run.sampler],
    ["Event", [...run.events, ...(run.hasWaits ? ["waiting"] : [])].join(", ")],
    ["Rate", run.frequency > 0 && `${formatCount(run.frequency)} Hz`],
    [
      "Exit status",
      run.exitStatus !== null && `${run.exitStatus}${run.signal ? `, ended by ${run.signal}` : ""}`,
    ],
  ];
}

/** An argument as a shell would take it. */
function quoted(argument: string): string {
  return /^[\w@%+=:,./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`;
}

function Facts({ look, facts }: { look: "tiles" | "facts"; facts: Fact[] }): VNode {
  return (
    <dl class={look}>
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function ProcessRow({ process, all }: { process: ProcessSummary; all: number }): VNode {
  return (
    <tr>
      <th scope="row">
        <button
          class="link"
          onClick={() => navigate({ tab: "flame", threads: process.threads.map(({ key }) => key) })}
        >
          {process.name || "unnamed"}
        </button>{" "}
        <span class="muted">{process.run}</span>
      </th>
      <td class="numeric">{process.pid}</td>
      <td class="numeric">{formatCount(process.threads.length)}</td>
      <td class="numeric">{process.cpuNs !== null && formatWeight(process.cpuNs, "nanoseconds")}</td>
      <td class="numeric">
        <span class="cost">
          <data value={process.sampledNs}>{formatWeight(process.sampledNs, "nanoseconds")}</data>
          <Share part={process.sampledNs} whole={all} />
        </span>
      </td>
    </tr>
  );
}
