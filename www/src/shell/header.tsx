// The top line: which recording this is, what is measured, and opening and saving.

import type { VNode } from "preact";
import { labelBeside } from "../files/labels";
import { closeSession, measure, type Session } from "../state/session";
import { navigate } from "../state/view";
import { formatDuration } from "../text/format";
import { Choice, CloseButton, Logo } from "../ui/controls";
import { PickButton } from "../ui/pick-button";
import { openDialog } from "./keys";

export function Header({ recording, baseline, overview }: Session): VNode {
  const { runs, measures, duration } = overview;
  const command = runs.length > 1 ? `${runs.length} runs` : runs[0]?.command.join(" ");
  return (
    <header class="bar header">
      <Logo />
      <h1 class="clipped" title={recording.path}>
        {labelBeside(recording, baseline)}
      </h1>
      <CloseButton label="Close the recording" onClick={closeSession} />
      <span class="muted clipped command" title={command}>
        {[duration > 0 && formatDuration(duration), command].filter(Boolean).join(" · ")}
      </span>
      {measures.length > 1 ? (
        <Choice
          label="Measure"
          options={measures.map(({ key, label }) => [key, label])}
          value={measure.value.key}
          onChange={(key) => navigate({ measure: key })}
        />
      ) : (
        <span class="tag">{measure.value.label}</span>
      )}
      <PickButton look="quiet">Add files…</PickButton>
      <button class="quiet" onClick={() => (openDialog.value = "save")}>
        Save…
      </button>
      <button class="quiet" title="List the keys (?)" onClick={() => (openDialog.value = "keys")}>
        Keys
      </button>
    </header>
  );
}
