// Search, transforms, names, the URL and the keys.

import { PAGE, percent, samples, self, total, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

let all;
test.beforeAll(() => {
  all = samples("shop.spool", "--no-system-binaries", "--binaries", "shop");
});
test.beforeEach(({ viewer }) => viewer.open("shop.spool", "shop"));

test("search by text or regex gives the matched share, and Enter cycles", async ({ viewer, page }) => {
  const outcome = page.getByRole("status", { name: "Matches" });
  const graph = page.getByRole("application");
  const plain = await graph.screenshot();
  await viewer.press("/");
  await page.keyboard.type("PRINT_");
  await expect(outcome).toHaveText(
    percent(total(all, "print_receipts") + total(all, "print_labels"), weight(all)),
  );
  await viewer.settle();
  expect(await graph.screenshot()).not.toEqual(plain);
  for (const name of ["print_receipts", "print_labels", "print_receipts"]) {
    await viewer.press("Enter");
    await expect(viewer.selectedName).toHaveText(name);
  }
  await expect(outcome).toContainText("1/2");

  await viewer.click("button", "Regular expression");
  await viewer.press("Control+f");
  await page.keyboard.type("^(walk|load)_");
  await viewer.settle();
  expect(await values(outcome)).toEqual([total(all, "walk_shelves") + total(all, "load_catalog")]);
  await page.keyboard.type("(");
  await expect(outcome).toHaveText("Invalid");
});

test("focus equals --focus, and is a breadcrumb that can be removed", async ({ viewer, page }) => {
  await viewer.select("checkout");
  await viewer.press("f");
  expect(await viewer.selectedWeight()).toBe(weight(samples("shop.spool", "--focus", "checkout")));
  expect(await viewer.costOf("cashier")).toEqual([0, 0]);
  await page.getByRole("button", { name: "Remove: Focus checkout" }).click();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(all));
});

test("merge, drop and collapse", async ({ viewer, page }) => {
  await viewer.select("price_basket");
  await viewer.press("m");
  expect((await viewer.costOf("checkout"))[0]).toBe(self(all, "checkout") + self(all, "price_basket"));

  await viewer.select("checkout");
  await viewer.press("c");
  expect(await viewer.costOf("checkout")).toEqual([total(all, "checkout"), total(all, "checkout")]);

  await viewer.tab("Flame graph");
  await viewer.select("load_catalog");
  const { x, y } = await viewer.selectedBox();
  await page.mouse.click(x, y, { button: "right" });
  await viewer.click("menuitem", "Drop its samples");
  expect(await viewer.selectedWeight()).toBe(weight(all) - total(all, "load_catalog"));
  await expect(page.getByRole("list", { name: "Filters" }).getByRole("listitem")).toHaveCount(3);
});

test("collapse recursion and a library", async ({ viewer }) => {
  await viewer.select("walk_shelves");
  await viewer.press("r");
  await viewer.hoverSelectedBox();
  expect(await values(viewer.tooltip)).toEqual([total(all, "walk_shelves"), self(all, "walk_shelves")]);

  await viewer.select("malloc");
  await viewer.press("C");
  expect(await viewer.costOf("malloc")).toEqual([0, 0]);
  const inLibc = all.filter(({ frames }) => frames[0]?.module === "libc.so.6");
  expect((await viewer.costOf("libc.so.6 (library)"))[0]).toBe(weight(inLibc));
});

test("one switch folds libraries into their callers, and one hides inline frames", async ({ viewer }) => {
  await viewer.press("n");
  const physical = samples("shop.spool", "--no-inline");
  expect(await viewer.costOf("add_tax")).toEqual([0, 0]);
  expect((await viewer.costOf("price_basket"))[0]).toBe(self(physical, "price_basket"));

  await viewer.click("checkbox", "Only my code");
  expect(await viewer.costOf("malloc")).toEqual([0, 0]);
  const innermostOwn = ({ frames }) =>
    frames.find((frame) => frame.module === "shop" && !frame.function?.endsWith("@plt"));
  const expected = weight(physical.filter((sample) => innermostOwn(sample)?.function === "print_receipts"));
  expect((await viewer.costOf("print_receipts"))[0]).toBe(expected);
  expect(await viewer.selectedWeight()).toBe(weight(all));
});

test("a template's name is shortened, and whole in the tooltip and the clipboard", async ({
  viewer,
  page,
  context,
}) => {
  const full = all.flatMap(({ names }) => names).find((name) => name?.endsWith("::audit"));
  expect(full).toContain("std::pair<int, long>");
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await viewer.select("audit");
  await expect(viewer.selectedName).toHaveText(/^shop::Ledger(<…>)?::audit$/);
  await viewer.hoverSelectedBox();
  await expect(viewer.tooltip).toContainText(full);
  await viewer.press("y");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(full);
});

test("Back undoes, and a URL restores the view", async ({ viewer, page }) => {
  await viewer.select("checkout");
  await viewer.press("f", "i", "3");
  const url = page.url();
  await page.goBack();
  await page.goBack();
  await expect(page.getByRole("checkbox", { name: "Invert" })).not.toBeChecked();
  await page.goBack();
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(all));

  await page.goto("about:blank");
  await page.goto(url);
  await viewer.drop("shop.spool", "shop");
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Call tree");
  await expect(page.getByRole("checkbox", { name: "Invert" })).toBeChecked();
  expect(await viewer.selectedWeight()).toBe(total(all, "checkout"));
});

test("a garbled URL gives the default view", async ({ viewer, page }) => {
  await page.goto(
    `${PAGE}#tab=__proto__&range=[9,1]&threads={&transforms=[null]&node=-1&flameZoom=[5,9e99]&function=7`,
  );
  await viewer.settle();
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Flame graph");
  expect(await viewer.selectedWeight()).toBe(weight(all));
});

test("? lists the keys, and the menu works without a mouse", async ({ viewer, page }) => {
  await viewer.press("?");
  await expect(page.getByRole("dialog", { name: "Keys" })).toContainText("Collapse its recursion");
  await viewer.press("Escape");
  await viewer.select("checkout");
  await viewer.press("ContextMenu");
  await expect(page.getByRole("menuitem", { name: "Focus on the function" })).toBeFocused();
  await viewer.press("ArrowDown", "ArrowDown", "Enter");
  expect(await viewer.selectedWeight()).toBe(weight(all) - total(all, "checkout"));
  await expect(page.getByRole("application")).toBeFocused();
});

test("names with markup, quotes and other scripts show as typed", async ({ viewer, page }) => {
  const name = "<img src=x onerror=alert(1)>'名前'&amp";
  await expect(page.getByRole("listbox", { name: "Threads" })).toContainText('<b>"日本"</b>');
  await viewer.select("名前");
  await expect(viewer.selection).toContainText(name);
  await expect(viewer.selection).toContainText('<i>"файл".cpp');
  await viewer.hoverSelectedBox();
  await expect(viewer.tooltip).toContainText(name);
  await viewer.press("f", "s", "a");
  await expect(page.getByRole("list", { name: "Filters" })).toContainText(name);
  for (const key of "12345678") {
    await viewer.press(key);
    await expect(page.locator("img, b, i:not(.mark)")).toHaveCount(0);
  }
});
