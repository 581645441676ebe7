// Compare puts one query to both sides, takes merged runs as repeats, and says what cannot be trusted.

import { writeFileSync } from "node:fs";
import { fixture, recorder, samples, total, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

const bar = (page) => page.getByRole("group", { name: "Recordings compared" });
const panel = (page) => page.getByRole("tabpanel");

/** The totals before and after. */
const totals = async (page) => (await values(bar(page))).slice(0, 2);

/** By the button, since dropped files are ordered by when they were recorded. */
async function compare(viewer, before, after) {
  await viewer.open(after);
  await viewer.tab("Compare");
  const chooser = viewer.page.waitForEvent("filechooser");
  await viewer.page.getByRole("button", { name: "Choose a baseline…" }).click();
  await (await chooser).setFiles(fixture(before));
  await expect(bar(viewer.page)).toBeVisible();
  await viewer.settle();
}

test("a range narrows both sides, in the table and in the graph", async ({ viewer, page }) => {
  await compare(viewer, "before.spool", "shop.spool");
  await viewer.drag(page.locator(".timeline-merged canvas"), 0.05, 0.3);
  const [from, to] = await viewer.urlField("range");
  const flags = ["--no-system-binaries", "--time", `${from / 1e9}..${to / 1e9}`];
  const sides = ["before.spool", "shop.spool"].map((file) => samples(file, ...flags));
  expect(await totals(page)).toEqual(sides.map(weight));
  const diff = JSON.parse(recorder("diff", "before.spool", "shop.spool", "--json", ...flags));
  expect(await totals(page)).toEqual([diff.before, diff.after]);

  await viewer.select("__libc_start_main");
  await viewer.hoverSelectedBox();
  const [after, , before] = await values(viewer.tooltip);
  expect([before, after]).toEqual(sides.map((side) => total(side, "__libc_start_main")));
});

test("a thread is set against its counterpart, or the page says that it has none", async ({
  viewer,
  page,
}) => {
  const pickCashier = async () => {
    await page.getByRole("option").getByText("cashier").click();
    await viewer.settle();
  };
  await compare(viewer, "full.spool", "shop.spool");
  await pickCashier();
  const sides = ["full.spool", "shop.spool"].map((file) => samples(file, "--thread", "cashier"));
  expect(sides[0][0].tid).not.toBe(sides[1][0].tid);
  expect(await totals(page)).toEqual(sides.map(weight));
  await expect(bar(page)).toContainText("≈");

  await compare(viewer, "namesakes.spool", "shop.spool");
  await pickCashier();
  await expect(panel(page)).toContainText("the run before has no thread like cashier");
  await expect(panel(page).locator("data, canvas")).toHaveCount(0);
});

test("waiting time is not set against CPU time", async ({ viewer, page }) => {
  await compare(viewer, "shop.spool", "waits.spool");
  await page.getByRole("group", { name: "Measure" }).getByRole("button", { name: /^Wait/ }).click();
  await expect(panel(page)).toContainText("before measures CPU time but the one after measures waiting time");
  await expect(panel(page).locator("data, canvas")).toHaveCount(0);
});

test("a baseline with cut stacks, lost samples or a failure gets a warning", async ({ viewer, page }) => {
  const failed = test.info().outputPath("failed.spool");
  expect(() => recorder("-q", "-o", failed, "--", "sh", "-c", "./shop; exit 7")).toThrow();
  for (const [baseline, warning] of [
    ["full.spool", "Stacks are cut short in the run before"],
    ["lossy.spool", "samples were lost in the run before"],
    [failed, "failed with exit status 7 in the run before"],
  ]) {
    await compare(viewer, baseline, "shop.spool");
    await expect(panel(page).getByRole("status").filter({ hasText: warning })).toBeVisible();
  }
});

test("merged runs are repeats, in the table and in the graph", async ({ viewer, page }) => {
  const merged = (name, parsing) => {
    const files = parsing.map((count, index) => {
      const file = test.info().outputPath(`${name}-${index}.folded`);
      writeFileSync(file, `main;parse ${count}\nmain;render 1000\n`);
      return file;
    });
    const path = test.info().outputPath(`${name}.spool`);
    recorder("merge", ...files, "-o", path);
    return path;
  };
  await compare(viewer, merged("two", [990, 1010]), merged("three", [1480, 1500, 1520]));
  expect(await totals(page)).toEqual([2000, 2500]);
  await expect(panel(page)).toContainText("2 runs before and 3 after");
  await expect(page.locator(".cause")).toHaveText([/parse/]);
  expect(await values(viewer.row("Changes", "render"))).toEqual([0, 0, 1000, 1000]);
  await viewer.select("parse");
  await viewer.hoverSelectedBox();
  expect(await values(viewer.tooltip)).toEqual([1500, 1500, 1000, 500]);
});

test("the warning about inline frames names no flag", async ({ viewer, page }) => {
  await viewer.open("before.spool", "shop.spool", "shop");
  await expect(panel(page).getByRole("status")).toContainText("Hide inline frames");
  await expect(panel(page)).not.toContainText("--no-inline");
});
