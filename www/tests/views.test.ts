// The views of functions, checked against the samples that the command line exports.

import { writeFileSync } from "node:fs";
import { percent, samples, self, total, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

let all;
test.beforeAll(() => {
  all = samples("shop.spool", "--no-system-binaries", "--binaries", "shop");
});
test.beforeEach(({ viewer }) => viewer.open("shop.spool", "shop"));

test("flame graph: a box has its width, tooltip and neighbours", async ({ viewer, page }) => {
  await viewer.select("price_basket");
  const graph = await page.getByRole("application").locator("canvas").boundingBox();
  expect((await viewer.selectedBox()).width / graph.width).toBeCloseTo(
    total(all, "price_basket") / weight(all),
    2,
  );
  await viewer.hoverSelectedBox();
  await expect(viewer.tooltip).toContainText("price_basket");
  expect(await values(viewer.tooltip)).toEqual([total(all, "price_basket"), self(all, "price_basket")]);

  await viewer.press("ArrowDown");
  await expect(viewer.selectedName).toHaveText("add_tax");
  await expect(viewer.selection).toContainText("inlined");
  await viewer.press("ArrowUp", "ArrowUp", "ArrowUp");
  await expect(viewer.selectedName).toHaveText("cashier");
  await viewer.press("ArrowRight");
  await expect(viewer.selectedName).toHaveText("stranger");
});

test("flame graph: heaviest first or alphabetical, top-down or inverted", async ({ viewer }) => {
  const left = async (name) => (await viewer.select(name), (await viewer.selectedBox()).x);
  expect(await left("load_catalog")).toBeLessThan(await left("count_stock"));
  await viewer.click("checkbox", "A–Z");
  expect(await left("load_catalog")).toBeGreaterThan(await left("count_stock"));

  await viewer.click("checkbox", "Invert");
  await viewer.select("checkout");
  await viewer.press("ArrowUp");
  await expect(viewer.selectedName).toHaveText("price_basket");
  await viewer.hoverSelectedBox();
  expect((await values(viewer.tooltip))[0]).toBe(self(all, "price_basket"));
});

test("flame graph: zoom, pan and minimap", async ({ viewer, page }) => {
  const canvas = page.getByRole("application").locator("canvas");
  const graph = await canvas.boundingBox();
  await viewer.select("load_catalog");
  const box = await viewer.selectedBox();
  await page.mouse.dblclick(box.x, box.y);
  await viewer.settle();
  expect((await viewer.selectedBox()).width).toBeGreaterThan(graph.width - 3);
  const [from, to] = await viewer.urlField("flameZoom");
  expect(to - from).toBeCloseTo(total(all, "load_catalog") / weight(all), 6);

  await viewer.drag(canvas, 0.75, 0.25);
  expect((await viewer.urlField("flameZoom"))[0]).toBeCloseTo(from + (to - from) / 2, 3);
  await viewer.press("0");
  expect((await viewer.selectedBox()).width).toBe(box.width);

  await page.mouse.move(box.x, box.y);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  const [near, far] = await viewer.urlField("flameZoom");
  const pointer = (box.x - graph.x) / graph.width;
  expect(far - near).toBeLessThan(0.8);
  expect(near + pointer * (far - near)).toBeCloseTo(pointer, 2);

  await viewer.press("0");
  await viewer.drag(page.locator(".minimap canvas"), 0.2, 0.6);
  expect(await viewer.urlField("flameZoom")).toEqual([expect.closeTo(0.2), expect.closeTo(0.6)]);
});

test("flame graph: it opens past a long trunk, on the first frames that differ", async ({ viewer, page }) => {
  const path = test.info().outputPath("runtime.folded");
  const chain = (name, length) => Array.from({ length }, (_, index) => name + index).join(";");
  writeFileSync(path, `${chain("runtime", 70)};${chain("parse", 40)} 6\n${chain("runtime", 70)};render 4\n`);
  await viewer.click("button", "Close the recording");
  await viewer.drop(path);
  const { x, y, width } = await page.getByRole("application").boundingBox();
  await page.mouse.move(x + 0.8 * width, y + 4.5 * 18);
  await expect(viewer.tooltip).toContainText("render");
  await viewer.click("button", "↑ 66 outer frames");
  await page.mouse.move(x + 9, y + 9);
  await expect(viewer.tooltip).toContainText("runtime0");
});

test("stack chart: a thread's calls come in time order", async ({ viewer, page }) => {
  await viewer.tab("Stack chart");
  const main = all.filter(({ names }) => names.includes("main"));
  await page.getByRole("combobox").selectOption({ label: `shop (${main[0].tid})` });
  await viewer.settle();

  const { x, y, width } = await page.getByRole("application").locator("canvas").boundingBox();
  const end = Number(await page.getByRole("slider", { name: "End" }).getAttribute("aria-valuemax"));
  for (const name of ["load_catalog", "walk_shelves", "sort_prices"]) {
    const during = main.filter(({ names }) => names.includes(name));
    const middle = during[Math.floor(during.length / 2)];
    const depth = middle.names.length - 1 - middle.names.lastIndexOf(name);
    await page.mouse.move(x + (width * middle.time_ns) / end, y + 18 * depth + 9);
    await expect(viewer.tooltip).toContainText(name);
  }

  await page.getByRole("application").focus();
  await viewer.press("ArrowDown");
  await expect(viewer.selection).toBeVisible();
});

test("call tree: totals, keys, the hot path and inversion", async ({ viewer }) => {
  await viewer.tab("Call tree");
  const active = viewer.activeRow("Call tree");
  await viewer.select("checkout");
  expect(await values(active)).toEqual([total(all, "checkout"), self(all, "checkout")]);
  await viewer.press("*");
  await expect(viewer.row("Call tree", "add_tax")).toHaveCount(1);

  await viewer.row("Call tree", "price_basket").click();
  await viewer.press("ArrowLeft");
  await expect(active).toHaveAttribute("aria-expanded", "false");
  await expect(viewer.row("Call tree", "add_tax")).toHaveCount(0);
  await viewer.press("ArrowRight", "ArrowRight");
  await expect(active).toContainText("add_tax");
  await viewer.press("ArrowUp", "ArrowLeft", "ArrowLeft");
  await expect(active).toContainText("checkout");

  await viewer.press("i", "Home");
  await expect(active).toContainText("price_basket");
  expect((await values(active))[0]).toBe(self(all, "price_basket"));
});

test("call tree: only the rows in view exist, and End reaches the last", async ({ viewer, page }) => {
  const path = test.info().outputPath("wide.folded");
  const lines = Array.from({ length: 5000 }, (_, index) => `main;f${index} ${5000 - index}\n`);
  writeFileSync(path, lines.join(""));
  await viewer.click("button", "Close the recording");
  await viewer.drop(path);
  await viewer.tab("Call tree");
  await expect(page.getByRole("treegrid")).toHaveAttribute("aria-rowcount", "5002");
  await viewer.press("End");
  await expect(viewer.activeRow("Call tree")).toContainText("f4999");
  expect(await viewer.rows("Call tree").count()).toBeLessThan(50);
});

test("functions: every total equals the command line's, and recursion counts once", async ({ viewer }) => {
  expect(await viewer.selectedWeight()).toBe(weight(all));
  for (const name of ["main", "walk_shelves", "add_tax", "by_price", "malloc"]) {
    expect(await viewer.costOf(name), name).toEqual([self(all, name), total(all, name)]);
  }
  expect(total(all, "walk_shelves")).toBeLessThan(total(all, "main"));
});

test("functions: sorting, and who calls malloc", async ({ viewer, page }) => {
  await viewer.tab("Functions");
  const column = async (index) =>
    Promise.all((await viewer.rows("Functions").all()).map(async (row) => (await values(row))[index]));
  const isDescending = (list) =>
    list.length > 5 && list.every((value, index) => index === 0 || value <= list[index - 1]);
  expect(isDescending(await column(0))).toBe(true);
  await page.getByRole("columnheader", { name: "Total" }).getByRole("button").first().click();
  await viewer.settle();
  expect(isDescending(await column(1))).toBe(true);

  await viewer.click("checkbox", "Inline frames");
  await viewer.search("malloc");
  await viewer.row("Functions", "malloc").click();
  await viewer.settle();
  const inMalloc = all.filter(({ names }) => names.includes("malloc"));
  const callers = page.getByRole("list", { name: "Callers" }).getByRole("button");
  for (const name of ["print_receipts", "print_labels"]) {
    expect(await values(callers.filter({ hasText: name }))).toEqual([total(inMalloc, name)]);
  }
  await callers.filter({ hasText: "print_labels" }).click();
  await expect(page.getByRole("list", { name: "Callees" })).toContainText("malloc");
  await expect(viewer.selection).toContainText(percent(total(all, "print_labels"), weight(all)));
});
