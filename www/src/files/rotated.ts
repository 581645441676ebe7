// Joins the files that `--rotate` or `--keep` wrote into one recording for each folder. The core reads them end to end.

import type { PickedFile } from "./picked";

/** Two files that were singled out are meant to be compared. */
const FEWEST_SINGLED_OUT = 3;
const DRAFT = "/.unspool/draft";

/** The same profiles, with the joined ones in the place of their parts. */
export async function joinRotated(profiles: PickedFile[]): Promise<PickedFile[]> {
  const groups = new Map<string, PickedFile[]>();
  for (const file of profiles.filter(({ isSlice }) => isSlice)) {
    const folder = folderOf(file);
    const files = groups.get(folder) ?? [];
    files.push(file);
    groups.set(folder, files);
  }
  if ((groups.get("")?.length ?? 0) < FEWEST_SINGLED_OUT) groups.delete("");
  const others = profiles.filter((file) => !file.isSlice || !groups.has(folderOf(file)));
  const joined = [...groups].map(async ([folder, files]) => ({
    ...files.reduce((a, b) => (b.modified > a.modified ? b : a)),
    path: folder || `${files.length} files`,
    content: new Blob(await Promise.all(files.map(contentOf))),
    // A folder that has nothing else stands for its recording, and so two of them are compared.
    inFolder: others.some((other) => other.form === "raw" && folder !== "" && folderOf(other) === folder),
  }));
  return [...others, ...(await Promise.all(joined))];
}

/** The one that was handed over, or "" for a file that was singled out. */
function folderOf({ path, inFolder }: PickedFile): string {
  return inFolder ? path.split("/")[0]! : "";
}

/** The browser refuses a file once it has changed, and a draft does so every second. */
async function contentOf({ path, content }: PickedFile): Promise<BlobPart> {
  if (!(content instanceof Blob)) return "";
  return path.endsWith(DRAFT) ? content.arrayBuffer().catch(() => "") : content;
}
