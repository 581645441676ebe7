// Files from the user: dropped, with their folders walked, or chosen in the browser's dialog.

import type { InputFile } from "../worker/messages";
import type { Dated, ProfileForm } from "../worker/protocol";

export interface PickedFile extends InputFile {
  /** It came inside a folder, so the user did not single it out. */
  inFolder: boolean;
  modified: number;
  /** Grows with each file that is handed over. */
  arrival: number;
  /** The rest is of recordings only. `recorded` is known once there are several. */
  form?: ProfileForm;
  /** It is one of the files of a long run. */
  isSlice?: boolean;
  recorded?: Dated["moment"];
  /** `recorder view` or a saved comparison has said so, and the recording follows it. */
  isBaseline?: boolean;
  /** The example gives way to the next recording instead of being compared with it. */
  isExample?: boolean;
}

interface ChromiumItem {
  getAsFileSystemHandle?(): Promise<FileSystemDirectoryHandle | null>;
}

/** In a folder these are not even opened, since a source tree can hold tens of thousands. */
const SOURCE_NAME = /\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|tcc|rs|go|s|zig|d|py|js|ts|java|md|toml|json)$/i;
const SKIPPED_FOLDERS = new Set([".git", "node_modules"]);

let arrivals = 0;

export function hasSourceName(path: string): boolean {
  return SOURCE_NAME.test(path);
}

/** Must be called during the drop event, after which the browser empties `transfer`. */
export async function droppedFiles(transfer: DataTransfer): Promise<PickedFile[]> {
  const found = [...transfer.items].map(async (item) => {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) {
      // On a page opened from disk, Chromium can read a folder only through its own newer interface.
      const handle =
        location.protocol === "file:" && (await (item as ChromiumItem).getAsFileSystemHandle?.());
      return handle ? walkHandle(handle, handle.name) : walk(entry);
    }
    const file = item.getAsFile();
    return file ? [picked(file, "")] : [];
  });
  return (await Promise.all(found)).flat();
}

/** The same for a drop on a file input, which is emptied for the next one. */
export async function filesDroppedOn(input: HTMLInputElement): Promise<PickedFile[]> {
  const entries = input.webkitEntries;
  const found = [...(input.files ?? [])].map(async (file, index) => {
    const entry = entries[index];
    return entry?.isDirectory ? walk(entry) : [picked(file, "")];
  });
  input.value = "";
  return (await Promise.all(found)).flat();
}

/** Empties the input, so that choosing the same file again is noticed. */
export function chosenFiles(input: HTMLInputElement): PickedFile[] {
  const files = [...(input.files ?? [])]
    .filter((file) => !file.webkitRelativePath.split("/").some((part) => SKIPPED_FOLDERS.has(part)))
    .map((file) => picked(file, file.webkitRelativePath));
  input.value = "";
  return files;
}

function picked(file: File, pathInFolder: string): PickedFile {
  const inFolder = pathInFolder !== "";
  return {
    path: pathInFolder || file.name,
    content: file,
    isSource: inFolder && hasSourceName(file.name),
    inFolder,
    modified: file.lastModified,
    arrival: arrivals++,
  };
}

/** Leaves out what cannot be read, such as a dangling link. */
async function walk(entry: FileSystemEntry): Promise<PickedFile[]> {
  if (entry.isFile) {
    return new Promise((resolve) =>
      (entry as FileSystemFileEntry).file(
        (file) => resolve([picked(file, entry.fullPath.slice(1))]),
        () => resolve([]),
      ),
    );
  }
  if (SKIPPED_FOLDERS.has(entry.name)) return [];
  const children = await remainingEntries((entry as FileSystemDirectoryEntry).createReader());
  return (await Promise.all(children.map(walk))).flat();
}

async function walkHandle(
  handle: FileSystemDirectoryHandle | FileSystemFileHandle,
  path: string,
): Promise<PickedFile[]> {
  if (handle.kind === "file")
    return handle.getFile().then(
      (file) => [picked(file, path)],
      () => [],
    );
  if (SKIPPED_FOLDERS.has(handle.name)) return [];
  const children = await Array.fromAsync(handle.values()).catch(() => []);
  return (await Promise.all(children.map((child) => walkHandle(child, `${path}/${child.name}`)))).flat();
}

async function remainingEntries(reader: FileSystemDirectoryReader): Promise<FileSystemEntry[]> {
  const batch = await new Promise<FileSystemEntry[]>((resolve) =>
    reader.readEntries(resolve, () => resolve([])),
  );
  return batch.length === 0 ? [] : batch.concat(await remainingEntries(reader));
}
