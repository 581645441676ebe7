// The data slot in the HTML file, which `recorder share`, `recorder view` and the page itself fill.

import { fromBase64, toBase64 } from "../worker/base64";
import type { PickedFile } from "./picked";

interface SharedFile {
  name: string;
  /** A shared `.spool`, in base64. */
  profile: string;
}

interface SharedData extends SharedFile {
  baseline?: SharedFile;
  /** The URL fragment to open at. */
  state: string;
}

export interface SavedFile {
  name: string;
  bytes: Uint8Array;
}

interface ServedData {
  /** Of two profiles, the first is the baseline. */
  files: { path: string; url: string; size: number; newer: boolean; role: "profile" | "binary" | "source" }[];
}

const SLOT = "#unspool-data";
/** What is in the slot has no `<`. */
const SLOT_IN_TEXT = /<script id="unspool-data" type="application\/json">([^<]*)/;
const DOCTYPE = "<!doctype html";
const HEAD_SIZE = 4096;
/** A shared page holds the whole viewer, so smaller ones in a folder are not looked into. */
const SMALLEST_PAGE = 500_000;

/** The page before anything was drawn, to be the shell of a saved HTML file. */
const blankPage = document.documentElement.cloneNode(true) as HTMLElement;

export function embeddedData(): { files: PickedFile[]; state: string } {
  const data = JSON.parse(document.querySelector(SLOT)?.textContent ?? "null") as
    SharedData | ServedData | null;
  if (data === null) return { files: [], state: "" };
  if ("profile" in data)
    return { files: [...baselineIn(data), inlineFile(data.name, data.profile)], state: data.state };
  const isComparison = data.files.filter(({ role }) => role === "profile").length > 1;
  const files = data.files.map(({ path, url, size, newer, role }, index) => ({
    path,
    content: { url: new URL(url, location.href).href, size, newer },
    isSource: role === "source",
    inFolder: role !== "profile",
    isBaseline: isComparison && index === 0,
    modified: index,
    arrival: index - data.files.length,
  }));
  return { files, state: "" };
}

export function inlineFile(path: string, base64: string): PickedFile {
  const content = new Blob([fromBase64(base64)]);
  return { path, content, isSource: false, inFolder: false, modified: 0, arrival: -1 };
}

function baselineIn({ baseline }: SharedData): PickedFile[] {
  return baseline ? [{ ...inlineFile(baseline.name, baseline.profile), arrival: -2, isBaseline: true }] : [];
}

/** The profiles inside a shared HTML file, or else the file as it is. Nothing in that page is run. */
export async function unwrapped(file: PickedFile): Promise<PickedFile[]> {
  const { content } = file;
  if (!(content instanceof Blob)) return [file];
  if (file.inFolder && !(/\.html?$/i.test(file.path) && content.size >= SMALLEST_PAGE)) return [file];
  // The worker says why a file cannot be read.
  const head = await content
    .slice(0, HEAD_SIZE)
    .text()
    .catch(() => "");
  if (!head.toLowerCase().startsWith(DOCTYPE)) return [file];
  if (file.inFolder && !head.includes("<title>Unspool")) return [file];
  try {
    const slot = SLOT_IN_TEXT.exec(await content.text())?.[1];
    const data = JSON.parse(slot ?? "null") as SharedData | ServedData | null;
    if (!data || !("profile" in data)) return [file];
    const profile = { ...file, content: new Blob([fromBase64(data.profile)]) };
    return file.inFolder ? [profile] : [...baselineIn(data), profile];
  } catch {
    throw new Error(`${file.path}: the profile in this page is damaged; copy or share it again`);
  }
}

/** This very page with shared profiles inside. */
export function pageWith(profile: SavedFile, baseline: SavedFile | null, state: string): string {
  const encoded = ({ name, bytes }: SavedFile) => ({ name, profile: toBase64(bytes) });
  const data: SharedData = { ...encoded(profile), ...(baseline && { baseline: encoded(baseline) }), state };
  blankPage.querySelector(SLOT)?.replaceChildren(JSON.stringify(data).replaceAll("<", "\\u003c"));
  return `<!doctype html>\n${blankPage.outerHTML}`;
}
