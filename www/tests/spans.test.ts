// Spans, the slow ones against the rest, and what else the timeline has of processes.

import axe from "axe-core";
import { fixture, info, recorder } from "./support/programs";
import { expect, test } from "./support/viewer";

const report = (...flags) => JSON.parse(recorder("report", fixture("server.spool"), "--json", ...flags));

test("one click narrows every view to the slow spans, and names their path", async ({ viewer, page }) => {
  await viewer.open("server.spool");
  await page.getByRole("tab", { name: "Spans" }).click();
  await expect(page.getByRole("row", { name: /^request 200 / })).toBeVisible();
  await page.getByRole("button", { name: "Slowest 10%" }).click();
  const comparison = page.getByRole("region", { name: "Chosen against the rest" });
  await expect(comparison.getByRole("heading")).toHaveText("What these 20 do that the other 180 do not");
  await expect(comparison.locator("tbody tr").first()).toContainText("rebuild_index");
  await page.evaluate(axe.source);
  expect(await page.evaluate("axe.run().then(({ violations }) => violations)")).toEqual([]);

  await comparison.getByRole("button", { name: "rebuild_index" }).click();
  await viewer.settle();
  const { shortest } = JSON.parse(new URLSearchParams(new URL(page.url()).hash.slice(1)).get("spans"));
  const { total } = report("--span", "request", "--longer-than", `${shortest - 1}ns`, "--measure", "wall");
  await expect(page.getByRole("status", { name: "Selected" }).locator("data")).toHaveAttribute(
    "value",
    `${total}`,
  );
  await page.getByRole("button", { name: /^Remove: Inside request from/ }).click();
  await expect(page.getByRole("list", { name: "Filters" }).getByRole("listitem")).toHaveCount(0);
});

test("the timeline is a tree of commands, with spans and counters under them", async ({ viewer, page }) => {
  await viewer.open("server.spool");
  await page.getByRole("button", { name: "Memory and I/O" }).click();
  await viewer.settle();
  const labels = page.getByRole("listbox", { name: "Threads" }).locator(".track-label");
  const rows = await labels.evaluateAll((all) =>
    all.map(
      (label) => `${label.style.getPropertyValue("--depth")} ${label.querySelector(".clipped").textContent}`,
    ),
  );
  expect(rows[0]).toMatch(/^0 sh -c/);
  expect(rows.slice(rows.indexOf("1 server 200 1000000"))).toEqual([
    "1 server 200 1000000",
    "2 Memory",
    "2 Read and written",
    "2 server",
    "3 Spans",
    "2 janitor",
  ]);
  await expect(labels.filter({ hasText: "Memory" }).last()).toContainText(/\d [kM]B/);
});

test("the ruler can show the time of day", async ({ viewer, page }) => {
  await viewer.open("server.spool");
  await page.getByRole("button", { name: "Time of day" }).click();
  const [{ started_unix_microseconds: start, utc_offset_seconds: offset }] = info("server.spool").runs;
  const shown = await page.getByRole("slider", { name: "Start" }).getAttribute("aria-valuetext");
  const day = new Date(start / 1000 + 1000 * offset).toISOString().slice(0, 11);
  expect(Math.abs(Date.parse(`${day}${shown}Z`) - 1000 * offset - start / 1000)).toBeLessThan(2);
  await expect(page.locator(".ruler span").first()).toHaveText(/^\d\d:\d\d:\d\d\.\d+$/);
});

test("two clicks lead to a wait's waker, or the column says what would give it", async ({ viewer, page }) => {
  await viewer.open("server.spool");
  await page.getByRole("tab", { name: "Waits" }).click();
  const row = page.getByRole("row", { name: /^log_line a lock/ });
  const isRoot = process.getuid() === 0;
  await expect(page.getByRole("columnheader", { name: /^Woken by/ }).first()).toHaveText(
    isRoot ? "Woken by" : /sudo|root/,
  );
  await row.getByRole("button").click();
  const steps = page.getByRole("region", { name: "Chain of waits" }).getByRole("listitem");
  await expect(steps).toHaveText(
    isRoot
      ? [
          /for a lock in\s*log_line\s*until janitor .* woke it from\s*rotate_logs/,
          /for a timer in\s*rotate_logs/,
        ]
      : [/log_line$/],
  );
  await expect(page.locator(".arrows .arrow")).toHaveCount(isRoot ? 1 : 0);
});
