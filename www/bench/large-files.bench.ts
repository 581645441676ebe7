// Files that are larger than the page could hold: a perf.data of 2 GB, a core of 4 GB, and large debug files.

import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { binariesOf, RECORDER, run, samples, TARGET, total } from "../tests/support/programs";
import { expect, test } from "../tests/support/viewer";
import { megabytesRead, peakMegabytes } from "./usage";

const PADDING = 2 ** 29;

let folder;
test.beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), "unspool-"))));
test.afterEach(() => rmSync(folder, { recursive: true }));

test("a perf.data of 2 GB opens", async ({ viewer, page, browser }) => {
  const program = build("forever", "for (;;)");
  const flags = ["-q", "--no-buildid-cache", "-e", "cpu-clock", "-F", "4000", "--call-graph", "dwarf,65528"];
  // At the size limit perf ends the program with a signal, and then itself with the same.
  run("sh", ["-c", `perf record ${flags.join(" ")} --max-size 2100M ./forever || true`], folder);
  const path = join(folder, "perf.data");
  expect(statSync(path).size).toBeGreaterThan(2 ** 31);

  const started = performance.now();
  await viewer.open(path, program);
  const seconds = (performance.now() - started) / 1000;
  const count = JSON.parse(run(RECORDER, ["info", path, "--json"], folder)).samples;
  await expect(page.getByRole("status", { name: "Selected" })).toContainText(
    `${count.toLocaleString("en-US")} samples`,
  );
  await expect(viewer.rows("Hottest functions").first()).toContainText("inlined_in_forever");
  console.log(
    `2 GB perf.data: ${seconds.toFixed(1)} s, ${(await peakMegabytes(browser)).toFixed(0)} MB at the peak`,
  );
});

test("five debug files of 1 GB give their inline frames without being read whole", async ({
  viewer,
  browser,
}) => {
  const names = ["a", "b", "c", "d", "e"];
  const programs = names.map((name) => build(name, "while (sink < 100000000)"));
  const recording = join(folder, "recording.spool");
  run(RECORDER, ["-q", "--", "sh", "-c", programs.join(";")], folder);
  const expected = samples(recording);
  for (const program of programs) inflate(program);

  await viewer.open();
  const before = await megabytesRead(browser);
  await viewer.drop(recording, ...programs);
  const read = (await megabytesRead(browser)) - before;
  for (const name of names.map((letter) => `inlined_in_${letter}`)) {
    expect(total(expected, name)).toBeGreaterThan(0);
    expect((await viewer.costOf(name))[1]).toBe(total(expected, name));
  }
  expect(read).toBeLessThan(500);
  console.log(
    `5 GB of debug files: ${read.toFixed(0)} MB read, ${(await peakMegabytes(browser)).toFixed(0)} MB at the peak`,
  );
});

test("a real debug file gives the lines of 20,000 addresses", async ({ viewer, browser }) => {
  const inputs = join(TARGET, "release/bench-inputs");
  const recording = join(inputs, "addresses.spool");
  expect(existsSync(recording), "`./dev bench lines` makes it").toBe(true);
  const [{ path }] = JSON.parse(run(RECORDER, ["info", recording, "--json"], folder)).modules;
  const expected = samples(recording, "--binaries", path);

  await viewer.open();
  const started = performance.now();
  await viewer.drop(recording, path);
  const seconds = (performance.now() - started) / 1000;
  const peak = await peakMegabytes(browser);
  const inlined = expected.find(({ frames }) => frames.length > 2).frames[1].function;
  expect((await viewer.costOf(inlined))[1]).toBeGreaterThan(0);
  console.log(
    `A debug file of ${(statSync(path).size / 1e6).toFixed(0)} MB: ${seconds.toFixed(1)} s, ${peak.toFixed(0)} MB at the peak`,
  );
});

test("a core of 4 GB opens", async ({ viewer, page, browser }) => {
  const source = `#include <stdlib.h>\n#include <string.h>\nchar *volatile heap;
    int main(void) { memset(heap = malloc(4L << 30), 1, 4L << 30); abort(); }`;
  writeFileSync(join(folder, "large.c"), source);
  run(
    "sh",
    ["-ec", "gcc -g large.c -o large; gdb -nx -batch -ex run -ex 'generate-core-file core' large"],
    folder,
  );
  const path = join(folder, "core");
  expect(statSync(path).size).toBeGreaterThan(2 ** 32);
  const binaries = binariesOf(path);

  await viewer.open();
  const started = performance.now();
  await viewer.drop(path, ...binaries);
  const seconds = (performance.now() - started) / 1000;
  await expect(page.getByRole("region", { name: /^Thread / })).toContainText(
    /abort.*main.*large\.c:4.*_start/,
  );
  console.log(
    `4 GB core: ${seconds.toFixed(1)} s, ${(await peakMegabytes(browser)).toFixed(0)} MB at the peak`,
  );
});

function build(name, loop) {
  const inlined = `static inline __attribute__((always_inline)) void inlined_in_${name}(void)`;
  const source = `volatile long sink;\n${inlined} { ${loop} sink++; }\nint main(void) { inlined_in_${name}(); }\n`;
  writeFileSync(join(folder, `${name}.c`), source);
  run("gcc", ["-O1", "-gdwarf-4", `${name}.c`, "-o", name], folder);
  return join(folder, name);
}

/** Moves .debug_info and .debug_str to the end of the file, and pads each with a hole of 512 MB. */
function inflate(path) {
  const elf = readFileSync(path);
  const listing = run("readelf", ["--section-headers", "--wide", path], folder);
  // The header of a DWARF 4 unit that spans the padding.
  const unit = Buffer.from([0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8]);
  unit.writeUInt32LE(PADDING - 4);

  const moves = [".debug_info", ".debug_str"].map((name) => {
    const header = Number(elf.readBigUInt64LE(0x28)) + 64 * Number(listing.match(`(\\d+)\\] ${name} `)[1]);
    const [offset, size] = [24, 32].map((field) => Number(elf.readBigUInt64LE(header + field)));
    return { header, content: elf.subarray(offset, offset + size) };
  });
  let end = elf.length;
  for (const { header, content } of moves) {
    elf.writeBigUInt64LE(BigInt(end), header + 24);
    elf.writeBigUInt64LE(BigInt(content.length + PADDING), header + 32);
    end += content.length + PADDING;
  }
  writeFileSync(path, elf);
  for (const { content } of moves) {
    appendFileSync(path, Buffer.concat([content, unit]));
    truncateSync(path, statSync(path).size - unit.length + PADDING);
  }
}
