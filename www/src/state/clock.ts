// Moments, from the start of the recording or as the recorded machine's clock showed them.

import { computed } from "@preact/signals";
import { clamp, formatMoment } from "../text/format";
import { session } from "./session";
import { view } from "./view";

const DAY = 86_400e9;

/** Null unless all runs say that they began at the same moment, as the machines of a folder do. */
export const clock = computed(() => {
  const [run, ...others] = session.value?.overview.runs ?? [];
  if (!run || run.startedUnixMicroseconds === null) return null;
  if (others.some((other) => other.startedUnixMicroseconds !== run.startedUnixMicroseconds)) return null;
  const minutes = Math.round((run.utcOffsetSeconds ?? 0) / 60);
  const [hours, rest] = [Math.trunc(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  return {
    /** Nanoseconds after midnight. Those since 1970 would not fit a number. */
    start: 1000 * ((run.startedUnixMicroseconds + 1e6 * (run.utcOffsetSeconds ?? 0)) % (DAY / 1000)),
    zone: minutes === 0 ? "UTC" : `UTC${minutes < 0 ? "−" : "+"}${hours}${rest ? `:${twoDigits(rest)}` : ""}`,
  };
});

/** What to add to a time of the recording so that round numbers are round as they are shown. */
export const shownStart = computed(() => (view.clock.value && clock.value ? clock.value.start : null));

/** With enough digits to tell it from one that is `step` away. */
export function moment(ns: number, step: number): string {
  if (shownStart.value === null) return formatMoment(ns, step);
  const digits = clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9);
  const units = Math.round((shownStart.value + ns) / 10 ** (9 - digits));
  const seconds = Math.floor(units / 10 ** digits);
  const parts = [Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60, seconds % 60];
  const fraction = digits > 0 ? `.${String(units % 10 ** digits).padStart(digits, "0")}` : "";
  return parts.map(twoDigits).join(":") + fraction;
}

function twoDigits(value: number): string {
  return String(value).padStart(2, "0");
}
