// The files of a long run, as one profile.

import { readdirSync } from "node:fs";
import { fixture, samples, weight } from "./support/programs";
import { expect, test } from "./support/viewer";

test("a folder of rotated files is one profile, as are many of its files", async ({ viewer, page }) => {
  const files = readdirSync(fixture("rotated")).filter((name) => name.endsWith(".spool"));
  expect(files.length).toBeGreaterThan(2);
  for (const dropped of [["rotated"], files.map((name) => `rotated/${name}`).toReversed()]) {
    await viewer.open(...dropped);
    expect(await viewer.selectedWeight()).toBe(weight(samples("rotated")));
    await expect(page.getByRole("alert")).toHaveCount(0);
  }
});
