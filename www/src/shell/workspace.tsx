// The layout of the page while a profile is open.

import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Drawer } from "../code/drawer";
import type { Tab } from "../state/fragment";
import { showsFunctions } from "../state/selection";
import type { Session } from "../state/session";
import { allThreads } from "../state/threads";
import { view } from "../state/view";
import { baseName } from "../text/format";
import { Timeline } from "../timeline/timeline";
import { Splitter } from "../ui/splitter";
import { Binaries } from "../views/binaries";
import { CallTree } from "../views/call-tree";
import { Chain } from "../views/chain";
import { Compare } from "../views/compare";
import { FlameGraph } from "../views/flame-graph";
import { FunctionTable } from "../views/function-table";
import { Spans } from "../views/spans";
import { StackChart } from "../views/stack-chart";
import { StackHealth } from "../views/stack-health";
import { Summary } from "../views/summary";
import { ThreadStacks } from "../views/thread-stacks";
import { Waits } from "../views/waits";
import { Concerns } from "./concerns";
import { focusView } from "./focus";
import { Header } from "./header";
import { KeysDialog, openDialog } from "./keys";
import { SaveDialog } from "./save-dialog";
import { SearchBox } from "./search-box";
import { Sidebar } from "./sidebar";
import { Tabs } from "./tabs";
import { Toolbar } from "./toolbar";

const VIEWS: Record<Tab, (session: Session) => VNode | null> = {
  flame: FlameGraph,
  chart: StackChart,
  tree: CallTree,
  functions: FunctionTable,
  compare: Compare,
  binaries: Binaries,
  health: StackHealth,
  summary: Summary,
  stacks: ThreadStacks,
  waits: Waits,
  spans: Spans,
};

export function Workspace(session: Session): VNode {
  const tab = view.tab.value;
  const View = VIEWS[tab];
  const { path } = session.recording;
  const isOneMoment = session.overview.snapshots.length > 0 && session.overview.duration === 0;
  const { hasTimes } = session.overview;
  const hasTimeline = !isOneMoment && (hasTimes || allThreads.value.length > 1);
  useEffect(() => {
    document.title = `${baseName(path)} – Unspool`;
    focusView();
    return () => void (document.title = "Unspool");
  }, [path]);
  return (
    <>
      <Header {...session} />
      <main class="workspace">
        <Concerns />
        {hasTimeline && <Timeline hasTimes={hasTimes} />}
        {hasTimeline && <Splitter label="Resize the timeline" pane="above" />}
        <div class="bar tab-bar">
          <Tabs />
          <SearchBox />
        </div>
        <div class="columns">
          <div class="main-column">
            {(showsFunctions.value || ["health", "waits", "spans"].includes(tab)) && <Toolbar />}
            <Chain />
            <div class="view" role="tabpanel" tabIndex={-1} aria-labelledby={`tab-${tab}`}>
              <View {...session} />
            </div>
            {showsFunctions.value && <Drawer />}
          </div>
          {showsFunctions.value && <Sidebar />}
        </div>
      </main>
      {openDialog.value === "keys" && <KeysDialog />}
      {openDialog.value === "save" && <SaveDialog {...session} />}
    </>
  );
}
