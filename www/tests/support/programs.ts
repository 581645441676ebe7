// Where the programs and files of the tests are, and the command line as their oracle.

import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

export const ROOT = resolve(import.meta.dirname, "../../..");
export const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const RECORDER = resolve(ROOT, process.env.RECORDER ?? join(TARGET, "release/recorder"));
export const PAGE = pathToFileURL(join(ROOT, "www/dist/index.html")).href;
export const FIXTURES = join(TARGET, "page-tests");

/** These keep Chromium off the network. */
export const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

mkdirSync(FIXTURES, { recursive: true });

export const fixture = (name) => resolve(FIXTURES, name);

export function onPath(name) {
  const found = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
  if (!found) throw new Error(`${name} is not on PATH: run ./dev setup-tests`);
  return found;
}

export const findBrowser = (name) => run(join(ROOT, "just/find-browser"), [name]).trim();

export function run(program, args, cwd = FIXTURES) {
  return execFileSync(program, args, { cwd, encoding: "utf8", maxBuffer: 1 << 30, stdio: "pipe" });
}

export const recorder = (...args) => run(RECORDER, args);
export const info = (file, ...flags) => JSON.parse(recorder("info", file, "--json", ...flags));

export const binariesOf = (file) =>
  info(file)
    .modules.map(({ path }) => path)
    .filter((path) => path.startsWith("/"));
export const onlyWith = (binaries) => [
  "--no-system-binaries",
  ...binaries.flatMap((path) => ["--binaries", path]),
];

/** Gives `work` the address of a `recorder view` of the file, or of two. */
export async function whileServing(file, work) {
  const server = spawn(RECORDER, ["view", "--no-open", ...[file].flat()], { cwd: FIXTURES });
  try {
    const url = await new Promise<string>((found, reject) => {
      for (const input of [server.stdout, server.stderr]) {
        createInterface({ input }).on(
          "line",
          (line) => /http:\S+/.test(line) && found(line.match(/http:\S+/)[0]),
        );
      }
      server.on("exit", reject);
    });
    await work(url);
  } finally {
    server.kill();
  }
}

/** The running samples of a recording, each with `names`: its functions, innermost first. */
export const samples = (file, ...flags) =>
  allSamples(file, ...flags).filter(({ state }) => state === "running");

export function allSamples(file, ...flags) {
  const lines = recorder("export", file, "--format", "samples", ...flags).split("\n");
  return lines.filter(Boolean).map((line) => {
    const sample = JSON.parse(line);
    return Object.assign(sample, { names: sample.frames.map((frame) => frame.function) });
  });
}

export const weight = (list) => list.reduce((sum, sample) => sum + sample.weight_ns, 0);
export const total = (list, name) => weight(list.filter(({ names }) => names.includes(name)));
export const self = (list, name) => weight(list.filter(({ names }) => names[0] === name));
export const percent = (part, whole) =>
  `${Math.min((100 * part) / whole, part < whole ? 99.9 : 100).toFixed(1)}%`;
