// Getting files into the page.

import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import {
  binariesOf,
  fixture,
  info,
  onlyWith,
  PAGE,
  recorder,
  ROOT,
  run,
  samples,
  self,
  total,
  weight,
  whileServing,
} from "./support/programs";
import { expect, test } from "./support/viewer";

test("the empty page says how to record, asks nothing of the network, and opens an example", async ({
  viewer,
  page,
}) => {
  const requests = [];
  page.on("request", (request) => request.url().startsWith("blob:") || requests.push(request.url()));
  await viewer.open();
  await expect(page.getByRole("main")).toContainText("recorder -- ./your-program");
  await expect(page.getByRole("main")).toContainText("Nothing is uploaded");
  await viewer.click("button", "Open an example");

  expect(await viewer.selectedWeight()).toBe(weight(samples(`${ROOT}/www/example/example.spool`)));
  await viewer.select("edit_distance");
  await viewer.press("s");
  await expect(page.getByRole("grid", { name: "Source" })).toContainText("row[j + 1]");
  expect(requests).toEqual([PAGE]);
  expect(await page.evaluate(async () => [localStorage.length, await indexedDB.databases()])).toEqual([
    0,
    [],
  ]);
});

test("the page is under 2 MB gzipped", () => {
  expect(gzipSync(readFileSync(new URL(PAGE))).length).toBeLessThan(2_000_000);
});

test("a picked recording opens on the flame graph with names, without any binary", async ({
  viewer,
  page,
}) => {
  await viewer.open();
  await page.locator("input[type=file]").first().setInputFiles(fixture("shop.spool"));
  await viewer.settle();
  await expect(page.getByRole("application", { name: "Flame graph" })).toBeVisible();
  const expected = samples("shop.spool", "--no-system-binaries");
  const [first] = await viewer.rows("Hottest functions").allInnerTexts();
  expect(first).toContain("price_basket");
  expect(await viewer.costOf("price_basket")).toEqual([
    self(expected, "price_basket"),
    total(expected, "price_basket"),
  ]);
});

test("missing binaries are named, and with them the stacks equal the command line's", async ({
  viewer,
  page,
}) => {
  await viewer.open("full.spool");
  const banner = page.getByRole("status").filter({ hasText: /Missing/ });
  await expect(banner).toContainText("shop");
  await expect(banner).toContainText("libc.so.6");

  const binaries = binariesOf("full.spool");
  await viewer.drop(...binaries);
  await expect(banner).toHaveCount(0);
  const flags = onlyWith(binaries);
  const folded = readFileSync(await viewer.save("Folded stacks"), "utf8");
  expect(folded).toContain("checkout;price_basket;add_tax");
  expect(folded).toBe(recorder("export", "full.spool", "--format", "folded", ...flags));
});

test("files are told apart by content, in any order", async ({ viewer, page }) => {
  const [binary, recording] = [
    test.info().outputPath("recording.spool"),
    test.info().outputPath("library.so"),
  ];
  copyFileSync(fixture("shop"), binary);
  copyFileSync(fixture("shop.spool"), recording);
  await viewer.open(binary);
  await expect(page.getByRole("main")).toContainText("Holding 1 file");
  await viewer.drop(recording);
  expect((await viewer.costOf("add_tax"))[1]).toBe(total(samples("shop.spool"), "add_tax"));
});

test("a stripped binary and its debug file are combined", async ({ viewer, page }) => {
  const [stripped, debug] = [test.info().outputPath("stripped"), test.info().outputPath("debug")];
  run("strip", ["-o", stripped, "shop"]);
  run("objcopy", ["--only-keep-debug", "shop", debug]);
  await viewer.open(debug, "shop.spool", stripped);
  await viewer.tab("Binaries");
  const row = page.getByRole("row", { name: /^shop / });
  await expect(row.getByRole("img", { name: "known" })).toHaveCount(4);
  await expect(row).toContainText("strippeddebug");
});

test("a wrong build is named and not used", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await viewer.drop("old/shop");
  await expect(page.getByRole("alert")).toContainText("shop is a different build");
  expect(await viewer.costOf("add_tax")).toEqual([0, 0]);
  await viewer.tab("Binaries");
  await expect(page.getByRole("row", { name: /^shop / })).toContainText("wrong build");
});

test("an archive or a damaged file gets a message, and the page stays as it was", async ({
  viewer,
  page,
}) => {
  const [archive, damaged] = [
    test.info().outputPath("binaries.tar.xz"),
    test.info().outputPath("damaged.spool"),
  ];
  run("tar", ["-cJf", archive, "shop"]);
  writeFileSync(damaged, readFileSync(fixture("shop.spool")).subarray(0, 20));
  await viewer.open("shop.spool");
  await viewer.drop(archive);
  await expect(page.getByRole("alert")).toContainText(/binaries\.tar\.xz.*unpack/i);
  await viewer.drop(damaged);
  await expect(page.getByRole("alert")).toContainText("damaged.spool");
  expect((await viewer.costOf("checkout"))[1]).toBe(total(samples("shop.spool"), "checkout"));
});

