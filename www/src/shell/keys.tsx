// The keys that work everywhere, and the list of all keys.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { keyOfTab, type Tab } from "../state/fragment";
import { clearSelection, ifShown, showsFunctions } from "../state/selection";
import { session, shownTabs } from "../state/session";
import { adjust, navigate, view } from "../state/view";
import { functionActions, TRANSFORMS } from "../ui/function-actions";
import { handleKey } from "../ui/input";
import { Dialog } from "../ui/overlays";
import { expandHotPath } from "../views/call-tree";
import type { FunctionRef } from "../worker/protocol";
import { focusView } from "./focus";
import { focusSearch } from "./search-box";

export const openDialog = signal<"keys" | "save" | null>(null);

export function onPageKey(event: KeyboardEvent): void {
  if (!session.value || openDialog.value) return;
  if ((event.ctrlKey || event.metaKey) && event.key === "f") {
    event.preventDefault();
    focusSearch();
  }
  if ((event.target as Element).matches("input[type=search], select")) return;

  const selected = view.function.value;
  const transforms = view.transforms.value;
  const toggle = (field: "inverted" | "ownCode" | "inline") => () =>
    navigate({ [field]: !view[field].value });
  const openTab = (tab: Tab) => () => {
    navigate({ tab });
    focusView();
  };
  handleKey(event, {
    ...Object.fromEntries(shownTabs.value.map((tab) => [keyOfTab(tab), openTab(tab)])),
    ...(selected && showsFunctions.value && keysOf(selected)),
    "/": focusSearch,
    "?": () => (openDialog.value = "keys"),
    "*": expandHotPath,
    i: toggle("inverted"),
    o: toggle("ownCode"),
    n: toggle("inline"),
    Backspace: () => navigate({ transforms: transforms.slice(0, -1) }),
    Escape: () => (view.search.value ? adjust({ search: "" }) : clearSelection()),
  });
}

/** A function that the filters have hidden is still selected, but must not be transformed unseen. */
function keysOf(selected: FunctionRef): Record<string, () => void> {
  const transforming = new Set(Object.values(TRANSFORMS).map(({ shortcut }) => shortcut));
  return Object.fromEntries(
    functionActions(selected).map(({ shortcut, run }) => [
      shortcut,
      transforming.has(shortcut ?? "") ? () => ifShown(selected, run) : run,
    ]),
  );
}

const KEY_GROUPS: Record<string, [keys: string, effect: string][]> = {
  Everywhere: [
    ["1 … 8", "Switch view; 9 is that of a crash or a hang"],
    ["b", "Waits: where threads were blocked"],
    ["p", "Spans, with their percentiles"],
    ["/ Ctrl+F", "Search; Enter goes to the next match"],
    ["i", "Invert"],
    ["o", "Only my code"],
    ["n", "Inline frames"],
    ["*", "Follow the hot path"],
    ["Esc", "Clear the search, then the selection"],
    ["?", "This list"],
  ],
  "Selected function": [
    ...Object.values(TRANSFORMS).map(({ shortcut, label }): [string, string] => [shortcut, label]),
    ["Backspace", "Remove the last of these"],
    ["s a", "Source, assembly"],
    ["y", "Copy the full name"],
  ],
  "Flame graph and stack chart": [
    ["↑ ↓", "Caller, callee"],
    ["← →", "Neighbours; with Shift, pan"],
    ["Enter", "Zoom to the selection"],
    ["+ − 0", "Zoom in, out, reset"],
  ],
  "Tables and timeline": [
    ["← →", "Collapse, expand; move an end of the range"],
    ["Enter", "Open the source; pick a thread"],
    ["Space", "Merge a thread with those picked"],
  ],
};

export function KeysDialog(): VNode {
  return (
    <Dialog title="Keys" onClose={() => (openDialog.value = null)}>
      <div class="key-groups">
        {Object.entries(KEY_GROUPS).map(([title, keys]) => (
          <section key={title}>
            <h3>{title}</h3>
            <dl>
              {keys.map(([names, effect]) => (
                <div key={effect}>
                  <dt>
                    {names.split(" ").map((name) => (name === "…" ? name : <kbd key={name}>{name}</kbd>))}
                  </dt>
                  <dd>{effect}</dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
      <p class="muted">The browser's Back button undoes a step, and the address holds the whole view.</p>
    </Dialog>
  );
}
