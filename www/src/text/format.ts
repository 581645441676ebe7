// Numbers as the page spells them.

import type { Measure } from "../worker/protocol";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function formatCount(count: number): string {
  return WHOLE.format(count);
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** Mostly milliseconds, so that a column of them can be compared at a glance. */
export function formatWeight(weight: number, unit: Measure["unit"]): string {
  if (unit === "count") return formatCount(weight);
  if (weight >= 1e11) return `${formatCount(weight / 1e9)} s`;
  if (weight >= 1e6 || weight === 0) return `${formatCount(weight / 1e6)} ms`;
  return `${formatCount(weight / 1e3)} µs`;
}

export function formatDuration(ns: number): string {
  if (ns >= 6e11) return `${formatCount(Math.floor(ns / 6e10))} min ${Math.floor(ns / 1e9) % 60} s`;
  return ns >= 1e9 ? `${(ns / 1e9).toFixed(2)} s` : formatWeight(ns, "nanoseconds");
}

/** Three digits always, for times that were measured and not sampled. */
export function formatLength(ns: number): string {
  return ns === 0 ? "0" : threeDigits(ns, ["ns", "µs", "ms", "s"]);
}

export function formatBytes(bytes: number): string {
  return threeDigits(bytes, ["B", "kB", "MB", "GB"]);
}

/** Each unit is a thousand of the one before. */
function threeDigits(amount: number, units: string[]): string {
  const power = clamp(Math.floor(Math.log10(amount / 0.9995) / 3), 0, units.length - 1);
  const scaled = amount / 1000 ** power;
  const digits =
    power === 0 || scaled >= 99.95 ? formatCount(scaled) : scaled.toFixed(scaled < 9.995 ? 2 : 1);
  return `${digits} ${units[power]}`;
}

/** A moment, with enough digits to tell it from one that is `step` away. */
export function formatMoment(ns: number, step: number): string {
  const digits = clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9);
  return `${(ns / 1e9).toFixed(digits)} s`;
}

/** A share that is not nothing or everything never reads as such. */
export function formatShare(part: number, whole: number): string {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return `${(part < whole ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

export function signed(change: number, format: (size: number) => string): string {
  return `${change < 0 ? "−" : change > 0 ? "+" : ""}${format(Math.abs(change))}`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
