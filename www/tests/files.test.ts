// What the page says of files is true, and it keeps what it was given.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import {
  fixture,
  onlyWith,
  RECORDER,
  recorder,
  run,
  samples,
  total,
  weight,
  whileServing,
} from "./support/programs";
import { expect, test, values } from "./support/viewer";

function place(name) {
  const path = test.info().outputPath(name);
  mkdirSync(dirname(path), { recursive: true });
  return path;
}

function copied(from, name) {
  copyFileSync(fixture(from), place(name));
  return place(name);
}

function written(name, content) {
  writeFileSync(place(name), content);
  return place(name);
}

const notices = (page) => page.locator(".notices");
const title = (page) => page.getByRole("heading", { level: 1 });
const side = (page, role) => page.locator(".compare-side").filter({ hasText: new RegExp(`^${role}`) });
const inlinedTotal = (file, binary) => total(samples(file, ...onlyWith([binary])), "add_tax");
const complaint = (...args) => spawnSync(RECORDER, args, { cwd: fixture("."), encoding: "utf8" }).stderr;

test("a rebuilt binary and a cut one are refused, even after the right one", async ({ viewer, page }) => {
  const whole = readFileSync(fixture("shop"));
  await viewer.open("shop.spool", "shop");
  await viewer.drop("old/shop");
  await expect(page.getByRole("alert")).toContainText("shop is a different build");
  await expect(notices(page)).toContainText("0 of 1 binary matched");
  await viewer.drop(copied("old/shop", "renamed"));
  await expect(page.getByRole("alert")).toContainText("renamed matches no program or library");
  for (const size of [3000, whole.length - 100]) {
    const cut = written(`${size}/shop`, whole.subarray(0, size));
    await viewer.drop(cut);
    await expect(notices(page)).toHaveText(
      new RegExp(`^shop: this binary is cut short \\(${size} of ${whole.length} bytes\\)[^.]*$`),
    );
    expect(complaint("report", "shop.spool", "--binaries", cut)).toContain(
      "is not used: this binary is cut short",
    );
  }
  expect((await viewer.costOf("add_tax"))[1]).toBe(inlinedTotal("shop.spool", "shop"));
});

test("the binaries in an archive, and those of the baseline, count as matched", async ({ viewer, page }) => {
  copied("shop", "cache/.build-id/12/3456/elf");
  run("tar", ["-cjf", place("perf.data.tar.bz2"), "-C", place("cache"), ".build-id"]);
  await viewer.open("before.spool", "shop.spool");
  for (const file of [place("perf.data.tar.bz2"), "old/shop"]) {
    await viewer.drop(file);
    await expect(notices(page)).toHaveText("1 of 1 binary matched this recording.");
  }
});

for (const [size, padding] of Object.entries({ small: 0, "very large": 2 ** 31 })) {
  test(`the baseline keeps its frames when its ${size} binary is rebuilt in place`, async ({
    viewer,
    page,
  }) => {
    const binary = copied("old/shop", "shop");
    if (padding) truncateSync(binary, padding);
    await viewer.open("before.spool", binary);
    copied("shop", "shop");
    await viewer.drop("shop.spool", binary);
    await expect(page.getByRole("alert")).toHaveText(
      padding ? [/shop has changed on disk.*before.spool keeps/] : [],
    );
    await viewer.search("add_tax");
    await viewer.rows("Changes").first().waitFor();
    expect((await values(viewer.row("Changes", "add_tax"))).slice(2)).toEqual(
      [
        samples("before.spool", ...onlyWith(["old/shop"])).filter(({ names }) => names[0] === "add_tax"),
        samples("shop.spool", ...onlyWith(["shop"])).filter(({ names }) => names[0] === "add_tax"),
      ].map(weight),
    );
  });
}

