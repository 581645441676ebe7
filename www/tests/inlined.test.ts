// Source and assembly, linked through inlined code.

import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fixture, recorder, ROOT, run } from "./support/programs";
import { expect, test, values } from "./support/viewer";

const FOLDER = fixture("inlined");
const at = (name) => join(FOLDER, name);
const lineOf = (file, text) =>
  readFileSync(at(file), "utf8")
    .split("\n")
    .findIndex((line) => line.includes(text)) + 1;
const reported = (file, name, ...flags) =>
  JSON.parse(recorder("report", at(file), "--function", name, "--assembly", "--json", ...flags)).functions[0];

test.use({ viewport: { width: 1700, height: 1000 } });

// In one worker, since a second would record over the files that the first is reading.
test.describe.configure({ mode: "default" });

test.beforeAll(() => {
  mkdirSync(FOLDER, { recursive: true });
  for (const name of ["layers.rs", "descent.c", "descent.h"])
    copyFileSync(join(ROOT, "www/tests/programs", name), at(name));
  run("rustc", ["-O", "-g", "layers.rs"], FOLDER);
  run("gcc", ["-O1", "-g", "descent.c", "-o", "descent"], FOLDER);
  for (const name of ["layers", "descent"]) {
    recorder("-q", "-o", at(`${name}.spool`), "--", at(name));
    recorder("share", at(`${name}.spool`), "--sources", "-o", at(`${name}-shared.spool`));
  }
});

async function showCode(viewer, name) {
  await viewer.select(name);
  await viewer.press("s", "a");
  // Tall enough for every row of both listings to exist.
  await viewer.page.locator(".drawer").evaluate((drawer) => (drawer.style.flex = "0 0 9000px"));
  await viewer.page.locator(".workspace").evaluate((workspace) => (workspace.style.overflow = "auto"));
  await viewer.settle();
}

const cell = (row, index) => row.getByRole("gridcell").nth(index);
const sourceRow = (viewer, line) => viewer.rows("Source").nth(line - 1);
const marked = (viewer) => viewer.rows("Assembly").and(viewer.page.locator(".linked"));

/** By llvm-symbolizer, the lines of layers.rs that each address belongs to. */
function linesOfAddresses(addresses) {
  const answers = JSON.parse(
    run("llvm-symbolizer", ["--output-style=JSON", "--obj=layers", ...addresses], FOLDER),
  );
  return answers.map(({ Symbol: frames }) =>
    frames.filter(({ FileName }) => basename(FileName) === "layers.rs").map(({ Line }) => Line),
  );
}

for (const [kind, files] of Object.entries({
  recording: ["layers.spool", "layers", "layers.rs"],
  "shared file": ["layers-shared.spool"],
})) {
  test(`in a ${kind}, a line marks all its instructions, and each leads back`, async ({ viewer }) => {
    const { instructions, lines } = reported(files[0], "layers::digest");
    const addresses = instructions.map(({ address }) => address);
    const truth = linesOfAddresses(addresses);
    await viewer.open(...files.map(at));
    await showCode(viewer, "digest");

    for (const text of ["state = stir(", "let thirds", "let least", "folded.wrapping_mul"]) {
      const line = lineOf("layers.rs", text);
      const expected = addresses.filter((_, index) => truth[index].includes(line));
      expect(expected.length, text).toBeGreaterThan(0);
      await sourceRow(viewer, line).click();
      expect(await marked(viewer).locator("> :nth-child(3)").allInnerTexts(), text).toEqual(expected);
      await expect(viewer.activeRow("Assembly")).toHaveClass("linked");

      // The terminal says the same, and the instructions add up to the line.
      const isHere = (place) => place.line === line && place.file?.endsWith("layers.rs");
      const own = instructions.filter((instruction) => [instruction, ...instruction.inlined_at].some(isHere));
      expect(own.map(({ address }) => address)).toEqual(expected);
      const cost = own.reduce((sum, { total }) => sum + total, 0);
      expect((await values(sourceRow(viewer, line)))[0] ?? 0).toBe(cost);
      expect(lines.find((row) => row.line === line)?.total ?? 0).toBe(cost);
    }

    await sourceRow(viewer, lineOf("layers.rs", "black_box(digest")).click();
    await expect(viewer.activeRow("Assembly")).toHaveCount(0);
    await expect(viewer.page.getByText("No instruction here comes from layers.rs")).toBeVisible();

    const line = lineOf("layers.rs", "let least");
    const fromLibrary = instructions.findIndex(
      ({ file }, index) => !file?.endsWith("layers.rs") && truth[index][0] === line,
    );
    await cell(viewer.rows("Assembly").nth(fromLibrary), 2).click();
    await viewer.settle();
    await expect(viewer.activeRow("Source")).toContainText("let least");
  });
}

test("an instruction from a header leads to its call, and its link to the header", async ({ viewer }) => {
  await viewer.open(FOLDER + "/descent.spool", ...["descent", "descent.c", "descent.h"].map(at));
  await showCode(viewer, "descend");
  const place = `descent.h:${lineOf("descent.h", "deepest = depth")}`;
  const instruction = viewer.rows("Assembly").filter({ hasText: place }).first();
  await cell(instruction, 2).click();
  await viewer.settle();
  await expect(viewer.activeRow("Source")).toContainText("note_depth(depth);");
  await instruction.getByRole("button", { name: place }).click();
  await viewer.settle();
  await expect(viewer.activeRow("Source")).toContainText("deepest = depth;");
  await cell(viewer.rows("Assembly").filter({ hasText: /call.*descend/ }), 2).click();
  await viewer.settle();
  await expect(viewer.activeRow("Source")).toContainText("descend(depth - 1);");

  const call = `descent.c:${lineOf("descent.c", "note_depth(depth)")}`;
  expect(recorder("report", at("descent.spool"), "--function", "descend", "--assembly")).toContain(
    `${call} › ${place}`,
  );
  const { instructions } = reported("descent.spool", "descend", "--no-inline");
  expect(instructions.filter(({ file }) => !file.endsWith("descent.c"))).toEqual([]);
});

test("the source of a recursive function opens on its work, and not on the recursive call", async ({
  viewer,
}) => {
  await viewer.open(at("descent-shared.spool"));
  await showCode(viewer, "descend");
  await expect(viewer.activeRow("Source")).toContainText("sink += i");
  await expect(viewer.activeRow("Assembly")).toContainText(`descent.c:${lineOf("descent.c", "sink += i")}`);
});
