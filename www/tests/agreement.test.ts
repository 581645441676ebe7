// One query has one answer: from the WASM, from `report`, from every export, and from a shared file.

import { expect, test } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import * as read from "./support/exports";
import { onlyWith, recorder } from "./support/programs";
import { openInWasm } from "./support/wasm";

const [RECORDING, BINARY] = ["namesakes.spool", "namesakes"];
const AS_DROPPED = onlyWith([BINARY]);
const QUERIES_PER_SEED = 30;

const FUNCTIONS = [
  "main",
  "parse(int)",
  "parse(char const*)",
  "work (first.cpp)",
  "work (second.cpp)",
  "tidy (first.cpp)",
  "tidy (second.cpp)",
  "second",
  "by_value",
];
const FLAGS = {
  focus: "--focus",
  merge: "--merge",
  drop: "--drop",
  collapse: "--collapse",
  recursion: "--collapse-recursion",
  library: "--collapse-library",
};

for (const seed of [1, 2, 3]) {
  test(`drawn queries give each function the same cost everywhere (seed ${seed})`, async () => {
    const wasm = await openInWasm(RECORDING, BINARY);
    const random = seeded(seed);
    let checked = 0;
    for (let drawn = 0; drawn < QUERIES_PER_SEED; drawn++) {
      const { query, flags } = draw(random, wasm.overview);
      const shown = inWasm(wasm, query);
      // The command line refuses a query that leaves nothing.
      if (shown.length === 0) continue;
      checked++;
      await test.step(flags.join(" "), () => checkAgreement(wasm, query, flags, shown));
    }
    expect(checked).toBeGreaterThan(QUERIES_PER_SEED / 3);
  });
}

test("static functions of one name stay apart, also where no debug information is asked for", () => {
  const stacks = read.fromFolded(
    recorder("export", RECORDING, "--format", "folded", "--no-inline", "-e", "cpu", ...AS_DROPPED),
    1,
  );
  const costs = costsOf(stacks);
  // The program spends 120 ms in the one, and 100 ms in the other.
  expect(costs.get("work (first.cpp)")[1] / 120).toBeCloseTo(1, 0.5);
  expect(costs.get("work (second.cpp)")[1] / 100).toBeCloseTo(1, 0.5);
  const both = reported(RECORDING, "--drop", "work", ...AS_DROPPED).map(([name]) => name);
  expect(both.filter((name) => /^(work|main)\b/.test(name))).toEqual(["main"]);
});

function checkAgreement(wasm, query, flags, shown) {
  const message = flags.join(" ");
  expect(reported(RECORDING, ...flags, ...AS_DROPPED), message).toEqual(shown);

  const shared = test.info().outputPath("shared.spool");
  recorder("share", RECORDING, "-o", shared, ...flags, ...AS_DROPPED);
  expect(reported(shared, "-e", query.measure), `${message}, shared`).toEqual(shown);
  writeFileSync(shared, wasm.ask("save", { format: "spool", query, sources: false, redact: false }));
  expect(reported(shared, "-e", query.measure), `${message}, saved`).toEqual(shown);

  const exported = (format) => {
    const path = test.info().outputPath(format);
    recorder("export", RECORDING, "--format", format, "-o", path, ...flags, ...AS_DROPPED);
    return readFileSync(path);
  };
  const samples = read.fromSamples(exported("samples"));
  const total = samples.reduce((sum, [, weight]) => sum + weight, 0);
  const period = samples.every(([, weight]) => weight === samples[0][1]) ? samples[0][1] : 1e9 / 999;
  // With each, how far one stack may be off: folded stacks count whole periods, and an SVG has no tiny boxes.
  const exports = {
    samples: [samples, 0],
    speedscope: [read.fromSpeedscope(exported("speedscope")), 0],
    pprof: [read.fromPprof(exported("pprof")), 0],
    firefox: [read.fromFirefox(exported("firefox")), 1],
    folded: [read.fromFolded(exported("folded"), period), period],
    svg: [read.fromSvg(exported("svg"), total), total / 20_000],
  };
  // Exports have no modules, so they add up what two modules have under one name.
  const unique = shown.filter(([name]) => shown.filter(([other]) => other === name).length === 1);
  for (const [format, [stacks, error]] of Object.entries(exports)) {
    const costs = costsOf(stacks);
    const wrong = unique.filter(([name, ...cost]) => {
      const [own, all, count] = costs.get(name) ?? [0, 0, 1];
      return Math.max(Math.abs(own - cost[0]), Math.abs(all - cost[1])) > count * error;
    });
    const extra = [...costs.keys()].filter((name) => !shown.some(([other]) => other === name));
    expect([wrong, extra], `${message}, ${format}`).toEqual([[], []]);
  }
}

/** A query as the page has it, and as the command line does. */
function draw(random, { duration, processes }) {
  const pick = (choices) => choices[random(choices.length)];
  const transform = (kind) =>
    kind === "library"
      ? { kind, name: "", module: pick(["libc.so.6", BINARY]) }
      : { kind, name: pick(FUNCTIONS), module: BINARY };
  // On the command line, focus comes before the other transforms.
  const kinds = Array.from({ length: random(4) }, () => pick(Object.keys(FLAGS).slice(1)));
  const transforms = [...(random(3) === 0 ? ["focus"] : []), ...kinds].map(transform);
  const threads = random(2) ? [pick(processes.flatMap((process) => process.threads))] : [];
  const half = Math.floor(duration / 2e6);
  const range = random(2) ? [random(half), half + 1 + random(half)] : null;
  const query = {
    measure: pick(["cpu", "waiting", "wall"]),
    threads: threads.map(({ key }) => key),
    range: range && range.map((ms) => ms * 1e6),
    transforms,
    ownCode: random(3) === 0,
    inline: random(3) > 0,
    interpreter: false,
  };
  const flags = [
    ["-e", query.measure],
    ...threads.map(({ tid }) => ["--thread", String(tid)]),
    range ? ["--time", `${range[0]}ms..${range[1]}ms`] : [],
    ...transforms.map(({ kind, name, module }) => [FLAGS[kind], name || module]),
    query.ownCode ? ["--own-code"] : [],
    query.inline ? [] : ["--no-inline"],
  ];
  return { query, flags: flags.flat() };
}

/** Gives whole numbers below its argument. */
function seeded(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

function inWasm({ ask }, query) {
  const listing = { query, search: { text: "", regex: false }, sort: "self", descending: true };
  const { rows } = ask("functions", { ...listing, first: 0, count: 100_000 });
  return rows.map((row) => [row.function.name, row.self, row.total]).toSorted();
}

function reported(...args) {
  const { functions } = JSON.parse(recorder("report", "--json", ...args));
  return functions.map((row) => [row.function, row.self, row.total]).toSorted();
}

/** For each function: its own weight, its total, and how many stacks have it. */
function costsOf(stacks) {
  const costs = new Map();
  for (const [marked, weight] of stacks) {
    const named = marked.filter((name) => name !== "[waiting]");
    const names = named.length > 0 ? named : ["[no frames]"];
    for (const name of new Set(names)) {
      const [own, all, count] = costs.get(name) ?? [0, 0, 0];
      costs.set(name, [own + (name === names.at(-1) ? weight : 0), all + weight, count + 1]);
    }
  }
  return costs;
}
