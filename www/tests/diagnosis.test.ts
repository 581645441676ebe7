// Binaries, stack health, the summary, and comparing.

import { copyFileSync, renameSync } from "node:fs";
import { hostname } from "node:os";
import { fixture, info, percent, samples, self, total, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

test("binaries: the missing ones come first, and dropping one repairs the profile in place", async ({
  viewer,
  page,
}) => {
  await viewer.open("full.spool");
  await viewer.click("button", "See binaries");
  const first = page.getByRole("table", { name: "Binaries" }).getByRole("row").nth(1);
  const { modules } = info("full.spool");
  await expect(first).toContainText(modules.find(({ path }) => path.endsWith("/shop")).build_id);
  await expect(first.getByText("missing")).toHaveCount(4);

  await viewer.tab("Call tree");
  await page.getByRole("option").getByText("cashier").click();
  await viewer.drop("shop");
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Call tree");
  const cashier = samples("full.spool", "--thread", "cashier", "--no-system-binaries", "--binaries", "shop");
  expect(await viewer.selectedWeight()).toBe(weight(cashier));
  expect((await viewer.costOf("checkout"))[1]).toBe(total(cashier, "checkout"));
  await viewer.tab("Binaries");
  await expect(first).toContainText("libc.so.6");
  await expect(page.getByRole("row", { name: /^shop / }).getByRole("img", { name: "known" })).toHaveCount(4);
});

test("stack health: a banner, each reason with its remedy, and one sample's steps", async ({
  viewer,
  page,
}) => {
  const { ends } = info("short-copies.spool", "--no-system-binaries");
  await viewer.open("short-copies.spool");
  await viewer.tab("Stack health");
  for (const [end, count] of Object.entries(ends).filter(([, some]) => some)) {
    expect(await values(page.getByRole("region", { name: end, exact: true }))).toEqual([count]);
  }
  const whole = page.getByRole("region", { name: "root", exact: true });
  await whole.getByRole("button", { name: "Explain a sample" }).first().click();
  await expect(page.getByRole("table", { name: "Unwinding steps" })).toContainText(/cfi.*rsp/);
  await expect(whole).toContainText("Stopped: root");

  await viewer.click("button", "Close the recording");
  await viewer.drop("full.spool");
  const cut = info("full.spool", "--no-system-binaries");
  const withStack = cut.samples - cut.ends["no-user-stack"];
  await expect(page.getByRole("main")).toContainText(
    `${percent(withStack - cut.ends.root, withStack)} of stacks are cut`,
  );
  await viewer.tab("Stack health");
  const missing = page.getByRole("region", { name: "missing-binary" });
  await expect(missing.locator(".advice")).toContainText(/binar/);
  await missing.getByRole("button", { name: "Explain a sample" }).first().click();
  await expect(missing).toContainText("Stopped: missing-binary");
});

test("a banner names the setting that adds line tables, and a healthy profile has none", async ({
  viewer,
  page,
}) => {
  await viewer.open("no-lines.spool", "shop-without-lines");
  await expect(page.locator(".banner").filter({ hasText: "-g" })).toHaveCount(1);
  await viewer.open("shop.spool", "shop");
  await expect(page.locator(".banner").filter({ hasText: /-g|cut/ })).toHaveCount(0);
});

test("summary: what was recorded, and CPU time by process", async ({ viewer, page }) => {
  await viewer.open("two-processes.spool");
  await viewer.tab("Summary");
  const facts = info("two-processes.spool");
  const summary = page.getByRole("tabpanel");
  await expect(summary).toContainText("Commandsh -c './shop & old/shop; wait'");
  await expect(summary).toContainText(`Host${hostname()}`);
  await expect(summary).toContainText(`Duration${(facts.duration_ns / 1e9).toFixed(2)} s`);
  await expect(summary).toContainText(`Samples${facts.samples.toLocaleString("en-US")}`);
  await expect(summary).toContainText("Rate999 Hz");
  await expect(summary).toContainText(/CPU time sampled[\d.]+ s \(\d+\.\d%\)/);
  const byProcess = await values(page.getByRole("table", { name: "Processes" }));
  expect(byProcess.reduce((sum, value) => sum + value)).toBe(weight(samples("two-processes.spool")));
});

test("compare: after an edit and a rebuild, the edited function comes first and alone", async ({
  viewer,
  page,
}) => {
  // As the recorder does it: the second recording takes the place of the first.
  const path = test.info().outputPath("recording.spool");
  copyFileSync(fixture("before.spool"), path);
  await viewer.open(path);
  renameSync(path, `${path}.old`);
  copyFileSync(fixture("shop.spool"), path);
  await viewer.drop(path);
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Compare");

  const [before, after] = ["before.spool", "shop.spool"].map((file) => samples(file, "--no-system-binaries"));
  const change = self(after, "price_basket") - self(before, "price_basket");
  const first = viewer.rows("Changes").first();
  await expect(first).toContainText("price_basket");
  expect((await values(first))[0]).toBe(change);
  const changedThemselves = viewer
    .rows("Changes")
    .filter({ has: page.locator(":first-child > :is(.worse, .better)") });
  // The program fixes the time of its own functions. How libc and the kernel divide theirs can really vary.
  const ownNames = /price_basket|checkout|load_catalog|walk_shelves|count_stock|audit|img src/;
  await expect(changedThemselves.filter({ hasText: ownNames })).toHaveCount(1);

  await first.click();
  await viewer.settle();
  await viewer.hoverSelectedBox();
  const [now, , earlier] = await values(viewer.tooltip);
  expect([earlier, now]).toEqual([total(before, "price_basket"), total(after, "price_basket")]);

  // Scaling changes every function, and with that the order.
  await viewer.search("price_basket");
  await viewer.click("button", "Normalized");
  const scaled = (self(before, "price_basket") * weight(after)) / weight(before);
  expect((await values(first))[0] / (self(after, "price_basket") - scaled)).toBeCloseTo(1, 4);
  await viewer.click("button", "Absolute");
  await viewer.click("button", "Swap before and after");
  expect((await values(first))[0]).toBe(-change);
});

test("compare: warns when only one side has inline information", async ({ viewer, page }) => {
  await viewer.open("before.spool", "shop.spool", "shop");
  await expect(page.getByRole("tabpanel").getByRole("status")).toContainText(/inline/i);
});
