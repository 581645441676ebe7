// Starts the page, and opens whatever was put inside it.

import { effect } from "@preact/signals";
import { render } from "preact";
import { embeddedData } from "./files/embedded";
import { App } from "./shell/app";
import { acceptDrops } from "./shell/drop";
import { keepFocusWithin } from "./shell/focus";
import { onPageKey } from "./shell/keys";
import { pending } from "./state/answers";
import { addFiles, progress } from "./state/session";
import { followUrl } from "./state/view";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/timeline.css";
import "./styles/graph.css";
import "./styles/tables.css";
import "./styles/documents.css";
import "./styles/occasions.css";
import "./styles/stacks.css";
import "./styles/narrow.css";

const root = document.getElementById("app")!;
const { files, state } = embeddedData();

followUrl(state);
acceptDrops();
keepFocusWithin(root);
addEventListener("keydown", onPageKey);
if (files.length > 0) addFiles(files);
effect(() => root.setAttribute("aria-busy", String(pending.value > 0 || progress.value !== null)));
render(<App />, root);
