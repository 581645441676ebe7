// What two recordings are called while they are compared, so that they can be told apart.

import { baseName } from "../text/format";
import type { PickedFile } from "./picked";

/** Its name, and if the other has the same, when it was recorded or else which it is. */
export function labelBeside(file: PickedFile, other: PickedFile | null): string {
  const name = baseName(file.path);
  if (!other || baseName(other.path) !== name) return name;
  const [own, others] = [file, other].map(({ recorded }) => (recorded ? new Date(recorded[0] * 1000) : null));
  if (own && others && own.getTime() !== others.getTime()) {
    const day = own.toDateString() === others.toDateString() ? "" : `${own.toLocaleDateString("sv")} `;
    return `${name} (${day}${own.toLocaleTimeString("en-GB")})`;
  }
  return `${name} (${file.arrival < other.arrival ? "first" : "second"})`;
}
