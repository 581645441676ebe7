// Copies files into the browser, which refuses to read one once it has changed on disk. The next build
// overwrites a binary, and the next run its recording.

import type { Engine } from "../worker/engine";
import type { PickedFile } from "./picked";

const LARGEST_COPY = 128 << 20;
const ALL_COPIES = 512 << 20;
/** Of a folder with more files or bytes than this, only what a profile uses is copied. */
const SMALL_FOLDER = { files: 500, bytes: 64 << 20 };

/** Those of some newly added files that are worth a copy before anything uses them. */
export function worthCopying(added: PickedFile[]): PickedFile[] {
  const inFolder = added.filter((file) => file.inFolder);
  const isSmall = inFolder.length <= SMALL_FOLDER.files && sizeOf(inFolder) <= SMALL_FOLDER.bytes;
  return isSmall ? added : added.filter((file) => !file.inFolder);
}

/** Copies the `wanted` files, first come first served, within what the copies among `held` have left. */
export async function keepCopies(wanted: PickedFile[], held: PickedFile[], engine?: Engine): Promise<void> {
  let room =
    ALL_COPIES - sizeOf(held.filter(({ content }) => content instanceof Blob && !(content instanceof File)));
  let copying = Promise.resolve();
  for (const file of new Set(wanted)) {
    const { content } = file;
    if (!(content instanceof File) || content.size > Math.min(room, LARGEST_COPY)) continue;
    room -= content.size;
    // One at a time, since each passes through memory whole.
    copying = copying.then(async () => {
      const copy = await copyOf(content).catch(() => null);
      if (!copy) return;
      file.content = copy;
      await engine?.useCopy(file, copy);
    });
  }
  return copying;
}

async function copyOf(file: File): Promise<Blob> {
  const copy = new Blob([await file.arrayBuffer()]);
  // A browser that had no room for it says so only when it is read.
  await copy.slice(0, 1).arrayBuffer();
  return copy;
}

function sizeOf(files: PickedFile[]): number {
  return files.reduce((sum, { content }) => sum + content.size, 0);
}
