// Plants a marker in every place that a string can come from, and looks for them in all that is redacted.

import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { hostname, release } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { fixture, RECORDER, recorder, ROOT, run } from "./support/programs";
import { expect, EXPORTS, test } from "./support/viewer";

const FOLDER = fixture("SECRETbinary");
const MERGED = join(FOLDER, "SECRETfile.spool");
const PLACES =
  `argument binary command crate debug event label lambda made orphan package pattern python script
  source spaced thread title windows`.split(/\s+/);

const RUST = `#[path = "SECRETcrate/a/lib.rs"] mod a; #[path = "SECRETcrate/b/lib.rs"] mod b;
  fn main() { a::step(); b::step(); }`;
const RUST_STEP = `#[inline(always)] pub fn step() {
  let mut n = 0_u32; while n < 100_000_000 { n = std::hint::black_box(n + 1); } }`;
const PYTHON = String.raw`def in_python():
    for _ in range(5_000_000): password = "SECRETlocal"
exec(compile("in_python()", "<query SECRETmade = 1>", "exec"))
`;
const FOLDED = String.raw`main;parse (SECRETpython/a.py:3) 50
main;C:\Users\SECRETwindows\app.exe!run 50
python3 job.py --key=SECRETcommand;main 50
main;sort<(lambda at SECRETlambda/a.cpp:3:4)> 50
`;

test.describe.configure({ mode: "serial" });

test.beforeAll(() => {
  rmSync(FOLDER, { recursive: true, force: true });
  const write = (path, text) => {
    mkdirSync(join(FOLDER, path, ".."), { recursive: true });
    writeFileSync(join(FOLDER, path), text);
  };
  const here = (line) => run("sh", ["-ec", line.replaceAll("recorder", RECORDER)], FOLDER);
  write("SECRETsource/app.cpp", readFileSync(join(ROOT, "www/tests/programs/talkative.cpp")));
  write("tool.rs", RUST);
  for (const part of ["a", "b"]) write(`SECRETcrate/${part}/lib.rs`, RUST_STEP);
  write("SECRETpackage/job.py", PYTHON);
  write("SECRETlabel/imported.folded", FOLDED);
  here(`clang++ -O1 -g -pthread SECRETsource/app.cpp -o app
    objcopy --only-keep-debug app SECRETdebug && objcopy -g --add-gnu-debuglink=SECRETdebug app
    rustc -O -C debuginfo=line-tables-only tool.rs
    KEY=SECRETvariable recorder -q --off-cpu -o app.spool -- "$PWD/app" --key=SECRETargument
    recorder -q -o tool.spool -- ./tool
    recorder -q -o job.spool -- /usr/bin/python3 SECRETpackage/job.py
    perf record -q --no-buildid-cache -e cpu-clock/name=SECRETevent/ -o perf.data ./tool`);
  // A damaged file gives a warning, and a merged one puts the run's label before it.
  const cut = join(FOLDER, "SECRETlabel/tool.spool");
  copyFileSync(join(FOLDER, "tool.spool"), cut);
  truncateSync(cut, statSync(cut).size - 5);
  here(`recorder merge app.spool tool.spool job.spool SECRETlabel/* perf.data -o ${MERGED}`);
});

/** All the text in a file, with every encoding undone. It reads the formats by their documents alone. */
function decoded(bytes) {
  if (bytes[0] === 0x1f) return decoded(gunzipSync(bytes));
  const text = bytes.toString("latin1");
  if (text.startsWith("UNSPOOL")) {
    const frames = [];
    for (let at = 12; at < bytes.length; at += 22 + frames.at(-1).length) {
      frames.push(bytes.subarray(at + 22, at + 22 + bytes.readUInt32LE(at + 6)));
    }
    return execFileSync("zstd", ["-dc"], { input: Buffer.concat(frames), maxBuffer: 1 << 30 }).toString(
      "latin1",
    );
  }
  const slot = /<script id="unspool-data" type="application\/json">([^<]*)/.exec(text);
  if (!slot) return text;
  const { profile, baseline, state } = JSON.parse(slot[1]);
  const files = [profile, baseline?.profile]
    .filter(Boolean)
    .map((file) => decoded(Buffer.from(file, "base64")));
  return [text.replace(profile, "").replace(baseline?.profile, ""), decodeURIComponent(state), ...files].join(
    "\n",
  );
}

