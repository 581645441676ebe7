// Shared files and exports, from the page and into it.

import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { FIXTURES, RECORDER, recorder, ROOT, run, samples, total, weight } from "./support/programs";
import { expect, EXPORTS, test, values } from "./support/viewer";

const AS_DROPPED = ["--no-system-binaries", "--binaries", "shop"];

test("a shared HTML file needs neither the program, its sources nor the recording", async ({
  viewer,
  page,
}) => {
  const folder = test.info().outputPath("project");
  const html = test.info().outputPath("shared.html");
  mkdirSync(folder, { recursive: true });
  run("cp", [join(ROOT, "www/tests/programs/shop.cpp"), folder]);
  run("g++", ["-O2", "-g", "-pthread", "shop.cpp", "-o", "shop"], folder);
  run(RECORDER, ["-q", "--", "./shop"], folder);
  run(RECORDER, ["share", "recording.spool", "--sources", "-o", html], folder);
  const all = samples(join(folder, "recording.spool"));
  rmSync(folder, { recursive: true });

  await page.context().setOffline(true);
  await page.goto(pathToFileURL(html).href);
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(weight(all));
  await viewer.select("add_tax");
  await viewer.press("s", "a");
  await expect(viewer.activeRow("Source")).toContainText("SPIN(80)");
  expect((await values(viewer.activeRow("Source")))[0]).toBe(total(all, "add_tax"));
  await expect(viewer.activeRow("Assembly")).toContainText("shop.cpp");
});

test("the page saves an HTML file that opens where its author was, and can be saved again", async ({
  viewer,
  page,
}) => {
  await viewer.open("shop.spool", "shop", "src");
  await page.getByRole("option").getByText("cashier").click();
  await viewer.drag(page.locator(".timeline-merged canvas"), 0.02, 0.6);
  const shownWeight = await viewer.selectedWeight();
  expect(shownWeight).toBeLessThanOrEqual(weight(samples("shop.spool", "--thread", "cashier")));
  await viewer.tab("Call tree");
  await viewer.select("price_basket");
  await viewer.press("s");
  let html;
  for (let generation = 0; generation < 2; generation++) {
    html = await viewer.save("HTML page", "Include the source");
    await page.goto("about:blank");
    await page.goto(pathToFileURL(html).href);
    await viewer.settle();
    await expect(viewer.activeRow("Call tree")).toContainText("price_basket");
    await expect(viewer.activeRow("Source")).toContainText("the hot line");
    expect(await viewer.selectedWeight()).toBe(shownWeight);
  }
  await viewer.open(html);
  expect(await viewer.selectedWeight()).toBe(shownWeight);
});

test("the page saves a redacted .spool that the command line reads", async ({ viewer }) => {
  await viewer.open("shop.spool", "shop");
  const shared = await viewer.save("Shared .spool", "Remove arguments");
  const folded = (...args) => recorder("export", "--format", "folded", ...args);
  expect(folded(shared)).toBe(folded("shop.spool", ...AS_DROPPED));
  const described = recorder("info", shared, "--json");
  expect(described).not.toContain(FIXTURES);
  expect(described).not.toContain(`"${hostname()}"`);

  await viewer.open(shared);
  expect((await viewer.costOf("add_tax"))[1]).toBe(total(samples("shop.spool"), "add_tax"));
});

test("redaction covers the exports too", async ({ viewer }) => {
  await viewer.open("shop.spool", "shop");
  const exported = async (...options) => readFileSync(await viewer.save("Firefox", ...options), "utf8");
  expect(await exported()).toContain(FIXTURES);
  const redacted = await exported("Remove arguments");
  expect(redacted).toContain("price_basket");
  expect(redacted).not.toContain(FIXTURES);
});

test("each export equals the command line's", async ({ viewer }) => {
  await viewer.open("shop.spool", "shop");
  for (const [format, title] of Object.entries(EXPORTS)) {
    const expected = test.info().outputPath(`expected.${format}`);
    recorder("export", "shop.spool", "--format", format, "-o", expected, ...AS_DROPPED);
    const content = (path) => (format === "pprof" ? gunzipSync(readFileSync(path)) : readFileSync(path));
    expect(content(await viewer.save(title)).equals(content(expected)), format).toBe(true);
  }
});

test("what is saved has the transforms that are on screen", async ({ viewer, page }) => {
  await viewer.open("shop.spool", "shop");
  await viewer.tab("Functions");
  await viewer.select("add_tax");
  await viewer.press("d");
  await viewer.select("price_basket");
  await viewer.press("m");
  const transforms = ["--drop", "add_tax", "--merge", "price_basket"];
  const expected = recorder("export", "shop.spool", "--format", "folded", ...transforms, ...AS_DROPPED);
  expect(expected).not.toMatch(/add_tax|price_basket/);
  expect(readFileSync(await viewer.save("Folded"), "utf8")).toBe(expected);

  const shownWeight = await viewer.selectedWeight();
  const html = await viewer.save("HTML page");
  await page.goto("about:blank");
  await page.goto(pathToFileURL(html).href);
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(shownWeight);
});

test("a redacted page keeps the effect of a transform that names a folder", async ({ viewer, page }) => {
  const folder = test.info().outputPath("project");
  for (const part of ["a", "b"]) {
    mkdirSync(join(folder, part), { recursive: true });
    const spin = "for (volatile long i = 0; i < 100000000; i++);";
    const text = `__attribute__((noipa)) static void parse(void) { ${spin} } void ${part}(void) { parse(); }`;
    writeFileSync(join(folder, part, "util.c"), text);
  }
  writeFileSync(join(folder, "main.c"), "void a(void), b(void); int main(void) { a(); b(); }");
  run("gcc", ["-O1", "-g", "main.c", "a/util.c", "b/util.c", "-o", "app"], folder);
  run(RECORDER, ["-q", "--", "./app"], folder);

  await viewer.open(folder);
  await viewer.tab("Functions");
  await viewer.select("parse (b/util.c)");
  await viewer.press("f");
  const shownWeight = await viewer.selectedWeight();
  await viewer.click("button", "Save…");
  await page.getByRole("checkbox", { name: "Keep only" }).uncheck();
  await page.getByRole("checkbox", { name: "Remove arguments" }).check();
  const started = page.waitForEvent("download");
  await page.getByRole("button", { name: /^HTML page/ }).click();
  const html = test.info().outputPath("redacted.html");
  await (await started).saveAs(html);
  await page.goto(pathToFileURL(html).href);
  await viewer.settle();
  expect(await viewer.selectedWeight()).toBe(shownWeight);
});

test("a page that is shared with wall time opens at that", async ({ viewer, page }) => {
  const html = test.info().outputPath("wall.html");
  recorder("share", "waits.spool", "-e", "wall", "-o", html);
  await page.goto(pathToFileURL(html).href);
  await viewer.settle();
  expect(page.url()).toContain("measure=wall");
});
