// Each module, what is known about it, and which file supplied that.

import type { VNode } from "preact";
import type { Session } from "../state/session";
import { formatCount } from "../text/format";
import { Icon } from "../ui/controls";
import { PickButton } from "../ui/pick-button";
import { Share } from "../ui/values";
import type { ModuleSummary } from "../worker/protocol";

export function Binaries({ overview, usage }: Session): VNode {
  const { isFinal } = usage.recording;
  return (
    <div class="document wide" tabIndex={0} role="region" aria-label="Binaries of the recording">
      <div class="lead">
        <p>
          {isFinal
            ? "This profile is final, like any shared file: its stacks, names and lines stay as they are. A binary of the recorded build adds only its assembly."
            : "Drop binaries, debug files or whole folders anywhere on this page. They are matched by build id, and add inline frames, source lines and assembly."}
        </p>
        <PickButton>Add files…</PickButton>
        <PickButton picks="folder">Add a folder…</PickButton>
      </div>
      <table aria-label="Binaries">
        <thead>
          <tr>
            <th>Module</th>
            <th class="numeric">In samples, whole run</th>
            <th class="centered">Unwinding</th>
            <th class="centered">Names</th>
            <th class="centered">Lines</th>
            <th class="centered">Code</th>
            <th>Build id</th>
            <th>Files</th>
          </tr>
        </thead>
        <tbody>
          {overview.modules.map((module, index) => (
            <tr key={index}>
              <th scope="row">
                <div>{module.name}</div>
                {module.path !== module.name && <div class="muted small path">{module.path}</div>}
              </th>
              <td class="numeric">
                <span class="cost">
                  <data value={module.samples}>{formatCount(module.samples)}</data>
                  <Share part={module.samples} whole={overview.samples} />
                </span>
              </td>
              <Known is={module.hasUnwindInfo} isNeeded={module.needsBinary} />
              <Known is={module.hasNames} isNeeded={module.needsBinary} />
              <Known is={module.hasLines} />
              <Known is={module.hasCode} />
              <td>{module.buildId && <code class="build-id">{module.buildId}</code>}</td>
              <td class="path">
                <Files module={module} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Known({ is, isNeeded }: { is: boolean; isNeeded?: boolean }): VNode {
  return (
    <td class="centered">
      {is ? (
        <span class="good" role="img" aria-label="known">
          <Icon name="check" />
        </span>
      ) : (
        <span class={isNeeded ? "bad" : "muted"}>missing</span>
      )}
    </td>
  );
}

function Files({ module }: { module: ModuleSummary }): VNode {
  const files = [...new Set([module.binary, module.debugFile])].filter((path) => path !== null);
  return (
    <>
      {files.map((path) => (
        <div key={path}>{path}</div>
      ))}
      {module.wrongBuilds.map((path) => (
        <div key={path} class="bad">
          {path}: wrong build, not used
        </div>
      ))}
      {files.length === 0 && module.hasNames && <div class="muted">In the recording</div>}
    </>
  );
}