function markersIn(path) {
  const text = decoded(readFileSync(path));
  const places = [...text.matchAll(/SECRET([a-z]+)/g)].map(
    ([, word]) => PLACES.find((it) => word.startsWith(it)) ?? word,
  );
  // A short host name could be any word, so it counts only as the format writes it: after its length.
  const host = String.fromCodePoint(hostname().length) + hostname();
  const machine = [
    text.includes(host + String.fromCodePoint(release().length)) && "host",
    text.includes(release()) && "kernel",
  ];
  return [...new Set([...places, ...machine.filter(Boolean)])].toSorted();
}

function expectClean(path, names = ["render app.js:1:2"]) {
  expect(markersIn(path), path).toEqual([]);
  for (const name of names) expect(decoded(readFileSync(path)), path).toContain(name);
}

test("the markers are all in a file that is not redacted, and `info` lists them", () => {
  expect(markersIn(MERGED)).toEqual([...PLACES, "host", "kernel"].toSorted());
  const listed = recorder("info", "--strings", MERGED);
  for (const text of [...PLACES.map((place) => `SECRET${place}`), hostname(), release()])
    expect(listed).toContain(text);
});

test("no command leaves a marker", () => {
  const output = (name) => test.info().outputPath(name);
  const names = [
    "render app.js:1:2",
    "for_a_while",
    "parse (a.py:3)",
    "app.exe!run",
    "app.cpp",
    "tool",
    "in_python",
  ];
  for (const name of ["shared.spool", "shared.html"]) {
    recorder("share", MERGED, "--redact", "-o", output(name));
    expectClean(output(name), names);
    const { runs } = JSON.parse(recorder("info", "--json", output(name)));
    expect(runs.map(({ host }) => host).join("")).toBe("");
  }
  for (const input of ["app.spool", "tool.spool", "job.spool", "perf.data", "SECRETlabel/imported.folded"]) {
    recorder("merge", join(FOLDER, input), "--redact", "-o", output("merged.spool"));
    expectClean(output("merged.spool"), []);
  }
  for (const format of Object.keys(EXPORTS)) {
    recorder("export", MERGED, "--redact", "--format", format, "-o", output(format));
    expectClean(output(format));
  }
});

test("the page leaves no marker in any file that it saves", async ({ viewer }) => {
  await viewer.open(MERGED);
  for (const form of ["HTML page", "Shared .spool", ...Object.values(EXPORTS)]) {
    const path = await viewer.save(form, "Remove arguments");
    expect(path).not.toContain("SECRETfile");
    expectClean(path);
  }
});

for (const keepsShown of [true, false]) {
  test(`a saved view names no folder and shows the same, ${keepsShown ? "with" : "without"} its filters`, async ({
    viewer,
    page,
  }) => {
    await viewer.open(join(FOLDER, "app.spool"));
    await viewer.tab("Functions");
    await viewer.select("JS:*render");
    await viewer.press("f");
    await viewer.search("SECRETscript");
    const shown = await viewer.selectedWeight();
    expect(shown).toBeGreaterThan(0);
    await viewer.click("button", "Save…");
    await page.getByRole("checkbox", { name: "Keep only" }).setChecked(keepsShown);
    await page.getByRole("checkbox", { name: "Remove arguments" }).check();
    await expect(page.getByRole("list", { name: "Left out" })).toContainText("The search is left out");
    await viewer.press("Escape");

    // The box is still ticked.
    const html = await viewer.save("HTML page");
    expectClean(html);
    await page.goto(pathToFileURL(html).href);
    await viewer.settle();
    expect(await viewer.selectedWeight()).toBe(shown);
    await expect(viewer.selectedName).toContainText("JS:*render app.js:1:2");
  });
}

test("a saved comparison leaves no marker of either side", async ({ viewer }) => {
  await viewer.open(join(FOLDER, "app.spool"), join(FOLDER, "tool.spool"));
  await viewer.tab("Compare");
  expectClean(await viewer.save("HTML page", "Remove arguments"), ["render app.js:1:2", "tool"]);
});
