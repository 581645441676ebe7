// The page's handle on one worker. Stopping it is how long work is cancelled and memory returned.

import type { InputFile, Job, Report } from "./messages";
import type { AddedFile, Answer, FileId, Overview, Progress, Questions, Request } from "./protocol";
// oxlint-disable-next-line import/default -- Vite wraps the worker in a constructor.
import AnalysisWorker from "./worker?worker&inline";

/** The reason of every job that was waiting when its engine was stopped. */
export class Stopped extends Error {}

export class Engine {
  onProgress: (progress: Progress) => void = () => {};
  private onStop: (reason: Error) => void = () => {};
  private worker: Worker | null = new AnalysisWorker();
  private readonly waiting: { resolve(result: unknown): void; reject(error: Error): void }[] = [];

  constructor() {
    this.worker?.addEventListener("message", ({ data }: MessageEvent<Report>) => {
      if ("progress" in data) this.onProgress(data.progress);
      else if ("result" in data) this.waiting.shift()?.resolve(data.result);
      else this.waiting.shift()?.reject(new Error(data.failure));
    });
    this.worker?.addEventListener("error", () => this.stop(new Error("The browser stopped the analysis.")));
  }

  add(files: InputFile[]): Promise<AddedFile[]> {
    return this.post({ kind: "add", files });
  }

  open(recording: FileId, baseline: FileId | undefined): Promise<Overview> {
    return this.post({ kind: "open", recording, baseline });
  }

  ask<Name extends keyof Questions>(name: Name, request: Request<Name>): Promise<Answer<Name>> {
    return this.post({ kind: "ask", name, request: JSON.stringify(request) });
  }

  /** Waits for something else, but no longer than until the engine is stopped. */
  unlessStopped<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.onStop = reject;
      work.then(resolve, reject);
    });
  }

  stop(reason: Error = new Stopped()): void {
    this.worker?.terminate();
    this.worker = null;
    this.onStop(reason);
    for (const job of this.waiting.splice(0)) job.reject(reason);
  }

  private post<Result>(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (!this.worker) throw new Stopped();
      this.waiting.push({ resolve, reject });
      this.worker.postMessage(job, []);
    });
  }
}
