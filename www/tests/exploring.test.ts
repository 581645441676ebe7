// The hot path, the keys, and what the page says where it has nothing to show.

import { writeFileSync } from "node:fs";
import { recorder } from "./support/programs";
import { expect, test } from "./support/viewer";

function folded(text) {
  const path = test.info().outputPath("stacks.folded");
  writeFileSync(path, text);
  return path;
}

test("the hot path ends at the hot function, and not at a stray frame below it", async ({ viewer }) => {
  await viewer.open(
    folded("main;run;work 900\nmain;run;work;interrupt;tick 1\nmain;run 20\nmain;setup 50\n"),
  );
  await viewer.tab("Call tree");
  await viewer.click("button", "Expand the hot path");
  await expect(viewer.selectedName).toHaveText("work");
  await viewer.press("*");
  await expect(viewer.selectedName).toHaveText("work");
});

test("a collapsed row of the call tree says that it hides a match", async ({ viewer }) => {
  await viewer.open(folded("main;work 900\nmain;setup;parse;needle 50\nmain;report;print 40\n"));
  await viewer.tab("Call tree");
  const hiding = viewer.rows("Call tree").filter({ hasText: "match inside" }).locator(".name");
  await viewer.search("needle");
  await expect(hiding).toHaveText(["setup"]);
  await viewer.press("Enter");
  await expect(viewer.activeRow("Call tree")).toContainText("needle");
  await expect(hiding).toHaveCount(0);

  await viewer.click("checkbox", "Invert");
  await viewer.search("report");
  await expect(hiding).toHaveText(["print"]);
});

test("a key does not transform a selected function that is out of sight", async ({ viewer, page }) => {
  await viewer.open("shop.spool", "shop");
  const [whole, crumbs] = [
    await viewer.selectedWeight(),
    page.getByRole("list", { name: "Filters" }).getByRole("listitem"),
  ];
  await viewer.select("malloc");
  await viewer.press("o", "d", "f", "o", "6", "d", "1");
  await expect(crumbs).toHaveCount(0);
  expect(await viewer.selectedWeight()).toBe(whole);
  await viewer.press("d");
  await expect(crumbs).toHaveCount(1);
});

test("the focus returns to the view when what had it goes", async ({ viewer, page }) => {
  await viewer.open("shop.spool", "shop", "src");
  await viewer.select("price_basket");
  await viewer.press("s");
  await viewer.activeRow("Source").click();
  await viewer.press("s");
  await expect(page.getByRole("application")).toBeFocused();
  await viewer.press("f");
  await page.getByRole("button", { name: "Remove: Focus" }).press("Enter");
  await expect(page.getByRole("application")).toBeFocused();
});

test("Esc clears a search that finds nothing, and always leaves the field", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await viewer.tab("Functions");
  await viewer.search("no such function");
  await viewer.press("Escape");
  await expect(page.getByRole("searchbox")).toHaveValue("");
  await expect(page.getByRole("grid", { name: "Functions", exact: true })).toBeFocused();
  await viewer.press("5", "/", "Escape", "1");
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Flame graph");
});

test("where there is no code, the drawer says why, and asks only for a file that would help", async ({
  viewer,
  page,
}) => {
  const drawer = page.getByRole("region", { name: "Source and assembly" });
  const asks = drawer.getByRole("button", { name: "Add the binary" });
  await viewer.open("shop.spool");
  await viewer.select("malloc");
  await viewer.press("s", "a");
  await expect(asks).toHaveCount(2);
  await viewer.press("C");
  await viewer.select("libc.so.6 (library)");
  await expect(drawer.getByText("a whole collapsed library")).toHaveCount(2);
  await expect(asks).toHaveCount(0);

  await viewer.open(folded("main;work 9\n"));
  await viewer.select("work");
  await viewer.press("s");
  await expect(drawer).toContainText("only its name");
  await expect(asks).toHaveCount(0);
});

test("explaining a sample of a merged file says why it has no rules", async ({ viewer, page }) => {
  const merged = test.info().outputPath("merged.spool");
  recorder("merge", "shop.spool", "before.spool", "-o", merged);
  await viewer.open(merged);
  await viewer.tab("Stack health");
  await viewer.click("button", "Explain a sample");
  await expect(page.getByRole("tabpanel")).toContainText(
    "merged file holds finished stacks and no stack memory",
  );
  const steps = page.getByRole("table", { name: "Unwinding steps" });
  await expect(steps.getByRole("columnheader")).toHaveText(["Step", "Frame", "Found by"]);
});
