// The empty page.

import type { VNode } from "preact";
import exampleUrl from "../../example/example.spool?inline";
import { inlineFile } from "../files/embedded";
import { addFiles, companions } from "../state/session";
import { plural } from "../text/format";
import { Logo } from "../ui/controls";
import { PickButton } from "../ui/pick-button";

export function Welcome(): VNode {
  const waiting = companions.value.length;
  return (
    <main class="welcome">
      <h1>
        <Logo /> Unspool
      </h1>
      <p class="tagline">See where a Linux program spends its time.</p>
      <div class="drop-zone">
        <p>
          Record with <code>recorder -- ./your-program</code>
          <br />
          then drop <code>recording.spool</code> anywhere on this page.
        </p>
        <div class="actions">
          <PickButton look="primary">Open files…</PickButton>
          <PickButton picks="folder">Open a folder…</PickButton>
          <button onClick={openExample}>Open an example</button>
        </div>
        <p class="muted" role="status">
          {waiting > 0
            ? `Holding ${plural(waiting, "file")}. Add the recording next.`
            : "Also takes perf.data, perf script, pprof, folded stacks, cores, minidumps, binaries, debug files and sources, in any order."}
        </p>
      </div>
      <p class="muted">Nothing is uploaded. Your files are read in this tab and stay on your machine.</p>
    </main>
  );
}

function openExample(): void {
  const base64 = exampleUrl.slice(exampleUrl.indexOf(",") + 1);
  addFiles([{ ...inlineFile("example.spool", base64), isExample: true }]);
}
