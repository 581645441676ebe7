// Crashes in the page: the frames of the command line, their source, and what is missing.

import axe from "axe-core";
import { mkdirSync } from "node:fs";
import { pathToFileURL } from "node:url";
import {
  binariesOf,
  fixture,
  onlyWith,
  recorder,
  RECORDER,
  ROOT,
  run,
  whileServing,
} from "./support/programs";
import { expect, test } from "./support/viewer";

const DUMP = "gdb -nx -batch -readnever -ex 'handle SIGUSR1 nostop pass' -ex run -ex";
const CORES = ["c", "overflow", "cpp", "rust", "python"].map((name) => `crashes/${name}.core`);

// In one worker, since a second would write over the files that the first is reading.
test.describe.configure({ mode: "default" });

test.beforeAll(() => {
  mkdirSync(fixture("crashes"), { recursive: true });
  const script = `cp "$0"/recorder/tests/it/crashes/programs/crash.* .
    gcc -O2 -g -pthread crash.c -o c; g++ -O2 -g crash.cpp -o cpp; rustc -O -g crash.rs -o rust
    ulimit -s 512
    ${DUMP} 'generate-core-file c.core' --args ./c on-signal-stack 40
    ${DUMP} 'generate-core-file overflow.core' --args ./c overflow
    ${DUMP} 'generate-core-file cpp.core' ./cpp
    ${DUMP} 'generate-core-file rust.core' ./rust
    ${DUMP} 'generate-core-file python.core' --args /usr/bin/python3 crash.py
    zstd -qf c.core
    ! "$1" -q --catch-crash -o caught.spool -- ./c store 2
    ! "$1" -q -o uncaught.spool -- ./c store`;
  run("sh", ["-ec", script, ROOT, RECORDER], fixture("crashes"));
});

const crashed = (page) => page.getByRole("region", { name: /^Thread / }).first();

/** Each frame's number, file and line. */
const placesOf = (group) =>
  group
    .locator(".frame")
    .evaluateAll((all) => all.map(({ children }) => `${children[0].textContent} ${children[2].textContent}`));

for (const core of CORES) {
  test(`${core} has the frames of the command line`, async ({ viewer, page }) => {
    const binaries = binariesOf(core);
    await viewer.open(core, ...binaries);
    if (core.includes("python")) await page.getByText("Interpreter frames").click();
    await viewer.settle();
    const { signal, threads } = JSON.parse(recorder("stacks", core, "--json", ...onlyWith(binaries)));
    const all = threads[0].frames.map(
      ({ file, line }, at) => `${at} ${line ? `${file.split("/").at(-1)}:${line}` : ""}`,
    );
    const shown = await placesOf(crashed(page));
    expect(threads[0].end).toBe("root");
    expect(shown).toEqual(
      core.includes("overflow") ? [...all.slice(0, 2), ...all.slice(2 - shown.length)] : all,
    );
    await expect(page.getByRole("heading", { level: 2 })).toContainText(`crashed with ${signal}`);
    await expect(page.getByRole("tab", { selected: true })).toHaveText("Crash");
  });
}

test("a compressed core names what it lacks, and is mended by drops", async ({ viewer, page }) => {
  await viewer.open("crashes/c.core.zst");
  const missing = page.getByRole("region", { name: "Missing binaries" });
  await expect(missing).toContainText(/crashes\/c [0-9a-f]{40}/);
  await expect(missing).toContainText("libc.so.6");
  await expect(crashed(page)).toContainText("cut short");

  await viewer.drop(...binariesOf("crashes/c.core"));
  await expect(missing).toHaveCount(0);
  await expect(page.getByRole("region", { name: "40 threads" })).toContainText("idle");
  await expect(page.getByRole("group", { name: "Source" })).toContainText("To see its source");
  await viewer.drop("crashes/crash.c");
  await expect(page.locator(".excerpt [aria-current=true]")).toContainText("// The fault.");
  await crashed(page).getByRole("button").nth(2).click();
  await expect(page.locator(".excerpt [aria-current=true]")).toContainText("void crash_again");

  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
  expect(violations.filter(({ impact }) => impact === "serious" || impact === "critical")).toEqual([]);

  const before = await placesOf(crashed(page));
  await page.goto(pathToFileURL(await viewer.save("HTML page")).href);
  await viewer.settle();
  expect(await placesOf(crashed(page))).toEqual(before);
  expect(await viewer.costOf("idle")).toEqual([0, 40]);
});

test("`view` shows a core with its source", async ({ viewer, page }) => {
  await whileServing("crashes/c.core", async (url) => {
    await page.goto(url);
    await viewer.settle();
    await expect(page.locator(".excerpt [aria-current=true]")).toContainText("// The fault.");
  });
});

test("a recording says that its program crashed, and where if that was caught", async ({ viewer, page }) => {
  await viewer.open("crashes/uncaught.spool");
  await expect(page.getByText("The program crashed with SIGSEGV")).toBeVisible();
  await expect(page.getByRole("tab", { name: "Crash" })).toHaveCount(0);

  await viewer.open("crashes/caught.spool");
  await expect(crashed(page)).toContainText("store");
  await expect(page.getByRole("region", { name: "2 threads" })).toContainText("idler");
  await viewer.press("1");
  await viewer.click("button", "See where");
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Crash");
});
