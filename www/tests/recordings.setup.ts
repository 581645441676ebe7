// Builds and records the programs once, for all the tests.

import { test } from "@playwright/test";
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fixture, FIXTURES, info, recorder, ROOT, run } from "./support/programs";

/** While the host of a virtual machine takes its CPUs away, a recording lacks time that no test expects. */
function record(name, ...args) {
  for (let attempt = 1; attempt <= 5; attempt++) {
    recorder("-q", "-o", `${name}.spool`, ...args);
    if (!info(`${name}.spool`).warnings.some((text) => text.startsWith("Samples cover"))) return;
  }
}

test("record the programs", () => {
  rmSync(FIXTURES, { recursive: true, force: true });
  for (const folder of ["src", "old"]) mkdirSync(fixture(folder), { recursive: true });
  const source = readFileSync(join(ROOT, "www/tests/programs/shop.cpp"), "utf8");
  const build = (...flags) => run("g++", ["-O2", "-pthread", "src/shop.cpp", ...flags]);

  // The baseline is an earlier version, which the next build overwrites.
  writeFileSync(fixture("src/shop.cpp"), source.replace("PRICING_MS = 250", "PRICING_MS = 50"));
  build("-g", "-o", "shop");
  record("before", "--", "./shop");
  copyFileSync(fixture("shop"), fixture("old/shop"));

  writeFileSync(fixture("src/shop.cpp"), source);
  build("-g", "-o", "shop");
  record("shop", "--", "./shop");
  record("full", "--stacks", "full", "--no-embed", "--", "./shop");
  // On one CPU its threads preempt each other, however idle the machine.
  record("waits", "--off-cpu", "--", "taskset", "-c", "0", "./shop");
  recorder("-q", "--rotate", "100ms", "-o", "rotated", "--", "./shop");
  record("short-copies", "--stack-size", "1024", "--", "./shop");
  record("two-processes", "--", "sh", "-c", "./shop & old/shop; wait");
  // While the recorder is stopped its rings overflow. They have room for a second on each CPU.
  const unseen = "taskset -c 0 sh -c 'old/shop; old/shop'";
  const script = `kill -STOP $PPID; ${unseen}; kill -CONT $PPID; old/shop`;
  recorder("-q", "-o", "lossy.spool", "--sampler", "perf", "--", "sh", "-c", script);

  run("gcc", ["-O2", "-g", "-pthread", join(ROOT, "www/tests/programs/server.c"), "-o", "server"]);
  record("server", "--off-cpu", "--", "sh", "-c", "./server 200 1000000; true");

  build("-o", "shop-without-lines");
  record("no-lines", "--", "./shop-without-lines");

  for (const name of ["first", "second"]) {
    copyFileSync(join(ROOT, "www/tests/programs/namesakes.cpp"), fixture(`src/${name}.cpp`));
    run("g++", [
      "-O2",
      "-g",
      "-fno-optimize-sibling-calls",
      `-D${name.toUpperCase()}`,
      "-c",
      `src/${name}.cpp`,
    ]);
  }
  run("g++", ["-pthread", "first.o", "second.o", "-o", "namesakes"]);
  record("namesakes", "--off-cpu", "--", "./namesakes");

  const perfRecord = [
    "record",
    "-q",
    "--no-buildid-cache",
    "-e",
    "cpu-clock",
    "-F",
    "499",
    "--call-graph",
    "dwarf",
  ];
  run("perf", [...perfRecord, "-o", "perf.data", "./shop"]);
});
