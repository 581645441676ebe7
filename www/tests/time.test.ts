// Time adds up, and each figure follows the query or says that it is of the whole recording.

import { join } from "node:path";
import { allSamples, info, percent, recorder, ROOT, run, samples, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

let folder;

/** Records `turns.c`, and returns the file's path. */
function record(name, flags, ...args) {
  const path = join(folder, `${name}.spool`);
  recorder("-q", "-o", path, ...flags, "--", join(folder, "turns"), ...args);
  return path;
}

test.beforeEach(() => {
  folder = test.info().outputPath();
  const flags = ["-O2", "-g", "-pthread", "-fno-optimize-sibling-calls"];
  run("gcc", [...flags, join(ROOT, "www/tests/programs/turns.c"), "-o", join(folder, "turns")]);
});

test("stitched stacks are not called cut", async ({ viewer, page }) => {
  const file = record("deep", [], "deep");
  const { ends, samples: count } = info(file);
  expect(ends.stitched).toBeGreaterThan(count / 10);
  await viewer.open(file);
  // On a busy machine the recorder falls behind, and some really are.
  const withStack = count - ends["no-user-stack"];
  const cut = withStack - ends.root - ends.stitched;
  await expect(page.locator(".banner").filter({ hasText: "cut short" })).toContainText(
    cut >= withStack / 100 ? [`${percent(cut, withStack)} of stacks`] : [],
  );
  await viewer.tab("Stack health");
  await expect(page.getByRole("tabpanel")).toContainText(
    `${percent(ends.stitched, withStack)} were stitched`,
  );
});

test("one long wait with a cut stack has a banner, in the words of the terminal", async ({
  viewer,
  page,
}) => {
  const file = record("signal", ["--off-cpu"], "signal");
  const warning = JSON.parse(recorder("report", file, "--json")).warnings.find((text) => /cut/.test(text));
  expect(warning).toMatch(/^Stacks are cut short for [\d.]+% of the waiting time/);
  await viewer.open(file);
  await expect(page.locator(".banner").filter({ hasText: warning })).toHaveCount(1);
  await viewer.click("button", "See why");
  // Its share is that of its time, as in the banner, and not that of one sample among many.
  const [share] = warning.match(/[\d.]+%/);
  await expect(page.getByRole("region", { name: "stack-switch" })).toContainText(share);
});

test("the summary of merged runs has the figures of info, their events and their waits", async ({
  viewer,
  page,
}) => {
  const merged = join(folder, "merged.spool");
  recorder("merge", record("time", ["--off-cpu"]), record("faults", ["-e", "page-faults"]), "-o", merged);
  const facts = info(merged);
  const totalOf = (key) => facts.measures.find(({ measure }) => measure === key).total;
  await viewer.open(merged);
  await viewer.tab("Summary");
  const summary = page.getByRole("tabpanel");
  expect(facts.sampled_ns / facts.cpu_ns).toBeGreaterThan(0.8);
  await expect(summary).toContainText(`(${percent(facts.sampled_ns, facts.cpu_ns)})`);
  await expect(summary).toContainText(`Wall time${(totalOf("wall") / 1e9).toFixed(2)} s`);
  await expect(summary).toContainText(`page-faults${totalOf("page-faults").toLocaleString("en-US")}`);
  for (const text of [
    "Of the whole recording",
    "Waiting time",
    "Eventcpu-clock, waiting",
    "Eventpage-faults",
  ])
    await expect(summary).toContainText(text);
});

test("the threads' shares and order, and the chart's thread, follow the range and the measure", async ({
  viewer,
  page,
}) => {
  const file = record("turns", ["--off-cpu"]);
  const tracks = page.getByRole("listbox", { name: "Threads" });
  const expectTracks = async (list, names) => {
    await expect(tracks.getByRole("option")).toContainText(names);
    expect(await values(tracks)).toEqual(
      names.map((name) => weight(list.filter((it) => it.thread === name))),
    );
  };
  await viewer.open(file);
  await expectTracks(samples(file), ["finisher", "turns"]);
  await viewer.tab("Stack chart");
  const charted = page.getByRole("combobox").locator("option:checked");
  await expect(charted).toContainText("finisher");

  await viewer.drag(page.locator(".timeline-merged canvas"), 0.02, 0.2);
  const [from, to] = await viewer.urlField("range");
  await expectTracks(samples(file, "--time", `${from}ns..${to}ns`), ["turns", "finisher"]);
  await expect(tracks.getByRole("option").first()).toContainText("100.0%");
  await expect(charted).toContainText("turns");
  await expect(page.getByText("No samples are left")).toHaveCount(0);

  await page.getByRole("button", { name: /^Remove:/ }).click();
  await page.getByRole("group", { name: "Measure" }).getByRole("button", { name: /^Wait/ }).click();
  await viewer.settle();
  await expectTracks(allSamples(file, "-e", "waiting"), ["turns", "finisher"]);
});

test("the chart leaves a nap empty, and does not add it to the next call", async ({ viewer, page }) => {
  const file = record("turns", []);
  const ticks = samples(file).filter(({ names }) => names.includes("tick"));
  await viewer.open(file);
  await viewer.tab("Stack chart");
  await page.getByRole("combobox").selectOption({ label: `turns (${ticks[0].tid})` });
  await viewer.settle();
  const depth = ticks[0].names.length - 1 - ticks[0].names.lastIndexOf("tick");
  const { x, y, width } = await page.getByRole("application").locator("canvas").boundingBox();
  const hover = async (time) => {
    await page.mouse.move(x + (width * time) / info(file).duration_ns, y + 18 * depth + 9);
    await viewer.settle();
  };
  const afterNap = ticks.find((tick, index) => index > 0 && tick.time_ns - ticks[index - 1].time_ns > 40e6);
  await hover(afterNap.time_ns - 20e6);
  await expect(viewer.tooltip).toBeHidden();

  const lengths = [];
  for (const { time_ns } of ticks.slice(10, 30)) {
    await hover(time_ns - 0.5e6);
    if (await viewer.tooltip.filter({ hasText: "tick" }).isVisible())
      lengths.push(...(await values(viewer.tooltip)));
  }
  expect(lengths.length).toBeGreaterThan(0);
  // A box may take in a pixel at each end, and the unevenness of its samples.
  expect(Math.max(...lengths)).toBeLessThan(20e6);
});

test("a starved function is told from one that sleeps", async ({ viewer, page }) => {
  const preempted = allSamples("waits.spool", "-e", "preempted", "--no-system-binaries");
  await viewer.open("waits.spool");
  const measures = page.getByRole("group", { name: "Measure" });
  await measures.getByRole("button", { name: /^Preempted/ }).click();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(preempted));

  await measures.getByRole("button", { name: /^Wait/ }).click();
  await viewer.tab("Functions");
  await viewer.search("wait_for_delivery");
  await expect(viewer.row("Functions", "wait_for_delivery")).not.toContainText("preempted");
  await viewer.search("price_basket");
  await expect(viewer.row("Functions", "price_basket")).toContainText("preempted");
  await viewer.row("Functions", "price_basket").click();
  await viewer.settle();
  expect(await values(viewer.selection.getByRole("row", { name: /^Preempted/ }))).toEqual([
    weight(preempted.filter(({ names }) => names.includes("price_basket"))),
  ]);
});

test("the hottest function of blocked time is what waited, and not the scheduler", async ({
  viewer,
  page,
}) => {
  await viewer.open(record("signal", ["--off-cpu"], "signal"));
  await page
    .getByRole("group", { name: "Measure" })
    .getByRole("button", { name: /^Blocked/ })
    .click();
  await expect(viewer.rows("Hottest functions").first()).toContainText("nanosleep");
});

test("wall time from an earlier release says that it lacks the waits for a CPU", async ({ viewer, page }) => {
  await viewer.open(join(ROOT, "recorder/tests/format-1/pointers.spool"));
  const banner = page.locator(".banner").filter({ hasText: "waited for a CPU" });
  await expect(banner).toHaveCount(0);
  await viewer.click("button", "Wall time");
  await expect(banner).toContainText("Wall time leaves out 191 ms");
});