test("source and assembly outlive their files, and a copy is not judged by its time", async ({
  viewer,
  page,
}) => {
  const files = [copied("shop", "project/shop"), copied("src/shop.cpp", "project/src/shop.cpp")];
  utimesSync(files[1], new Date(2100, 0), new Date(2100, 0));
  await viewer.open("shop.spool", place("project"));
  for (const file of files) writeFileSync(file, "gone");
  await viewer.select("price_basket");
  await viewer.press("s", "a");
  await expect(viewer.activeRow("Source")).toContainText("the hot line");
  await expect(viewer.activeRow("Assembly")).toContainText("shop.cpp");
  await expect(page.getByText("changed since the build")).toHaveCount(0);
});

test("a shared file says that it is final, and a binary adds its assembly", async ({ viewer, page }) => {
  const shared = place("bare.spool");
  recorder("share", "shop.spool", "--no-system-binaries", "-o", shared);
  await viewer.open(shared);
  await expect(page.locator(".banner").filter({ hasText: "source lines" })).toHaveText(
    /no source lines.* for shop\. This profile is final/,
  );
  await viewer.select("price_basket");
  await viewer.press("s", "a");
  await viewer.drop("shop");
  await expect(notices(page)).toContainText("1 of 1 binary matched this recording. This profile is final");
  await expect(page.locator(".pane").first()).toContainText("This profile is final");
  await expect(viewer.activeRow("Assembly")).toContainText("shop.cpp");

  expect(recorder("report", shared).replaceAll(/\s+/g, " ")).toContain("A shared file is final");
  expect(recorder("report", shared)).not.toContain("--binaries");
  expect(complaint("report", shared, "--binaries", "shop")).toContain("a shared file is final");
});

test("another recording gets a fresh view, also after Back", async ({ viewer, page }) => {
  const crumbs = page.getByRole("list", { name: "Filters" }).getByRole("listitem");
  const other = written("other.folded", "main;other 7\n");
  for (const closes of [false, true]) {
    await viewer.open("shop.spool");
    await page.getByRole("option").getByText("cashier").click();
    await viewer.select("checkout");
    await viewer.press("f", "i");
    await expect(crumbs).toHaveCount(2);
    if (closes) await viewer.click("button", "Close the recording");
    await viewer.drop(other);
    for (let step = 0; step < 3; step++) {
      expect(await viewer.selectedWeight()).toBe(7);
      await expect(crumbs).toHaveCount(0);
      await page.goBack();
      await viewer.settle();
    }
  }
});

test("the run that was recorded earlier is the baseline, and namesakes are told apart", async ({
  viewer,
  page,
}) => {
  const [later, earlier] = [
    copied("shop.spool", "b/recording.spool"),
    copied("before.spool", "a/recording.spool"),
  ];
  utimesSync(later, new Date(2001, 0), new Date(2001, 0));
  for (const drops of [[[later, earlier]], [[later], [earlier]]]) {
    await viewer.open();
    for (const files of drops) await viewer.drop(...files);
    expect(await values(side(page, "Before"))).toEqual([weight(samples(earlier))]);
    expect(await values(side(page, "After"))).toEqual([weight(samples(later))]);
    const labels = await page.locator(".compare-side .clipped").allInnerTexts();
    expect(new Set(labels).size).toBe(2);
    await expect(title(page)).toHaveText(labels[1]);
  }
});

test("two runs of the same second are in order too", async ({ viewer, page }) => {
  for (const name of ["z", "a"]) recorder("-q", "-o", place(`${name}.spool`), "--", "true");
  utimesSync(place("a.spool"), new Date(2001, 0), new Date(2001, 0));
  await viewer.open(place("a.spool"), place("z.spool"));
  await expect(side(page, "Before")).toContainText("z.spool");
});

test("text that ends in a number is not taken for the recording beside it", async ({ viewer, page }) => {
  const files = [
    copied("shop.spool", "run/shop.spool"),
    written("run/NOTES", "Build 42\n"),
    written("run/main.c", "// Copyright 2024\nint a; int b;\nint main() {}\n"),
  ];
  written("run/later.folded", "main;work 1\n");
  for (const dropped of [[place("run")], files]) {
    await viewer.open(...dropped);
    await expect(title(page)).toHaveText("shop.spool");
    await expect(page.getByRole("tab", { selected: true })).toHaveText("Flame graph");
    await expect(page.getByRole("alert")).toHaveCount(0);
  }
});

