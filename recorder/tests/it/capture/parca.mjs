// Decodes requests with Parca's own definitions, and prints their labels and profiles as JSON: parca.mjs FILE...
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const require = createRequire(new URL("../../../../www/", import.meta.url));
const { runnerImport } = await import(pathToFileURL(require.resolve("vite")).href);
// The package is made for bundlers, and Node cannot load it by itself.
const definitions = require.resolve("@parca/client/dist/parca/profilestore/v1alpha1/profilestore.js");
const { module } = await runnerImport(definitions, { logLevel: "error" });

const decode = (file) =>
  module.WriteRawRequest.fromJsonString(readFileSync(file, "utf8")).series.map(({ labels, samples }) => ({
    labels: Object.fromEntries(labels.labels.map(({ name, value }) => [name, value])),
    profiles: samples.map(({ rawProfile }) => Buffer.from(rawProfile).toString("base64")),
  }));
console.log(JSON.stringify(process.argv.slice(2).flatMap(decode)));
