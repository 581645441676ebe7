// Python's functions in the page: their figures, the interpreter's frames, and their source.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { fixture, recorder, whileServing } from "./support/programs";
import { expect, test } from "./support/viewer";

const [RECORDING, SCRIPT] = ["python/job.spool", "python/job.py"];
const LOOP = "_PyEval_EvalFrameDefault";
const SOURCE = `import zlib

class Cart:
    def total(self):
        for number in range(3_000_000): str(number)  # the hot line

def pack():
    zlib.compress(str(list(range(300_000))).encode())

Cart().total()
pack()
`;

// In one worker, since a second would record over the file that the first is reading.
test.describe.configure({ mode: "default" });

test.beforeAll(() => {
  mkdirSync(fixture("python"), { recursive: true });
  writeFileSync(fixture(SCRIPT), SOURCE);
  recorder("-q", "-o", RECORDING, "--", "/usr/bin/python3", SCRIPT);
});

function reported(name, ...flags) {
  const { functions } = JSON.parse(recorder("report", RECORDING, "--json", "--limit", "1000", ...flags));
  const row = functions.find((it) => it.function === name);
  return [row.self, row.total];
}

test("the interpreter counts as the function that it runs, until its frames are asked for", async ({
  viewer,
  page,
}) => {
  await viewer.open(RECORDING);
  for (const name of ["Cart.total", "pack"]) expect(await viewer.costOf(name)).toEqual(reported(name));
  expect(await viewer.costOf(LOOP)).toEqual([0, 0]);
  const folded = await viewer.save("Folded");
  expect(readFileSync(folded, "utf8")).toMatch(/^[^\n]*<module>[^;]*;Cart\.total \d+$/m);

  await page.goto(pathToFileURL(await viewer.save("HTML page")).href);
  await viewer.settle();
  expect(await viewer.costOf("Cart.total")).toEqual(reported("Cart.total"));
  await page.getByText("Interpreter frames").click();
  await viewer.settle();
  const shown = reported("Cart.total", "--interpreter-frames");
  expect(await viewer.costOf("Cart.total")).toEqual(shown);
  await page.goto(pathToFileURL(await viewer.save("HTML page")).href);
  await viewer.settle();
  expect(await viewer.costOf("Cart.total")).toEqual(shown);
  expect((await viewer.costOf(LOOP))[1]).toBeGreaterThan(shown[1]);
});

test("a native program has no such switch", async ({ viewer, page }) => {
  await viewer.open("shop.spool");
  await expect(page.getByText("Interpreter frames")).toHaveCount(0);
});

async function expectHotLine(viewer) {
  await viewer.select("Cart.total");
  await viewer.press("s");
  await expect(viewer.activeRow("Source")).toContainText("the hot line");
}

test("a dropped script gives the source", async ({ viewer }) => {
  await viewer.open(RECORDING, SCRIPT);
  await expectHotLine(viewer);
});

test("`view` finds the source", async ({ viewer, page }) => {
  await whileServing(RECORDING, async (url) => {
    await page.goto(url);
    await viewer.settle();
    await expectHotLine(viewer);
  });
});
