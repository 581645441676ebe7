// The row of tabs.

import type { VNode } from "preact";
import { TABS, type Tab } from "../state/fragment";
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
};

export function Tabs(): VNode {
  const current = view.tab.value;
  const step = (by: number) => {
    const tab = TABS.at((TABS.indexOf(current) + by) % TABS.length)!;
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
      {TABS.map((tab, index) => (
        <button
          key={tab}
          id={`tab-${tab}`}
          role="tab"
          title={`${TITLES[tab]} (${index + 1})`}
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => {
            navigate({ tab });
            focusView();
          }}
        >
          {TITLES[tab]}
        </button>
      ))}
    </div>
  );
}
