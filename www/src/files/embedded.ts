// The data slot in the HTML file, which `recorder share`, `recorder view` and the page itself fill.

import { fromBase64, toBase64 } from "./base64";
import type { PickedFile } from "./picked";

interface SharedData {
  name: string;
  /** A shared `.spool`, in base64. */
  profile: string;
  /** The URL fragment to open at. */
  state: string;
}

interface ServedData {
  /** Of two profiles, the first is the baseline. */
  files: { path: string; url: string; size: number; newer: boolean; role: "profile" | "binary" | "source" }[];
}

const SLOT = "#unspool-data";

/** The page before anything was drawn, to be the shell of a saved HTML file. */
const blankPage = document.documentElement.cloneNode(true) as HTMLElement;

export function embeddedData(): { files: PickedFile[]; state: string } {
  const data = JSON.parse(document.querySelector(SLOT)?.textContent ?? "null") as
    SharedData | ServedData | null;
  if (data === null) return { files: [], state: "" };
  if ("profile" in data) return { files: [inlineFile(data.name, data.profile)], state: data.state };
  const files = data.files.map(({ path, url, size, newer, role }, index) => ({
    path,
    content: { url: new URL(url, location.href).href, size, newer },
    isSource: role === "source",
    inFolder: role !== "profile",
    modified: index,
  }));
  return { files, state: "" };
}

export function inlineFile(path: string, base64: string): PickedFile {
  return { path, content: new Blob([fromBase64(base64)]), isSource: false, inFolder: false, modified: 0 };
}

/** This very page with a shared profile inside. */
export function pageWith(name: string, spool: Uint8Array, state: string): string {
  const data: SharedData = { name, profile: toBase64(spool), state };
  blankPage.querySelector(SLOT)?.replaceChildren(JSON.stringify(data).replaceAll("<", "\\u003c"));
  return `<!doctype html>\n${blankPage.outerHTML}`;
}
