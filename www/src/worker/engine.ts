// The page's handle on one worker. Stopping it is how an opening is cancelled and memory returned.

import type { InputFile, Job, Report } from "./messages";
import type { AddedFile, Answer, Dated, Overview, Progress, Questions, Request } from "./protocol";
import { startWorker } from "./start";

/** The reason of every job that was waiting when its engine was stopped. */
export class Stopped extends Error {}

export class Engine {
  onProgress: (progress: Progress) => void = () => {};
  onUnreadable: (sentence: string) => void = () => {};
  /** By their ids. */
  readonly files: InputFile[] = [];
  private onStop: (reason: Error) => void = () => {};
  private port: MessagePort | null;
  private readonly started: Promise<() => void>;
  private readonly waiting: { resolve(result: unknown): void; reject(error: Error): void }[] = [];

  constructor() {
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    this.port.addEventListener("message", ({ data }: MessageEvent<Report>) => {
      if ("progress" in data) this.onProgress(data.progress);
      else if ("unreadable" in data) data.unreadable.forEach((sentence) => this.onUnreadable(sentence));
      else if ("result" in data) this.waiting.shift()?.resolve(data.result);
      else this.waiting.shift()?.reject(new Error(data.failure));
    });
    this.port.start();
    const fail = () => this.stop(new Error("The browser stopped the analysis."));
    this.started = startWorker(port2, fail);
    this.started.catch(fail);
  }

  add(files: InputFile[]): Promise<AddedFile[]> {
    for (const file of files) this.files.push(file);
    return this.post({ kind: "add", files });
  }

  useCopy(file: InputFile, copy: Blob): Promise<void> {
    return this.post({ kind: "copy", file: this.idOf(file), copy });
  }

  date(recordings: InputFile[]): Promise<Dated[]> {
    return this.post({ kind: "date", recordings: recordings.map((file) => this.idOf(file)) });
  }

  open(recording: InputFile, baseline: InputFile | null): Promise<Overview> {
    const baselineId = baseline ? this.idOf(baseline) : undefined;
    return this.post({ kind: "open", recording: this.idOf(recording), baseline: baselineId });
  }

  findNames(): Promise<boolean> {
    return this.post({ kind: "findNames" });
  }

  useNames(): Promise<Overview> {
    return this.post({ kind: "useNames" });
  }

  keepOldNames(): Promise<void> {
    return this.post({ kind: "keepOldNames" });
  }

  idOf(file: InputFile): number {
    return this.files.lastIndexOf(file);
  }

  ask<Name extends keyof Questions>(name: Name, request: Request<Name>): Promise<Answer<Name>> {
    return this.post({ kind: "ask", name, request: JSON.stringify(request) });
  }

  /** Waits for something else, but no longer than until the engine is stopped. */
  unlessStopped<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (!this.port) reject(new Stopped());
      this.onStop = reject;
      work.then(resolve, reject);
    });
  }

  stop(reason: Error = new Stopped()): void {
    this.started.then(
      (end) => end(),
      () => {},
    );
    this.port?.close();
    this.port = null;
    this.onStop(reason);
    for (const job of this.waiting.splice(0)) job.reject(reason);
  }

  private post<Result>(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (!this.port) throw new Stopped();
      this.waiting.push({ resolve, reject });
      this.port.postMessage(job, []);
    });
  }
}
