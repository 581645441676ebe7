// The page's WASM on real recordings that are cut or have a bit flipped. It runs in Node, where two
// thousand openings take seconds, with the two things that it needs of a browser stood in for.

import { expect, test } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./support/programs";

const TRIALS_FOR_EACH_FILE = 500;
const EVERYTHING = { measure: null, threads: [], range: null, transforms: [], ownCode: false, inline: true };

const blob = (bytes) => ({ bytes, size: bytes.length, slice: (from, to) => blob(bytes.subarray(from, to)) });

class FileReaderSync {
  readAsArrayBuffer({ bytes }) {
    return new Uint8Array(bytes).buffer;
  }
}

/** The warnings, and each sample's addresses by thread and time; or null if the file is refused. */
function open(Session, bytes) {
  const session = new Session();
  try {
    if (session.addFile("damaged", blob(bytes), false).kind !== "profile") return null;
    const { warnings } = session.open(0, undefined, () => {});
    const request = { format: "samples", query: EVERYTHING, sources: false, redact: false };
    const lines = Buffer.from(session.ask("save", JSON.stringify(request)))
      .toString()
      .split("\n");
    const samples = lines.filter(Boolean).map((line) => JSON.parse(line));
    const stacks = samples.map(({ tid, time_ns, frames }) => [
      `${tid} ${time_ns}`,
      frames.map(({ address }) => `${address} `).join(""),
    ]);
    return { warnings, stacks: new Map(stacks as [string, string][]) };
  } catch (error) {
    // A refusal names the file. A panic or a trap does not.
    if (!error.message?.startsWith("damaged: ")) throw error;
    return null;
  } finally {
    session.free();
  }
}

for (const name of ["pointers", "full", "frames", "shared"]) {
  test(`cuts and flips of a ${name} file change nothing silently in WASM`, async () => {
    Object.assign(globalThis, { FileReaderSync });
    const { initSync, Session } = await import(join(ROOT, "www/pkg/unspool_web.js"));
    initSync({ module: readFileSync(join(ROOT, "www/pkg/unspool_web_bg.wasm")) });
    const original = readFileSync(join(ROOT, `recorder/tests/format-1/${name}.spool`));
    const truth = open(Session, original);
    expect(truth.warnings).toEqual([]);

    let state = 1;
    const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
    const faults = [];
    let refused = 0;
    for (let trial = 0; trial < TRIALS_FOR_EACH_FILE; trial++) {
      const at = below(original.length);
      const bytes = trial % 2 ? original.with(at, original[at] ^ (1 << below(8))) : original.subarray(0, at);
      const found = open(Session, bytes);
      refused += Number(found === null);
      if (found?.warnings.length === 0) faults.push(`damage at byte ${at} went unreported`);
      for (const [sample, stack] of found?.stacks ?? []) {
        if (!truth.stacks.get(sample)?.startsWith(stack))
          faults.push(`damage at byte ${at} invented a stack`);
      }
    }
    expect(faults).toEqual([]);
    // A shared file is one whole, but most of a damaged recording is still there.
    if (name !== "shared") expect(refused).toBeLessThan(TRIALS_FOR_EACH_FILE / 2);
  });
}