test("a recording is not compared with itself", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await viewer.drop(copied("shop.spool", "again.spool"));
  await expect(notices(page)).toContainText("again.spool is the same recording that is already open");
  await expect(title(page)).toHaveText("shop.spool");
  await viewer.open("shop.spool", place("again.spool"));
  await expect(notices(page)).toContainText("nothing to compare");
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Flame graph");
});

test("a folder's shared page opens, and a folder of nothing useful says so", async ({ viewer, page }) => {
  recorder("share", "shop.spool", "-o", place("inbox/shared.html"));
  written("pictures/cat.png", Buffer.from([0x89, 0, 0, 0]));
  await viewer.open(place("pictures"));
  await expect(notices(page)).toContainText("no recordings, binaries or sources");
  await viewer.drop(place("inbox"));
  expect(await viewer.selectedWeight()).toBe(weight(samples("shop.spool")));
});

test("what comes with a damaged recording is kept", async ({ viewer, page }) => {
  const damaged = written("damaged.spool", readFileSync(fixture("shop.spool")).subarray(0, 20));
  for (const drops of [
    [[damaged, "shop"], ["shop.spool"]],
    [["shop.spool"], [damaged, "shop"]],
    [[damaged, "shop.spool", "shop"]],
  ]) {
    await viewer.open();
    for (const files of drops) {
      await viewer.drop(...files);
      await expect(page.getByRole("alert")).toHaveText(files.includes(damaged) ? [/^damaged.spool: /] : []);
    }
    expect((await viewer.costOf("add_tax"))[1]).toBe(inlinedTotal("shop.spool", "shop"));
  }
});

test("`recorder view` keeps the order that it is given, and judges a source by the later build", async ({
  viewer,
  page,
}) => {
  await whileServing(["shop.spool", "before.spool"], async (url) => {
    await page.goto(url);
    await viewer.settle();
    await expect(side(page, "Before")).toContainText("shop.spool");
  });
  await whileServing(["before.spool", "shop.spool"], async (url) => {
    await page.goto(url);
    await viewer.settle();
    await viewer.select("price_basket");
    await viewer.press("s");
    await expect(viewer.activeRow("Source")).toContainText("the hot line");
    await expect(page.getByText("changed since the build")).toHaveCount(0);
  });
});

test("a very large binary that changes on disk is named, and the open profile loses nothing", async ({
  viewer,
  page,
}) => {
  const binary = copied("shop", "shop");
  truncateSync(binary, 2 ** 31);
  await viewer.open("shop.spool", binary);
  writeFileSync(binary, "gone");
  await viewer.drop("old/shop");
  await expect(page.getByRole("alert").first()).toContainText("shop has changed on disk");
  expect((await viewer.costOf("add_tax"))[1]).toBe(inlinedTotal("shop.spool", "shop"));
});

test("a focus on nameless code is removed once a binary names that code", async ({ viewer, page }) => {
  const folder = dirname(written("count.c", "volatile int n; int main(void) { while (n < 200000000) n++; }"));
  run("sh", ["-ec", "gcc -O1 -g count.c -o named; strip named -o count"], folder);
  run(RECORDER, ["-q", "--", "./count"], folder);
  const recording = place("recording.spool");
  const { functions } = JSON.parse(recorder("report", recording, "--json", "--no-system-binaries"));
  const { function: name } = functions.find((row) => row.function.startsWith("count+0x"));
  await viewer.open(recording);
  const whole = await viewer.selectedWeight();
  await viewer.select(name);
  await viewer.press("f");
  expect(await viewer.urlField("transforms")).toBeTruthy();

  await viewer.drop(place("named"));
  await expect(notices(page)).toContainText(`The code at ${name} now goes by another name`);
  expect(await viewer.selectedWeight()).toBe(whole);
  expect((await viewer.costOf("main"))[1]).toBe(
    total(samples(recording, ...onlyWith([place("named")])), "main"),
  );
});
