// The drawer: source and assembly.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, recorder, run, samples, weight } from "./support/programs";
import { expect, test, values } from "./support/viewer";

const source = () => readFileSync(fixture("src/shop.cpp"), "utf8");
const lineOf = (text) =>
  source()
    .split("\n")
    .findIndex((line) => line.includes(text)) + 1;
const atLine = (all, text) =>
  all.filter(({ frames }) =>
    frames.some((frame) => frame.function === "price_basket" && frame.line === lineOf(text)),
  );

test("source comes from a dropped folder, with the cost of each line through inlined code", async ({
  viewer,
  page,
}) => {
  await viewer.open("shop.spool", "shop");
  await viewer.select("price_basket");
  await viewer.press("s");
  await expect(page.getByRole("region", { name: "Source and assembly" })).toContainText("Drop shop.cpp");
  await viewer.drop("src");

  const all = samples("shop.spool");
  await expect(viewer.activeRow("Source")).toContainText("the hot line");
  expect((await values(viewer.activeRow("Source")))[0]).toBe(weight(atLine(all, "the hot line")));
  await expect(page.getByText("changed since the build")).toHaveCount(0);
  const call = viewer.rows("Source").filter({ hasText: "add_tax();" });
  expect((await values(call))[0]).toBe(weight(atLine(all, "add_tax();")));
});

test("a source file that changed since the build is marked", async ({ viewer, page }) => {
  // Only clang records a checksum of each source file.
  const folder = test.info().outputPath("project");
  mkdirSync(folder, { recursive: true });
  const text =
    "volatile long sink;\nint main(void) {\n  for (long i = 0; i < 100000000; i++) sink += i;\n}\n";
  writeFileSync(join(folder, "count.c"), text);
  run("clang", ["-O1", "-gdwarf-5", "count.c", "-o", "count"], folder);
  recorder("-q", "-o", join(folder, "count.spool"), "--", join(folder, "count"));

  await viewer.open(folder);
  await viewer.select("main");
  await viewer.rows("Hottest functions").first().dblclick();
  await expect(viewer.activeRow("Source")).toContainText("sink += i");
  await expect(page.getByText("changed since the build")).toHaveCount(0);
  writeFileSync(join(folder, "count.c"), `// A new first line.\n${text}`);
  await viewer.drop(folder);
  await expect(page.getByText("changed since the build")).toBeVisible();
});

test("assembly has the cost of each instruction, and is linked to the source both ways", async ({
  viewer,
}) => {
  await viewer.open("shop.spool", "shop", "src");
  await viewer.select("price_basket");
  await viewer.press("s", "a");
  const active = viewer.activeRow("Assembly");
  await expect(active).toContainText(`shop.cpp:${lineOf("the hot line")}`);
  const address = await active.getByRole("gridcell").nth(2).innerText();
  const sampledThere = samples("shop.spool").filter(
    ({ frames }) => frames[0]?.module === "shop" && frames[0].address === address,
  );
  expect(weight(sampledThere)).toBeGreaterThan(0);
  expect((await values(active))[1]).toBe(weight(sampledThere));

  await viewer.activeRow("Source").click();
  await viewer.press(...Array(lineOf("the hot line") - lineOf("SPIN(80)")).fill("ArrowUp"));
  await expect(active).toContainText(`shop.cpp:${lineOf("SPIN(80)")}`);
  await viewer.page.getByRole("grid", { name: "Assembly" }).press("Home");
  await expect(viewer.activeRow("Source")).toContainText("void price_basket()");
});
