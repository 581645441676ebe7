// The lines that an instruction comes from: its own, and those of the calls that it was inlined through.

import type { Assembly, Instruction } from "../worker/protocol";

export interface Place {
  path: string;
  line: number;
}

/** Innermost first, and only those that are known. */
export function placesOf({ calls }: Assembly, instruction: Instruction): Place[] {
  const chain: { path: string | null; line: number }[] = [instruction];
  for (let call = calls[instruction.call ?? -1]; call; call = calls[call.caller ?? -1]) chain.push(call);
  return chain.flatMap(({ path, line }) => (path !== null && line > 0 ? [{ path, line }] : []));
}

/** The instructions of a line, with those of all that was inlined at it. */
export function instructionsOf({ instructions, calls }: Assembly, place: Place): Set<Instruction> {
  const isHere = ({ path, line }: Pick<Instruction, "path" | "line">) =>
    path === place.path && line === place.line;
  const leadsHere: boolean[] = [];
  for (const call of calls) leadsHere.push(isHere(call) || leadsHere[call.caller ?? -1] === true);
  return new Set(
    instructions.filter((instruction) => isHere(instruction) || leadsHere[instruction.call ?? -1]),
  );
}
