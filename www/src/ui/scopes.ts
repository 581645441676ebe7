// Where a qualified name can be cut without losing the function's own name.

/** The positions of the `::` outside brackets, but for those before a closure or generic arguments. */
export function scopeCuts(name: string): number[] {
  const cuts: number[] = [];
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(/->|::(?![{<])|[<({[>)}\]]/g)) {
    if (token === "::" && depth === 0) cuts.push(index);
    else if ("<({[".includes(token)) depth++;
    else if (">)}]".includes(token)) depth--;
  }
  return cuts;
}