test("long work shows progress, leaves the page alive, and can be cancelled", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await page.evaluate(() => {
    const megabyte = new Blob(["main;work;more_work;leaf 1\n".repeat(40_000)]);
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(
      new File(
        Array.from({ length: 900 }, () => megabyte),
        "huge.folded",
      ),
    );
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  });
  await expect(page.getByRole("progressbar")).toBeVisible();
  await viewer.rows("Hottest functions").first().click();
  await expect(viewer.selectedName).toHaveText("price_basket");
  await viewer.click("button", "Cancel");
  await expect(page.getByRole("progressbar")).toHaveCount(0);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("shop.spool");
  expect(await viewer.selectedWeight()).toBe(weight(samples("shop.spool")));
});

test("perf.data opens, and unwinds with dropped binaries", async ({ viewer }) => {
  await viewer.open("perf.data", ...binariesOf("perf.data"));
  const expected = total(samples("perf.data", ...onlyWith(binariesOf("perf.data"))), "checkout");
  expect(expected).toBeGreaterThan(0);
  expect((await viewer.costOf("checkout"))[1]).toBe(expected);
});

test("a dropped perf map names the JIT code in a perf.data", async ({ viewer }) => {
  const [program, recording] = [test.info().outputPath("jit"), test.info().outputPath("perf.data")];
  run("gcc", ["-O2", `${ROOT}/recorder/tests/cases/jit-perf-map/main.c`, "-o", program]);
  run("perf", ["record", "-q", "-N", "-e", "cpu-clock:u", "-g", "-o", recording, program]);
  const map = `/tmp/perf-${info(recording).processes[0].pid}.map`;
  try {
    const expected = total(samples(recording), "jit_spin");
    expect(expected).toBeGreaterThan(0);
    await viewer.open(recording);
    await viewer.drop(map);
    expect((await viewer.costOf("jit_spin"))[1]).toBe(expected);
  } finally {
    rmSync(map);
  }
});

test("folded stacks open", async ({ viewer }) => {
  const path = test.info().outputPath("stacks.txt");
  writeFileSync(path, "main;parse;read 30\nmain;parse 12\nmain;draw 5\n");
  await viewer.open(path);
  expect(await viewer.costOf("parse")).toEqual([12, 42]);
});

test("pprof and the gzipped text of perf script open", async ({ viewer, page }) => {
  const [pprof, script] = [test.info().outputPath("profile"), test.info().outputPath("script")];
  recorder("export", "shop.spool", "--format", "pprof", "-o", pprof);
  await viewer.open(pprof);
  expect((await viewer.costOf("add_tax"))[1]).toBe(total(samples("shop.spool"), "add_tax"));
  const chart = page.getByRole("tab", { name: "Stack chart" });
  await expect(chart.or(page.locator(".ruler"))).toHaveCount(0);
  const sample = (time, frames) => `app 7 ${time}: 1000 cpu-clock:\n${frames}\t10 main (/app)\n\n`;
  writeFileSync(script, gzipSync(sample("1.0", "\t20 parse (/app)\n") + sample("1.1", "")));
  await viewer.open(script);
  expect(await viewer.costOf("main")).toEqual([1000, 2000]);
  await expect(chart).toBeVisible();
});

test("a shared HTML file opens without being run, and a damaged one is named", async ({ viewer, page }) => {
  const [html, damaged] = [test.info().outputPath("shared.html"), test.info().outputPath("damaged.html")];
  recorder("share", "shop.spool", "-o", html);
  const text = readFileSync(html, "utf8");
  writeFileSync(html, `${text}<script>throw new Error("it was run")</script>`);
  writeFileSync(damaged, text.slice(0, text.indexOf('"profile":"') + 100));
  await viewer.open(html);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("shared.html");
  expect((await viewer.costOf("add_tax"))[1]).toBe(total(samples("shop.spool"), "add_tax"));
  await viewer.drop(damaged);
  await expect(page.getByRole("alert")).toContainText("damaged.html: the profile in this page is damaged");
});

test("a share that is not everything never reads as such", async ({ viewer }) => {
  const path = test.info().outputPath("stacks.txt");
  writeFileSync(path, "main;hot 99999\nmain;cold 1\n");
  await viewer.open(path);
  await expect(viewer.row("Hottest functions", "hot")).toContainText("99.9%");
  await expect(viewer.row("Hottest functions", "cold")).toContainText("<0.1%");
});

test("under `recorder view`, binaries and sources arrive without being dropped", async ({ viewer, page }) => {
  await whileServing("shop.spool", async (url) => {
    await page.goto(url);
    await viewer.settle();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("shop.spool");
    await viewer.select("price_basket");
    await viewer.press("s");
    await expect(viewer.activeRow("Source")).toContainText("the hot line");

    // A hosted page reads a dropped folder in another way than one on disk.
    await viewer.drop("src");
    await expect(page.getByText("Added 3 source files")).toBeVisible();
  });
});
