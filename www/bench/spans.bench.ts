// Times the page on a real recording of a million spans.

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { RECORDER, ROOT, run, TARGET } from "../tests/support/programs";
import { expect, test } from "../tests/support/viewer";
import { median, timeChange } from "./timing";

const FOLDER = join(TARGET, "page-bench");
const RECORDING = join(FOLDER, "spans.spool");
const SPANS = 1_000_000;
const REPEATS = 5;

test("a million spans", async ({ viewer, page }) => {
  if (!existsSync(RECORDING)) record();
  const { spans, samples } = JSON.parse(run(RECORDER, ["report", RECORDING, "--spans", "--json"], FOLDER));
  expect(spans[0].count).toBe(SPANS);
  await page.setViewportSize({ width: 1920, height: 1080 });
  await viewer.open(RECORDING);
  const end = Number(await page.getByRole("slider", { name: "End" }).getAttribute("aria-valuemax"));

  const times = {};
  for (let round = 1; round <= REPEATS; round++) {
    const from = (shortest) =>
      JSON.stringify({ names: ["request"], shortest: shortest + round, below: null });
    const range = JSON.stringify([round * 1e8, end - round * 1e8]);
    const steps = {
      "open Spans": { tab: "spans" },
      "choose the slowest 1% there": { tab: "spans", spans: from(spans[0].p99) },
      "choose the slower half there": { tab: "spans", spans: from(spans[0].p50) },
      "change the range there": { tab: "spans", spans: from(spans[0].p99), range },
      "narrow the flame graph to all of them": { spans: from(0) },
      "zoom the timeline": { timelineZoom: range },
    };
    for (const [name, fields] of Object.entries(steps)) {
      (times[name] ??= []).push(await timeChange(page, fields));
      await page.goBack();
      await viewer.settle();
    }
  }
  console.log(
    `${SPANS.toLocaleString("en-US")} spans and ${samples.toLocaleString("en-US")} samples at 1920x1080`,
  );
  const rows = Object.entries(times).map(([name, all]) => [
    `${name}, ms`,
    { value: Math.round(median(all)), target: 200 },
  ]);
  console.table(Object.fromEntries(rows));
});

function record() {
  mkdirSync(FOLDER, { recursive: true });
  run("gcc", ["-O2", "-pthread", join(ROOT, "www/tests/programs/server.c"), "-o", "server"], FOLDER);
  run(RECORDER, ["-q", "-F", "10000", "-o", RECORDING, "--", "./server", `${SPANS}`, "5000"], FOLDER);
}
