// What binaries that are added later do to the names of the open profile.

import type { PickedFile } from "../files/picked";
import type { Handover, Session } from "./handover";
import { notify } from "./notices";
import { adjust, EVERYTHING, view } from "./view";

/** Null if the files may change stacks too, so that the recording has to be opened again. */
export async function renamed(
  { engine, from, lost }: Handover,
  added: PickedFile[],
): Promise<Session | null> {
  if (!from || lost.size > 0) return null;
  from.engine.onProgress = (update) => engine.onProgress(update);
  // The old worker may lack the memory, which a new one has.
  const finding = Promise.all([from.engine.add(added), from.engine.findNames()]).then(
    ([, found]) => found,
    () => false,
  );
  let isFound = false;
  try {
    isFound = await engine.unlessStopped(finding);
  } finally {
    if (!isFound) from.engine.keepOldNames().catch(() => {});
  }
  if (!isFound) return null;
  const [overview, usage] = await Promise.all([from.engine.useNames(), from.engine.ask("usage", {})]);
  return { ...from, overview, usage };
}

/** Code without a name goes by its address. Once it has a name, a transform of it would match nothing. */
export async function dropOutdatedTransforms({ engine }: Session): Promise<void> {
  const byAddress = view.transforms.value.filter(({ name }) => /\+0x[0-9a-f]+$/.test(name));
  const areKnown = await Promise.all(
    byAddress.map((target) => engine.ask("shows", { query: EVERYTHING, function: target })),
  );
  const outdated = byAddress.filter((_, index) => !areKnown[index]);
  if (outdated.length === 0) return;
  adjust({ transforms: view.transforms.value.filter((transform) => !outdated.includes(transform)) });
  const names = outdated.map(({ name }) => name).join(", ");
  notify("info", `The code at ${names} now goes by another name, so its transforms were removed.`);
}
