// Narrowing by time and thread, and what the tracks show.

import { allSamples, info, samples, total, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

/** The names of the figures that the tooltip gives anywhere along a track. */
async function statesAlong(viewer, canvas) {
  const found = await canvas.evaluate(async (element) => {
    const { left, top, width } = element.getBoundingClientRect();
    const names = [];
    for (let x = 0; x < width; x += 1) {
      element.dispatchEvent(new PointerEvent("pointermove", { clientX: left + x, clientY: top }));
      await Promise.resolve();
      names.push(...[...document.querySelectorAll("[role=tooltip] dt")].map((term) => term.textContent));
    }
    return names;
  });
  await viewer.settle();
  return [...new Set(found)];
}

test("dragging a range narrows every view as --time does", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await viewer.drag(page.locator(".timeline-merged canvas"), 0.05, 0.4);
  const [from, to] = await viewer.urlField("range");
  const expected = samples("shop.spool", "--no-system-binaries", "--time", `${from / 1e9}..${to / 1e9}`);
  expect(weight(expected)).toBeLessThan(weight(samples("shop.spool")));
  expect(await viewer.selectedWeight()).toBe(weight(expected));

  await viewer.select("__libc_start_main");
  await viewer.hoverSelectedBox();
  expect((await values(viewer.tooltip))[0]).toBe(total(expected, "__libc_start_main"));
  await viewer.tab("Call tree");
  expect((await values(viewer.activeRow("Call tree")))[0]).toBe(total(expected, "__libc_start_main"));
  expect((await viewer.costOf("__libc_start_main"))[1]).toBe(total(expected, "__libc_start_main"));

  await page.getByRole("button", { name: /^Zoom to/ }).click();
  await expect(page.getByRole("slider", { name: "Start" })).toHaveAttribute("aria-valuemin", String(from));
});

test("the keys set a range too", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await page.getByRole("slider", { name: "Start" }).focus();
  await viewer.press("Shift+ArrowRight", "Shift+ArrowRight");
  const [from, to] = await viewer.urlField("range");
  expect(from / to).toBeCloseTo(0.2);
  expect(await viewer.selectedWeight()).toBe(
    weight(samples("shop.spool").filter(({ time_ns }) => time_ns >= from)),
  );
});

test("threads are grouped by process, busiest first, and can be picked or merged", async ({
  viewer,
  page,
}) => {
  await viewer.open("two-processes.spool");
  const all = samples("two-processes.spool");
  expect(await viewer.selectedWeight()).toBe(weight(all));
  const ofThread = (tid) => weight(all.filter((sample) => sample.tid === tid));
  const ofProcess = (pid) => all.filter((sample) => sample.pid === pid && sample.thread !== "sh");
  const [pid] = [...new Set(all.map((sample) => sample.pid))].toSorted(
    (a, b) => weight(ofProcess(b)) - weight(ofProcess(a)),
  );
  const tids = [...new Set(ofProcess(pid).map(({ tid }) => tid))].toSorted(
    (a, b) => ofThread(b) - ofThread(a),
  );

  const tracks = page.getByRole("option");
  await expect(tracks.first()).toContainText("sh -c");
  for (const [index, id] of [pid, ...tids].entries())
    await expect(tracks.nth(1 + index)).toContainText(String(id));
  await tracks.nth(3).getByText("cashier").click();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(
    weight(samples("two-processes.spool", "--thread", String(tids[1]))),
  );
  await viewer.press("ArrowDown", " ");
  expect(await viewer.selectedWeight()).toBe(ofThread(tids[1]) + ofThread(tids[2]));
  await page.getByRole("button", { name: /^Remove: Only/ }).click();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(all));
});

test("CPU, waiting and wall time, and the states of a thread", async ({ viewer, page }) => {
  await viewer.open("waits.spool");
  const all = allSamples("waits.spool");
  const waiting = all.filter(({ state }) => state === "waiting");
  expect(await viewer.selectedWeight()).toBe(weight(all) - weight(waiting));
  const measures = page.getByRole("group", { name: "Measure" });
  await measures.getByRole("button", { name: /^Wait/ }).click();
  expect((await viewer.costOf("wait_for_delivery"))[1]).toBe(total(waiting, "wait_for_delivery"));
  expect(total(waiting, "wait_for_delivery")).toBeGreaterThan(250e6);
  await measures.getByRole("button", { name: /^Wall/ }).click();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(all));

  const states = await statesAlong(viewer, page.locator(".timeline-merged canvas"));
  expect(states).toEqual(expect.arrayContaining(["Running", "Preempted", "Blocked"]));
});

test("lost samples are shown where they were lost, and counted", async ({ viewer, page }) => {
  await viewer.open("lossy.spool");
  const { lost } = info("lossy.spool");
  expect(lost).toBeGreaterThan(0);
  expect(await statesAlong(viewer, page.locator(".timeline-merged canvas"))).toContain("Lost samples");
  await viewer.tab("Summary");
  await expect(page.getByRole("tabpanel")).toContainText(`Lost samples${lost.toLocaleString("en-US")}`);
});
