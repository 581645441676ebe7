// Opens an export in Chromium, and prints as JSON what it shows: readers.mjs svg|speedscope FILE
import { execSync } from "node:child_process";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const require = createRequire(new URL("../../../../www/", import.meta.url));
const [kind, file] = process.argv.slice(2);

const readers = {
  async speedscope(page) {
    await page.goto(pathToFileURL(require.resolve("speedscope/dist/release/index.html")).href);
    await page.setInputFiles("input[type=file]", file);
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    const rows = page.locator("tr:has(td)");
    await rows.first().waitFor();
    return rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  },

  async svg(page) {
    await page.goto(pathToFileURL(file).href);
    const shown = () => page.locator("#frames g:not(.hidden) title").allTextContents();
    const all = await shown();
    await page.locator("#frames g").last().locator("rect").click();
    const zoomed = await shown();
    await page.mouse.move(0, 0);
    page.once("dialog", (dialog) => dialog.accept("script"));
    await page.keyboard.press("/");
    return { all, zoomed, search: await page.locator("#details").textContent() };
  },
};

const browser = await require("@playwright/test").chromium.launch({
  executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
});
try {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(120_000);
  console.log(JSON.stringify(await readers[kind](page)));
} finally {
  await browser.close();
}
