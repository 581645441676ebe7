// The row of tabs.

import type { VNode } from "preact";
import { keyOfTab, type Tab } from "../state/fragment";
import { session, shownTabs } from "../state/session";
import { navigate, view } from "../state/view";
import { handleKey } from "../ui/input";
import { focusView } from "./focus";

const TITLES: Record<Tab, string> = {
  flame: "Flame graph",
  chart: "Stack chart",
  tree: "Call tree",
  functions: "Functions",
  compare: "Compare",
  binaries: "Binaries",
  health: "Stack health",
  summary: "Summary",
  stacks: "Threads",
  waits: "Waits",
  spans: "Spans",
};

export function Tabs(): VNode {
  const [current, tabs] = [view.tab.value, shownTabs.value];
  const hasCrash = session.value?.overview.snapshots.includes(true);
  const titles = hasCrash ? { ...TITLES, stacks: "Crash" } : TITLES;
  const step = (by: number) => {
    const tab = tabs.at((tabs.indexOf(current) + by) % tabs.length)!;
    navigate({ tab });
    document.getElementById(`tab-${tab}`)?.focus();
  };
  return (
    <div
      class="tabs"
      role="tablist"
      aria-label="Views"
      onKeyDown={(event) => handleKey(event, { ArrowLeft: () => step(-1), ArrowRight: () => step(1) })}
    >
      {tabs.map((tab) => (
        <button
          key={tab}
          id={`tab-${tab}`}
          role="tab"
          title={`${titles[tab]} (${keyOfTab(tab)})`}
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => {
            navigate({ tab });
            focusView();
          }}
        >
          {titles[tab]}
        </button>
      ))}
    </div>
  );
}
