// Times the page on real recordings of one and of ten million samples, with 200 threads and a stack 5,000 frames deep.

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { RECORDER, run, TARGET } from "../tests/support/programs";
import { expect, test } from "../tests/support/viewer";
import { median, timeChange } from "./timing";
import { peakMegabytes } from "./usage";

const FOLDER = join(TARGET, "page-bench");
const RATE = 20_000;
/** A fifth more than a million samples need, since some are lost at this rate. */
const CPU_SECONDS = 60;
const REPEATS = 5;

test("one million samples", ({ viewer, page, browser }) =>
  measure({ viewer, page, browser }, { millions: 1, megabytes: 500, milliseconds: "" }));

test("ten million samples", ({ viewer, page, browser }) =>
  measure({ viewer, page, browser }, { millions: 10, megabytes: 1500, milliseconds: 20_000 }));

async function measure({ viewer, page, browser }, { millions, megabytes, milliseconds }) {
  const recording = join(FOLDER, `crowd-${millions}.spool`);
  if (!existsSync(recording)) record(recording, millions * CPU_SECONDS);
  const { samples } = JSON.parse(run(RECORDER, ["info", recording, "--json"], FOLDER));
  expect(samples).toBeGreaterThanOrEqual(millions * 1_000_000);
  const results = {};
  const report = (name, value, target) => (results[name] = { value: Number(value.toFixed(1)), target });

  await page.setViewportSize({ width: 1920, height: 1080 });
  const [native, opening] = [[], []];
  for (let round = 0; round < 3; round++) {
    native.push(timeNative(recording));
    await page.goto("about:blank");
    await viewer.open();
    opening.push(await timeOpening(viewer, recording));
    if (round === 0) report("peak memory of the tab, MB", await peakMegabytes(browser), megabytes);
  }
  report("native report on one thread, ms", median(native), "");
  report("drop to flame graph, ms", median(opening), milliseconds);
  report("  as a multiple of native", median(opening) / median(native), 2);
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText(/All 20\d threads/);

  const reportFrames = async (name, wheel) => {
    const frames = await timeFrames(page, wheel);
    await viewer.settle();
    report(
      `${name}: work in a frame, 95th percentile, ms`,
      frames.toSorted((a, b) => a - b)[Math.floor(0.95 * frames.length)],
      16,
    );
  };
  await reportFrames("zoom", { ctrlKey: true, deltaY: -3 });
  await reportFrames("pan", { deltaX: 30 });
  await viewer.press("0");

  const steps = {
    range: [],
    "range of a tenth": [],
    search: [],
    invert: [],
    focus: [],
    merge: [],
    "collapse recursion": [],
  };
  const timeStep = async (name, field, value) => {
    steps[name].push(await timeChange(page, { [field]: value }));
    await page.goBack();
    await viewer.settle();
  };
  const end = Number(await page.getByRole("slider", { name: "End" }).getAttribute("aria-valuemax"));
  const transform = (kind, name) => JSON.stringify([{ kind, name, module: "crowd" }]);
  for (let round = 1; round <= REPEATS; round++) {
    await timeStep("range", "range", JSON.stringify([round * 1e8, end - round * 1e8]));
    await timeStep(
      "range of a tenth",
      "range",
      JSON.stringify([round, round + 1].map((at) => Math.round((at * end) / 10))),
    );
    await timeStep("search", "search", `step<${round}`);
    await timeStep("invert", "inverted", "true");
    await timeStep("focus", "transforms", transform("focus", "wander"));
    await timeStep("merge", "transforms", transform("merge", `step<${round % 4}>`));
    await timeStep("collapse recursion", "transforms", transform("recursion", "descend"));
  }
  for (const [name, times] of Object.entries(steps))
    report(`${name}: until every view has followed, ms`, median(times), 200);

  await page.getByRole("application").evaluate((graph) => graph.scrollTo({ top: 4990 * 18 }));
  await viewer.settle();
  expect(await page.getByRole("application").evaluate((graph) => graph.scrollTop)).toBeGreaterThan(4900 * 18);
  await reportFrames("zoom at depth 5,000", { ctrlKey: true, deltaY: -3 });

  const started = performance.now();
  await viewer.drop(join(FOLDER, "crowd"));
  report("adding a binary, ms", performance.now() - started, millions === 1 ? 1000 : "");

  console.log(`${samples.toLocaleString("en-US")} samples at 1920x1080, drawn without a GPU`);
  console.table(results);
}

function record(recording, cpuSeconds) {
  mkdirSync(FOLDER, { recursive: true });
  run("g++", ["-O1", "-pthread", join(import.meta.dirname, "crowd.cpp"), "-o", "crowd"], FOLDER);
  run(
    RECORDER,
    [
      "-q",
      "-F",
      `${RATE}`,
      "--stack-size",
      "4096",
      "-o",
      recording,
      "--",
      "nice",
      "-19",
      "./crowd",
      `${cpuSeconds}`,
    ],
    FOLDER,
  );
}

function timeNative(recording) {
  const started = performance.now();
  run("taskset", ["-c", "0", RECORDER, "report", recording, "--no-system-binaries"], FOLDER);
  return performance.now() - started;
}

/** From the drop to the first frame in which the flame graph has paint. */
async function timeOpening(viewer, recording) {
  const timing = viewer.page.evaluate(async () => {
    await new Promise((resolve) => addEventListener("drop", resolve, true));
    const started = performance.now();
    const canvas = () => document.querySelector<HTMLCanvasElement>("[role=application] canvas");
    const isPainted = () =>
      canvas()?.width > 300 && canvas().getContext("2d").getImageData(9, 9, 1, 1).data[3] > 0;
    while (!isPainted()) await new Promise((resolve) => setTimeout(resolve, 25));
    return performance.now() - started;
  });
  await viewer.startDrop(recording);
  const time = await timing;
  await viewer.settle();
  return time;
}

/** Sends a wheel event in each of 120 frames, and times each up to the end of that frame's rendering. */
function timeFrames(page, wheel) {
  return page.getByRole("application").evaluate(async (graph, init) => {
    const times = [];
    const { port1, port2 } = new MessageChannel();
    port1.start();
    for (let frame = 0; frame < 120; frame++) {
      await new Promise(requestAnimationFrame);
      const started = performance.now();
      graph.dispatchEvent(new WheelEvent("wheel", { ...init, clientX: 300, cancelable: true }));
      port2.postMessage(null);
      await new Promise((resolve) => port1.addEventListener("message", resolve, { once: true }));
      times.push(performance.now() - started);
    }
    return times;
  }, wheel);
}
