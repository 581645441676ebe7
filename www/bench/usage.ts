// What Chromium's processes have used, from /proc.

import { readFileSync } from "node:fs";

/** The peak resident memory of the largest tab. */
export async function peakMegabytes(browser) {
  return Math.max(...(await figures(browser, "renderer", "status", "VmHWM"))) / 1024;
}

/** Files are read for a tab by the browser's main process. */
export async function megabytesRead(browser) {
  return (await figures(browser, "browser", "io", "rchar"))[0] / 2 ** 20;
}

async function figures(browser, kind, file, field) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  return processInfo
    .filter(({ type }) => type === kind)
    .map(({ id }) => Number(readFileSync(`/proc/${id}/${file}`, "utf8").match(`${field}:\\s*(\\d+)`)[1]));
}
