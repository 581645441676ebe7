// Takes the README's picture: the example, with a function selected and its source open.

import { join } from "node:path";
import { ROOT } from "../tests/support/programs";
import { test } from "../tests/support/viewer";

test.use({ viewport: { width: 1440, height: 900 }, deviceScaleFactor: 1.5 });

test("the README's screenshot", async ({ viewer, page }) => {
  await viewer.open();
  await viewer.click("button", "Open an example");
  await viewer.click("checkbox", "Inline frames");
  await viewer.select("edit_distance");
  await viewer.press("s");
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(ROOT, "docs/screenshot.png") });
});
