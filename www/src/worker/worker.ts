// The worker: runs the page's jobs on one WASM session.

import init, { Session } from "unspool-web";
import packedWasm from "virtual:packed-wasm";
import { fromBase64 } from "./base64";
import type { Job, Report } from "./messages";
import type { Progress } from "./protocol";

const PROGRESS_INTERVAL_MS = 50;

const session = start();
let page: MessagePort | undefined;
let lastProgress = 0;

// The only message that comes this way brings the port for all the others.
addEventListener("message", ({ ports }) => {
  page = ports[0];
  page?.addEventListener("message", ({ data: job }: MessageEvent<Job>) => void answer(job));
  page?.start();
});

async function answer(job: Job): Promise<void> {
  try {
    const wasm = await session;
    wasm.takeFailures();
    const result = run(wasm, job);
    // Adding reports on each file by itself.
    const unreadable = job.kind === "add" ? [] : wasm.takeFailures();
    if (unreadable.length > 0) report({ unreadable });
    report({ result }, buffersOf(result));
  } catch (error) {
    report({ failure: explain(error) });
  }
}

async function start(): Promise<InstanceType<typeof Session>> {
  const wasm = new Blob([fromBase64(packedWasm)]).stream().pipeThrough(new DecompressionStream("gzip"));
  await init({ module_or_path: await new Response(wasm).arrayBuffer() });
  return new Session();
}

function run(wasm: InstanceType<typeof Session>, job: Job): unknown {
  switch (job.kind) {
    case "add":
      return job.files.map(({ path, content, isSource }, index) => {
        reportProgress({ step: "Looking at the files", done: index / job.files.length });
        return content instanceof Blob
          ? wasm.addFile(path, content, isSource)
          : wasm.addUrl(path, content.url, content.size, isSource, content.newer);
      });
    case "copy":
      return wasm.useCopy(job.file, job.copy);
    case "date":
      return wasm.date(Uint32Array.from(job.recordings));
    case "open":
      return wasm.open(job.recording, job.baseline, reportProgress);
    case "findNames":
      return wasm.findNames(reportProgress);
    case "useNames":
      return wasm.useNames();
    case "keepOldNames":
      return wasm.keepOldNames();
    case "ask":
      return wasm.ask(job.name, job.request);
  }
}

function explain(error: unknown): string {
  // Panics arrive with their message, so a bare trap is a failed allocation.
  if (error instanceof WebAssembly.RuntimeError) {
    return "This needs more memory than the browser gives. Make a smaller file of it with `recorder share`, and drop that.";
  }
  return error instanceof Error ? error.message : String(error);
}

function reportProgress(progress: Progress): void {
  if (performance.now() - lastProgress < PROGRESS_INTERVAL_MS) return;
  lastProgress = performance.now();
  report({ progress });
}

function report(message: Report, transfer: ArrayBufferLike[] = []): void {
  page?.postMessage(message, transfer);
}

/** The typed arrays in a result, which move to the page without a copy. */
function buffersOf(result: unknown): ArrayBufferLike[] {
  const parts: unknown[] = ArrayBuffer.isView(result) ? [result] : Object.values(result ?? {});
  return parts.filter((part) => ArrayBuffer.isView(part)).map((part) => part.buffer);
}
