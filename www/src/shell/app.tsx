// The whole page: the welcome or the workspace, under whatever floats above them.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { droppedFiles } from "../files/picked";
import { addFiles, cancelLoading, progress, session } from "../state/session";
import { Menu, Tooltip } from "../ui/overlays";
import { Notices } from "./notices";
import { Welcome } from "./welcome";
import { Workspace } from "./workspace";

/** Entering and leaving are reported for every element that a drag crosses. */
const elementsUnderDrag = signal(0);

export function App(): VNode {
  const open = session.value;
  return (
    <>
      {open ? <Workspace {...open} /> : <Welcome />}
      <Loading />
      <Notices />
      <DropHint />
      <Menu />
      <Tooltip />
    </>
  );
}

export function acceptDrops(): void {
  onFileDrag("dragenter", () => elementsUnderDrag.value++);
  onFileDrag("dragleave", () => elementsUnderDrag.value--);
  onFileDrag("dragover", () => {});
  onFileDrag("drop", (transfer) => {
    elementsUnderDrag.value = 0;
    addFiles(droppedFiles(transfer));
  });
}

function onFileDrag(
  type: "dragenter" | "dragleave" | "dragover" | "drop",
  act: (transfer: DataTransfer) => void,
): void {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    act(event.dataTransfer);
  });
}

function DropHint(): VNode | null {
  if (elementsUnderDrag.value <= 0) return null;
  return (
    <div class="drop-hint">
      <p>{session.value ? "Drop binaries, sources, or a recording to compare with" : "Drop to open"}</p>
    </div>
  );
}

function Loading(): VNode | null {
  const current = progress.value;
  return (
    current && (
      <section class="loading" aria-label="Loading">
        <span class="clipped">{current.step}…</span>
        <progress aria-label="Progress" value={current.done} />
        <button onClick={cancelLoading}>Cancel</button>
      </section>
    )
  );
}
