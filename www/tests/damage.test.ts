// The page's WASM on real recordings that are cut or have a bit flipped. It runs in Node, where two
// thousand openings take seconds, with the two things that it needs of a browser stood in for.

import { expect, test } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./support/programs";

const TRIALS_FOR_EACH_FILE = 500;
const EVERYTHING = {
  measure: "wall",
  threads: [],
  range: null,
  transforms: [],
  ownCode: false,
  inline: true,
  interpreter: true,
};

const blob = (bytes) => ({ bytes, size: bytes.length, slice: (from, to) => blob(bytes.subarray(from, to)) });

class FileReaderSync {
  readAsArrayBuffer({ bytes }) {
    return new Uint8Array(bytes).buffer;
  }
}

/** The warnings and the folded stacks, or null if the file is refused. */
function open(Session, bytes) {
  const session = new Session();
  try {
    if (session.addFile("damaged", blob(bytes), false).kind !== "profile") return null;
    const { warnings } = session.open(0, undefined, () => {});
    const request = { format: "folded", query: EVERYTHING, sources: false, redact: false };
    return { warnings, folded: Buffer.from(session.ask("save", JSON.stringify(request))).toString() };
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
    const folded = readFileSync(join(ROOT, `recorder/tests/format-1/${name}.folded`), "utf8");
    expect(open(Session, original)).toEqual({ warnings: [], folded });

    let state = 1;
    const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
    const unreported = [];
    let refused = 0;
    for (let trial = 0; trial < TRIALS_FOR_EACH_FILE; trial++) {
      const at = below(original.length);
      const bytes = trial % 2 ? original.with(at, original[at] ^ (1 << below(8))) : original.subarray(0, at);
      const found = open(Session, bytes);
      refused += Number(found === null);
      if (found?.warnings.length === 0) unreported.push(at);
    }
    expect(unreported).toEqual([]);
    // A shared file is one whole, but most of a damaged recording is still there.
    if (name !== "shared") expect(refused).toBeLessThan(TRIALS_FOR_EACH_FILE / 2);
  });
}
