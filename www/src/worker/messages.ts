// What the page and its worker post to each other.

import type { FileId, Progress, Questions } from "./protocol";

/** A file that the user handed over, or one that `recorder view` serves. */
export interface InputFile {
  path: string;
  content: Blob | { url: string; size: number; newer: boolean };
  isSource: boolean;
}

export type Job =
  | { kind: "add"; files: InputFile[] }
  | { kind: "copy"; file: FileId; copy: Blob }
  | { kind: "date"; recordings: FileId[] }
  | { kind: "open"; recording: FileId; baseline: FileId | undefined }
  | { kind: "findNames" }
  | { kind: "useNames" }
  | { kind: "keepOldNames" }
  | { kind: "ask"; name: keyof Questions; request: string };

/** Jobs end in the order that they were posted, each with a `result` or a `failure`. */
export type Report =
  { progress: Progress } | { unreadable: string[] } | { result: unknown } | { failure: string };
