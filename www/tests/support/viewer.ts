// The page as a user drives it. Every test fails on a script error or a breach of the content policy.

import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { fixture, PAGE } from "./programs";

export { expect };

/** Each format of `recorder export`, and how its button in the Save dialog begins. */
export const EXPORTS = {
  svg: "SVG",
  folded: "Folded",
  pprof: "pprof",
  firefox: "Firefox",
  speedscope: "speedscope",
  samples: "Samples",
};

export const test = base.extend<{ viewer: Viewer }>({
  async viewer({ page }, provide) {
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await provide(new Viewer(page));
    expect(errors).toEqual([]);
  },
});

/** The exact numbers behind the rounded ones in an element. */
export const values = (locator: Locator) =>
  locator.locator("data").evaluateAll((all) => all.map((data) => Number(data.getAttribute("value"))));

/** Runs in the page, and waits until nothing has been asked of the worker for three frames. */
export async function untilIdle() {
  for (let idle = 0; idle < 3;) {
    await new Promise(requestAnimationFrame);
    idle = document.querySelector("[aria-busy=true]") ? 0 : idle + 1;
  }
}

/** Runs in the page, and gives the share of the flame graph's first row that is painted. */
export function paintedShare() {
  const canvas = document.querySelector<HTMLCanvasElement>("[role=application] canvas");
  const topRow = canvas.getContext("2d").getImageData(0, 2, canvas.width, 1).data;
  return topRow.filter((alpha, index) => index % 4 === 3 && alpha > 0).length / canvas.width;
}

export class Viewer {
  constructor(readonly page: Page) {}

  async open(...files) {
    await this.page.context().setOffline(true);
    await this.page.goto(PAGE);
    if (files.length > 0) await this.drop(...files);
  }

  /** A real drop, which unlike the file input also takes folders. */
  async drop(...files) {
    await this.startDrop(...files);
    await this.settle();
  }

  async startDrop(...files) {
    const browser = await this.page.context().newCDPSession(this.page);
    const data = { items: [], files: files.map(fixture), dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"] as const) {
      await browser.send("Input.dispatchDragEvent", { type, x: 400, y: 400, data });
    }
    await browser.detach();
  }

  settle() {
    return this.page.evaluate(untilIdle);
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  async click(role, name) {
    await this.page.getByRole(role, { name, exact: true }).first().click();
    await this.settle();
  }

  tab(name) {
    return this.click("tab", name);
  }

  async search(text) {
    await this.page.getByRole("searchbox").fill(text);
    await this.settle();
  }

  /** Selects a function's heaviest node by searching for it, and leaves the keys with the view. */
  async select(name) {
    await this.search(name);
    await this.press("Enter");
    await this.search("");
    await this.press("Escape");
    await expect(this.selectedName).toContainText(name);
  }

  get selection() {
    return this.page.getByRole("region", { name: "Selection" });
  }

  get selectedName() {
    return this.selection.getByRole("heading", { level: 2 });
  }

  get tooltip() {
    return this.page.getByRole("tooltip");
  }

  /** The weight that the filters leave. */
  async selectedWeight() {
    return (await values(this.page.getByRole("status", { name: "Selected" })))[0];
  }

  rows(grid) {
    return this.page.locator(`[aria-label="${grid}"] [role=rowgroup] [role=row]`);
  }

  row(grid, name) {
    return this.rows(grid).filter({ has: this.page.locator(".name").getByText(name, { exact: true }) });
  }

  activeRow(grid) {
    return this.rows(grid).and(this.page.locator("[aria-selected=true]"));
  }

  /** `[self, total]` in the table of functions; zeros if it is not listed. */
  async costOf(name) {
    await this.tab("Functions");
    await this.search(name);
    const found = await values(this.row("Functions", name));
    await this.search("");
    await this.press("Escape");
    return found.length > 0 ? found : [0, 0];
  }

  /** The middle of the selected box. */
  async selectedBox() {
    const box = await this.page.locator(".selected-box").boundingBox();
    return { ...box, x: box.x + box.width / 2, y: box.y + box.height / 2 };
  }

  async hoverSelectedBox() {
    const { x, y } = await this.selectedBox();
    await this.page.mouse.move(x, y);
  }

  async drag(locator, fromFraction, toFraction) {
    const { x, y, width, height } = await locator.boundingBox();
    await this.page.mouse.move(x + fromFraction * width, y + height / 2);
    await this.page.mouse.down();
    await this.page.mouse.move(x + toFraction * width, y + height / 2, { steps: 4 });
    await this.page.mouse.up();
    await this.settle();
  }

  /** A field of the view, once it has reached the URL. */
  async urlField(name) {
    const read = () => new URLSearchParams(new URL(this.page.url()).hash.slice(1)).get(name);
    await expect.poll(read).not.toBeNull();
    await this.page.waitForTimeout(300);
    return JSON.parse(read());
  }

  /** Saves in one of the dialog's forms, and returns the path of the file. */
  async save(form, ...options) {
    await this.click("button", "Save…");
    for (const name of options) await this.page.getByRole("checkbox", { name }).check();
    const started = this.page.waitForEvent("download");
    await this.page.getByRole("button", { name: new RegExp(`^${form}`) }).click();
    const download = await started;
    const path = test.info().outputPath(download.suggestedFilename());
    await download.saveAs(path);
    return path;
  }
}
