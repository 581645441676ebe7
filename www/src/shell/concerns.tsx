// Lines that say what is wrong with the profile.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import type { Tab } from "../state/fragment";
import { navigate, view } from "../state/view";
import { warnings } from "../state/warnings";
import { Banner, CloseButton } from "../ui/controls";
import type { Warning, WarningKind } from "../worker/protocol";

interface Concern {
  level?: "info";
  text: string;
  tab?: Tab;
  action?: string;
  /** The measure in which its tab shows it. */
  measure?: string | null;
  /** The view of one moment has its own word on this. */
  isOfSamples?: boolean;
}

export function Concerns(): VNode {
  const [dismissed, setDismissed] = useState<string[]>([]);
  const advice = useAnswer("advice", {}).answer;
  return (
    <>
      {(advice ? concerns(warnings.value, advice) : [])
        .filter(({ text }) => !dismissed.includes(text))
        .filter(({ isOfSamples }) => !isOfSamples || view.tab.value !== "stacks")
        .map(({ level, text, tab, action, measure }) => (
          <Banner key={text} level={level ?? "warning"} text={text}>
            {tab && view.tab.value !== tab && (
              <button class="link" onClick={() => navigate(measure ? { tab, measure } : { tab })}>
                {action}
              </button>
            )}
            <CloseButton label="Dismiss" onClick={() => setDismissed([...dismissed, text])} />
          </Banner>
        ))}
    </>
  );
}

const WHY = { tab: "health", action: "See why" } as const;
const BINARIES = { tab: "binaries", action: "See binaries" } as const;

/** At most one line each about stacks and binaries, line tables, the user's code, and all the rest. */
function concerns(all: Warning[], [advice]: string[]): Concern[] {
  const ofKinds = (...kinds: WarningKind[]) => all.filter(({ kind }) => kinds.includes(kind));
  const aboutStacks = ofKinds("cutStacks", "missingBinaries");
  const found: Concern[] = [];
  const [crash] = ofKinds("crashed");
  if (crash) found.push({ text: crash.text, tab: "stacks", action: "See where" });
  const cause = aboutStacks.at(-1);
  if (cause) {
    const scope = aboutStacks[0]?.kind === "cutStacks" ? "In the whole file: " : "";
    const text = scope + aboutStacks.map((warning) => warning.text).join(" ");
    found.push({ ...(cause.kind === "cutStacks" ? WHY : BINARIES), text, measure: cause.measure });
  }
  if (advice && cause?.kind !== "missingBinaries") found.push({ ...BINARIES, level: "info", text: advice });
  const [doubt] = ofKinds("ownCode");
  if (doubt) found.push({ level: "info", text: doubt.text });
  for (const concern of found) concern.isOfSamples = true;
  const [first, ...more] = crash ? ofKinds("input", "missing") : ofKinds("input", "failed", "missing");
  if (first) {
    const action = more.length > 0 ? `And ${more.length} more` : "See summary";
    found.push({ text: first.text, tab: "summary", action, isOfSamples: first.kind !== "input" });
  }
  return found;
}
