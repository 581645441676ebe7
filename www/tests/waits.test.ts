// The table of waits, and the way from it to one of them.

import axe from "axe-core";
import { binariesOf, fixture, recorder } from "./support/programs";
import { expect, test } from "./support/viewer";

test("the waits are those of the command line, and two clicks lead to the longest", async ({
  viewer,
  page,
}) => {
  const { waits } = JSON.parse(recorder("report", fixture("waits.spool"), "--waits", "--json"));
  const forCpu = waits.filter(({ cause }) => cause === "cpu");
  const isShown = (row) => forCpu.indexOf(row) < 3;
  await viewer.open("waits.spool", ...binariesOf("waits.spool"));
  await page.getByRole("tab", { name: "Waits" }).click();
  const rows = page.locator("table.waits tbody tr");
  await expect(rows.locator("td:nth-child(3)")).toHaveText(
    waits.filter(isShown).map(({ count, estimated }) => (estimated ? "~" : "") + count.toLocaleString("en")),
  );
  await page.evaluate(axe.source);
  expect(await page.evaluate("axe.run().then(({ violations }) => violations)")).toEqual([]);

  await rows.first().getByRole("button").click();
  await expect(page.getByRole("tab", { name: "Stack chart" })).toHaveAttribute("aria-selected", "true");
  await page.keyboard.press("b");
  await expect(rows.first().locator("td:nth-child(3)")).toHaveText(/^~?1$/);
  const [{ longest_at: start, longest }] = waits;
  expect(decodeURIComponent(page.url())).toContain(`[${start},${start + longest}]`);
});

test("a recording without waits has no such tab", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await expect(page.getByRole("tab", { name: "Summary" })).toBeVisible();
  await expect(page.getByRole("tab", { name: "Waits" })).toHaveCount(0);
});
