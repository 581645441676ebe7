// Saving: the two shareable forms, and the formats of other tools.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pageWith } from "../files/embedded";
import { ask, useAnswer } from "../state/answers";
import { fromFragment } from "../state/fragment";
import { notify } from "../state/notices";
import { namedFunctions, savedView } from "../state/saved-view";
import type { Session } from "../state/session";
import { EVERYTHING, fragment, query, view } from "../state/view";
import { baseName } from "../text/format";
import { Checkbox } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import type { SaveRequest } from "../worker/protocol";
import { openDialog } from "./keys";

interface Form {
  format: SaveRequest["format"] | "html";
  title: string;
  suffix: string;
  purpose: string;
}

const SHARED: Form[] = [
  {
    format: "html",
    title: "HTML page",
    suffix: ".html",
    purpose: "Opens with a double click, at this view",
  },
  {
    format: "spool",
    title: "Shared .spool",
    suffix: ".shared.spool",
    purpose: "The profile alone, which needs no binaries",
  },
];

const EXPORTS: Form[] = [
  { format: "svg", title: "SVG", suffix: ".svg", purpose: "An interactive flame graph" },
  { format: "folded", title: "Folded stacks", suffix: ".folded", purpose: "For flamegraph.pl and inferno" },
  { format: "pprof", title: "pprof", suffix: ".pb.gz", purpose: "For pprof, Pyroscope and Parca" },
  {
    format: "firefox",
    title: "Firefox Profiler",
    suffix: ".firefox.json",
    purpose: "Its own processed format",
  },
  { format: "speedscope", title: "speedscope", suffix: ".speedscope.json", purpose: "Its own format" },
  { format: "samples", title: "Samples", suffix: ".jsonl", purpose: "A line of JSON for each" },
];

/** Long enough for any browser to have started the download. */
const DOWNLOAD_LINGERS_MS = 60_000;

// The choices last while the page is open, so that a second file is not sent less carefully than the first.
const keepsShown = signal(true);
const redacts = signal(false);
const addsSources = signal(false);

export function SaveDialog({ recording, baseline }: Session): VNode {
  const [isSaving, setSaving] = useState(false);
  const [filtered, redact, sources] = [keepsShown.value, redacts.value, addsSources.value];
  const { measure, threads, range, spans, transforms, ownCode, inline, interpreter } = query.value;
  const hasFilters =
    threads.length > 0 || range !== null || spans !== null || transforms.length > 0 || ownCode || !inline;
  const compare = baseline !== null && view.tab.value === "compare";
  const shown = fromFragment(fragment());
  const request: SaveRequest = {
    format: "spool",
    query: filtered ? query.value : { ...EVERYTHING, measure, interpreter },
    spans: spans?.names ?? [],
    sources,
    redact,
    compare,
    functions: namedFunctions(shown),
  };
  const preview = useAnswer("savePlan", request).answer;
  const losesTransform = !filtered && preview?.functions.slice(0, transforms.length).includes(null);
  const stem = (path: string, redacted: string) =>
    redact ? redacted : baseName(path).replace(/(\.shared)?\.[^.]*$/, "");

  const shared = async (format: Form["format"]) => {
    // A source may have changed, or its server have ended, since the dialog opened.
    const plan = await ask("savePlan", request);
    const profile = await ask("save", { ...request, compare: compare && format === "html" });
    if (!plan || !profile) return undefined;
    for (const omission of plan.omissions) notify("info", omission);
    if (format !== "html") return profile;
    const before = compare ? await ask("saveBaseline", request) : null;
    if (before === undefined) return undefined;
    return pageWith(
      { name: `${stem(recording.path, "profile")}.spool`, bytes: profile },
      before && baseline && { name: `${stem(baseline.path, "baseline")}.spool`, bytes: before },
      savedView(shown, plan, { filtered, redact, compare }),
    );
  };
  const save = async ({ format, suffix }: Form) => {
    setSaving(true);
    const isShared = format === "html" || format === "spool";
    const content = await (isShared ? shared(format) : ask("save", { ...request, format }));
    openDialog.value = null;
    if (content) download(stem(recording.path, "profile") + suffix, content);
  };
  const buttons = (forms: Form[]) => (
    <div class="save-forms">
      {forms.map((form) => (
        <button key={form.format} disabled={isSaving} onClick={() => void save(form)}>
          <strong>{form.title}</strong>
          <span class="muted">{form.purpose}</span>
        </button>
      ))}
    </div>
  );
  const leftOut = [
    ...(preview?.omissions ?? []),
    losesTransform && "A transform names a function that the file will not have, and is left out.",
    baseline &&
      (compare
        ? "Only the HTML page holds the baseline and the comparison."
        : "The baseline is left out. To keep it, save the HTML page from Compare."),
    redact && view.search.value !== "" && "The search is left out, since it can hold any text.",
    measure !== null && "The shared files hold every measure, and only the HTML page opens at this one.",
    view.inverted.value && "Only the HTML page opens inverted. The others hold stacks from the root.",
  ].filter((sentence) => typeof sentence === "string");
  return (
    <Dialog title="Save" onClose={() => (openDialog.value = null)}>
      {hasFilters && (
        <Checkbox checked={filtered} onChange={(checked) => (keepsShown.value = checked)}>
          Keep only what is shown, with its threads, time range, spans and transforms
        </Checkbox>
      )}
      <Checkbox checked={redact} onChange={(checked) => (redacts.value = checked)}>
        Remove arguments, folders and all other text but the names of functions, programs and files
      </Checkbox>
      <h3>Share</h3>
      <Checkbox checked={sources} onChange={(checked) => (addsSources.value = checked)}>
        Include the source and machine code of the sampled functions
      </Checkbox>
      {buttons(SHARED)}
      <p class="muted">
        The file reveals the names of functions,{" "}
        {redact ? "programs and files" : "threads and folders, the command line and the host"}
        {sources && ", and your source code"}. It holds no stack memory.
      </p>
      <h3>Export</h3>
      {buttons(EXPORTS)}
      <ul class="left-out" aria-label="Left out" aria-live="polite">
        {leftOut.map((sentence) => (
          <li key={sentence}>{sentence}</li>
        ))}
      </ul>
    </Dialog>
  );
}

function download(name: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LINGERS_MS);
}
