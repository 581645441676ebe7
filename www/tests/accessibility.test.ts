// axe-core on every view, in both colour schemes.

import axe from "axe-core";
import { expect, test } from "./support/viewer";

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe finds nothing serious in the ${colorScheme} scheme`, async ({ viewer, page }) => {
    const check = async (where) => {
      const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const found = serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      expect.soft(found.slice(0, 5), where).toEqual([]);
    };
    await page.emulateMedia({ colorScheme });
    await viewer.open();
    await page.evaluate(axe.source);
    await check("the empty page");

    await viewer.drop("before.spool", "waits.spool", "shop", "src");
    await viewer.select("price_basket");
    await viewer.press("f", "s", "a");
    for (const key of ["8", "7", "6", "5", "4", "3", "2", "1", "ContextMenu", "Escape", "?"]) {
      await viewer.press(key);
      if (key !== "Escape") await check(`after ${key}`);
    }
    await viewer.press("Escape");
    await viewer.click("button", "Save…");
    await check("saving");
  });
}
