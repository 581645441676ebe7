// What can be done with a function, from its context menu or by key. The keys are Firefox Profiler's.

import { ask } from "../state/answers";
import { notifyOf } from "../state/notices";
import { addTransform, navigate, view } from "../state/view";
import type { FunctionInfo, FunctionRef, OwnRule, Transform } from "../worker/protocol";
import { showMenu, type MenuItem, type Point } from "./overlays";

export const TRANSFORMS: Record<Transform["kind"], { shortcut: string; label: string; crumb: string }> = {
  focus: { shortcut: "f", label: "Focus on the function", crumb: "Focus" },
  merge: { shortcut: "m", label: "Merge into its callers", crumb: "Merge" },
  drop: { shortcut: "d", label: "Drop its samples", crumb: "Drop" },
  collapse: { shortcut: "c", label: "Collapse what it calls", crumb: "Collapse" },
  library: { shortcut: "C", label: "Collapse its library", crumb: "Collapse library" },
  recursion: { shortcut: "r", label: "Collapse its recursion", crumb: "Collapse recursion" },
};

export function functionActions(target: FunctionRef): MenuItem[] {
  const transforms = Object.entries(TRANSFORMS).map(([kind, { shortcut, label }]) => ({
    label,
    shortcut,
    run: () => addTransform(kind as Transform["kind"], target),
  }));
  const pane = (name: "source" | "assembly") => ({
    label: `${view[name].value ? "Hide" : "Show"} ${name}`,
    run: () => navigate({ [name]: !view[name].value }),
  });
  return [
    ...transforms,
    { ...pane("source"), shortcut: "s", startsGroup: true },
    { ...pane("assembly"), shortcut: "a" },
    { label: "Copy the full name", shortcut: "y", startsGroup: true, run: () => copyText(target.name) },
  ];
}

export function showFunctionMenu(info: FunctionInfo, at: Point): void {
  const label = `Count as ${info.own ? "someone else's" : "my"} code…`;
  const owner = { label, shortcut: "w", startsGroup: true, run: () => void showOwnershipMenu(info, at) };
  showMenu(at, info.short, [...functionActions(info), ...(info.module ? [owner] : [])]);
}

async function showOwnershipMenu({ name, module, own }: FunctionInfo, at: Point): Promise<void> {
  const items = (await ask("owners", { name, module }))?.map((rule, index) => ({
    label: describeRule(rule),
    shortcut: String(index + 1),
    run: () => navigate({ ownership: [...view.ownership.value, rule] }),
  }));
  if (items) showMenu(at, `Count as ${own ? "someone else's" : "my"} code`, items);
}

export function describeRule({ scope, name }: OwnRule): string {
  const end = name.split("/").slice(-2).join("/");
  return scope === "path" ? `${end === name ? "" : "…/"}${end}` : `${scope} ${name}`;
}

function copyText(text: string): void {
  // There is no clipboard on a page that is served without TLS.
  Promise.resolve()
    .then(() => navigator.clipboard.writeText(text))
    .catch(() =>
      notifyOf("The browser does not allow copying here. Select the name in the side panel instead."),
    );
}
