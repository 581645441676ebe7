// A first look at the page: it is calm, speaks of drops, and fits a phone.

import { copyFileSync } from "node:fs";
import { fixture, recorder } from "./support/programs";
import { expect, test } from "./support/viewer";

const READING_FLAGS = /--(binaries|source-root|no-system-binaries|time)\b/;

test("a first recording has one line about its binaries, however many they are", async ({ viewer, page }) => {
  const [second, recording] = [test.info().outputPath("till"), test.info().outputPath("two.spool")];
  copyFileSync(fixture("old/shop"), second);
  recorder("-q", "-o", recording, "--", "sh", "-c", `./shop; '${second}'`);
  await viewer.open(recording);
  await expect(page.locator(".banner").filter({ hasText: /binar/i })).toHaveText([
    /^Drop the binaries (shop and till|till and shop) here to add source lines/,
  ]);
});

test("no view names a flag of the commands that read", async ({ viewer, page }) => {
  for (const recording of ["shop.spool", "full.spool"]) {
    await viewer.open(recording);
    await viewer.rows("Hottest functions").first().click();
    await viewer.press("s", "a");
    for (const key of "12345678") {
      await viewer.press(key);
      await expect(page.locator("body")).not.toContainText(READING_FLAGS, { useInnerText: true });
    }
  }
});

/** Runs in the page: the controls and bars that reach past its sides, but for those that can be scrolled to. */
function offTheSide() {
  const parts = document.querySelectorAll(
    "button, input, select, label, h1, h2, p, output, .bar, .grid, .graph, table, dialog",
  );
  const isOff = (part) => {
    const { left, right, width } = part.getBoundingClientRect();
    return width > 0 && (left < 0 || right > innerWidth + 1) && !part.closest(".listing *");
  };
  const names = [...parts].filter(isOff).map((part) => part.textContent.slice(0, 40));
  return document.documentElement.scrollWidth > innerWidth ? [...names, "the page"] : names;
}

for (const width of [360, 740, 1000]) {
  test(`at a width of ${width}, nothing runs off the side`, async ({ viewer, page }) => {
    await viewer.open();
    await page.setViewportSize({ width, height: 740 });
    expect(await page.evaluate(offTheSide)).toEqual([]);
    await page
      .locator("input[type=file]")
      .first()
      .setInputFiles(["before.spool", "waits.spool", "shop", "src/shop.cpp"].map(fixture));
    await viewer.settle();
    await viewer.select("price_basket");
    await viewer.press("f", "s", "a");
    for (const key of "12345678?") {
      await viewer.press(key);
      expect(await page.evaluate(offTheSide), key).toEqual([]);
    }
    await viewer.press("Escape", "4");
    expect((await viewer.rows("Functions").first().locator(".name").boundingBox()).width).toBeGreaterThan(60);
    await viewer.click("button", "Save…");
    expect(await page.evaluate(offTheSide)).toEqual([]);
  });
}
