// Lines that say what is wrong with the profile.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import type { Tab } from "../state/fragment";
import { EVERYTHING, navigate, query, view } from "../state/view";
import { Banner, CloseButton } from "../ui/controls";
import type { Overview, Warning, WarningKind } from "../worker/protocol";

interface Concern {
  level?: "info";
  text: string;
  tab?: Tab;
  action?: string;
  /** The measure in which its tab shows it. */
  measure?: string | null;
}

export function Concerns({ overview }: { overview: Overview }): VNode {
  const [dismissed, setDismissed] = useState<string[]>([]);
  // Of the whole recording, so that the page does not jump while a range is dragged.
  const health = useAnswer("health", { query: EVERYTHING }).answer;
  const ofOwnCode =
    useAnswer("warnings", view.ownCode.value ? { ...query.value, range: null } : null).answer ?? [];
  const doubts = ofOwnCode.filter(({ kind }) => kind === "ownCode").slice(0, 1);
  return (
    <>
      {(health ? concerns(overview.warnings, health.advice) : [])
        .concat(doubts.map(({ text }) => ({ level: "info", text })))
        .filter(({ text }) => !dismissed.includes(text))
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

const DETAILS: Record<WarningKind, { tab: Tab; action: string }> = {
  input: { tab: "summary", action: "See summary" },
  failed: { tab: "summary", action: "See summary" },
  missing: { tab: "summary", action: "See summary" },
  ownCode: { tab: "summary", action: "See summary" },
  cutStacks: { tab: "health", action: "See why" },
  missingBinaries: { tab: "binaries", action: "See binaries" },
};

/** At most one line about stacks and binaries, one of advice, and one for all the rest. */
function concerns(warnings: Warning[], [advice]: string[]): Concern[] {
  const [aboutStacks, others] = [true, false].map((isAboutStacks) =>
    warnings.filter(({ kind }) => (DETAILS[kind].tab !== "summary") === isAboutStacks),
  ) as [Warning[], Warning[]];
  const found: Concern[] = [];
  const cause = aboutStacks.at(-1);
  if (cause) {
    const text = aboutStacks.map((warning) => warning.text).join(" ");
    found.push({ ...DETAILS[cause.kind], text, measure: cause.measure });
  }
  if (advice && cause?.kind !== "missingBinaries")
    found.push({ ...DETAILS.missingBinaries, level: "info", text: advice });
  const [first, ...more] = others;
  if (first) {
    const { tab, action } = DETAILS[first.kind];
    found.push({ text: first.text, tab, action: more.length > 0 ? `And ${more.length} more` : action });
  }
  return found;
}
