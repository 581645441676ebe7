// What is saved is what was seen, or the dialog says what is left out.

import { copyFileSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { allSamples, fixture, recorder, samples, weight, whileServing } from "./support/programs";
import { expect, test, values } from "./support/viewer";

const AS_DROPPED = ["--no-system-binaries", "--binaries", "shop"];
const leftOut = (page) => page.getByRole("list", { name: "Left out" });

async function reopen(viewer, html) {
  await viewer.page.goto("about:blank");
  await viewer.page.goto(pathToFileURL(html).href);
  await viewer.settle();
}

test("a drop and then a focus leave the same time in the saved page", async ({ viewer }) => {
  await viewer.open("shop.spool", "shop");
  await viewer.tab("Functions");
  await viewer.select("add_tax");
  await viewer.press("d");
  await viewer.select("price_basket");
  await viewer.press("f");
  const expected = weight(samples("shop.spool", "--focus", "price_basket", "--drop", "add_tax"));
  expect(await viewer.selectedWeight()).toBe(expected);
  await reopen(viewer, await viewer.save("HTML page"));
  expect(await viewer.selectedWeight()).toBe(expected);
});

test("an export has only my code when the screen has", async ({ viewer }) => {
  await viewer.open("shop.spool", "shop");
  await viewer.press("o");
  const expected = recorder("export", "shop.spool", "--format", "folded", "--own-code", ...AS_DROPPED);
  expect(expected).not.toContain("__libc_start");
  expect(readFileSync(await viewer.save("Folded"), "utf8")).toBe(expected);
});

test("an export without the filters keeps the measure", async ({ viewer, page }) => {
  await viewer.open("waits.spool");
  await page.evaluate(() => (location.hash = "measure=waiting&ownCode=true"));
  await viewer.settle();
  await viewer.click("button", "Save…");
  await page.getByRole("checkbox", { name: "Keep only" }).uncheck();
  await viewer.press("Escape");
  const lines = readFileSync(await viewer.save("Samples"), "utf8")
    .trimEnd()
    .split("\n");
  const waits = allSamples("waits.spool").filter(({ state }) => state === "waiting");
  expect(weight(lines.map((line) => JSON.parse(line)))).toBe(weight(waits));
});

test("the dialog says that a file without lines is final", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await viewer.click("button", "Save…");
  await expect(leftOut(page)).toContainText(
    "lacks source lines and inlined functions for shop, and is final",
  );
  await viewer.press("Escape");
  await viewer.drop("shop");
  await viewer.click("button", "Save…");
  await expect(leftOut(page)).toBeHidden();
});

test("a source that was edited after it was added is saved as it was, or is said to be left out", async ({
  viewer,
  page,
}) => {
  const source = join(test.info().outputPath("src"), "shop.cpp");
  mkdirSync(join(source, ".."), { recursive: true });
  copyFileSync(fixture("src/shop.cpp"), source);
  utimesSync(source, new Date(), new Date(Date.now() + 60_000));
  await viewer.open("shop.spool", "shop");
  await viewer.click("button", "Save…");
  await page.getByRole("checkbox", { name: "Include the source" }).check();
  await expect(leftOut(page)).toContainText(/Sources that could not be read are left out: .*shop\.cpp/);
  await viewer.press("Escape");

  await viewer.drop(source);
  await viewer.select("price_basket");
  await viewer.press("s");
  await expect(page.getByText("This file is newer than the build")).toBeVisible();
  writeFileSync(source, "edited");
  expect(recorder("info", "--strings", await viewer.save("Shared .spool"))).toContain("the hot line");
});

test("sources that `view` no longer serves are said to be left out", async ({ viewer, page }) => {
  await whileServing("shop.spool", async (url) => {
    await page.goto(url);
    await viewer.settle();
  });
  // The browser logs each request that fails.
  page.removeAllListeners("console");
  await viewer.click("button", "Save…");
  await page.getByRole("checkbox", { name: "Include the source" }).check();
  await expect(leftOut(page)).toContainText(/Sources that could not be read are left out: .*shop\.cpp/);
});

test("a page that is saved from Compare opens at the comparison", async ({ viewer, page }) => {
  await viewer.open("before.spool", "shop.spool", "shop", "old");
  const figures = async () => values(page.getByRole("tabpanel"));
  const shown = await figures();
  expect(shown.length).toBeGreaterThan(4);
  const html = await viewer.save("HTML page", "Remove arguments");
  await reopen(viewer, html);
  await expect(page.getByRole("tab", { name: "Compare" })).toHaveAttribute("aria-selected", "true");
  expect(await figures()).toEqual(shown);
  await viewer.open(html);
  expect(await figures()).toEqual(shown);

  await viewer.tab("Flame graph");
  await viewer.click("button", "Save…");
  await expect(leftOut(page)).toContainText("The baseline is left out");
});

test("the menu settles whose code is whose, and a redacted file keeps that", async ({ viewer, page }) => {
  await viewer.open("shop.spool", "shop");
  await viewer.tab("Functions");
  await viewer.press("o");
  const [, taxes] = await viewer.costOf("add_tax");
  expect(taxes).toBeGreaterThan(0);
  await viewer.row("Functions", "add_tax").click({ button: "right" });
  await viewer.click("menuitem", "Count as someone else's code…");
  await viewer.click("menuitem", "function add_tax");
  await expect(page.getByRole("list", { name: "Filters" })).toContainText("Not mine");
  expect(await viewer.costOf("add_tax")).toEqual([0, 0]);

  await viewer.press("o");
  const shared = await viewer.save("Shared .spool", "Remove arguments");
  const ownCode = (...args) => recorder("export", "--format", "folded", "--own-code", ...args);
  expect(ownCode(shared)).toBe(ownCode("shop.spool", "--not-own", "add_tax", ...AS_DROPPED));

  await viewer.press("o");
  await viewer.click("button", "Remove: Not mine function add_tax");
  expect((await viewer.costOf("add_tax"))[1]).toBe(taxes);
});

test("search finds a function by the name that is shown, and says when a pattern is invalid", async ({
  viewer,
  page,
}) => {
  const file = test.info().outputPath("shapes.folded");
  writeFileSync(
    file,
    "main;<shapes::Circle as shapes::Shape>::area 75\nmain;shapes::Circle::grow 24\nmain 1\n",
  );
  await viewer.open(file);
  const outcome = page.getByRole("status", { name: "Matches" });
  const expected = {
    "Circle::area": "75.0%",
    "Circle::": "99.0%",
    "grow ": "24.0%",
    "as shapes::Shape": "75.0%",
  };
  for (const [text, share] of Object.entries(expected)) {
    await viewer.search(text);
    await expect(outcome, text).toHaveText(share);
  }
  await viewer.click("button", "Regular expression");
  await viewer.search("are(?=a)");
  await expect(outcome).toHaveText("Invalid");
});
