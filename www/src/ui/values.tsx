// Weights and function names, as every table and panel shows them.

import type { VNode } from "preact";
import { measure } from "../state/session";
import { formatShare, formatWeight, signed } from "../text/format";
import { Flag, type FunctionInfo } from "../worker/protocol";
import { classes } from "./classes";
import { swatchColor } from "./palette";
import { scopeCuts } from "./scopes";

export function Weight({ value }: { value: number }): VNode {
  return <data value={value}>{formatWeight(value, measure.value.unit)}</data>;
}

/** A percentage over a bar of that length. */
export function Share({ part, whole }: { part: number; whole: number }): VNode {
  return (
    <span class="share" style={{ "--share": whole > 0 ? Math.min(1, part / whole) : 0 }}>
      {formatShare(part, whole)}
    </span>
  );
}

/** Both, for a table's cell. Zero is left faint, so that what costs something stands out. */
export function CostCell({ part, whole }: { part: number; whole: number }): VNode {
  return (
    <span class="cost">
      {part > 0 ? <Weight value={part} /> : <span />}
      {part > 0 ? <Share part={part} whole={whole} /> : <data value={0}>0</data>}
    </span>
  );
}

/** A change in weight. One within noise is marked and left grey. */
export function Delta({ before, after, isReal }: { before: number; after: number; isReal: boolean }): VNode {
  const change = after - before;
  return (
    <span class={classes("delta", isReal && (change > 0 ? "worse" : "better"))}>
      <data value={change}>{signed(change, (size) => formatWeight(size, measure.value.unit))}</data>
      <span title={isReal ? undefined : "Within noise"}>{isReal ? relative(before, after) : "≈"}</span>
    </span>
  );
}

function relative(before: number, after: number): string {
  if (before === 0) return "new";
  return after === 0 ? "gone" : signed(after - before, (size) => formatShare(size, before));
}

/** The function's own name stays in view when the path before it has to be cut. */
export function FunctionName({ info, flags = 0 }: { info: FunctionInfo; flags?: number }): VNode {
  const cut = scopeCuts(info.short).at(-1) ?? 0;
  return (
    <span class={classes("function", info.matches && "match")} title={`${info.name}\n${info.module}`}>
      <span class="swatch" style={{ background: swatchColor(info) }} />
      <span class="name">
        {cut > 0 && <span class="scope">{info.short.slice(0, cut)}</span>}
        <span class="own-name">{info.short.slice(cut)}</span>
      </span>
      <Tags info={info} flags={flags} />
    </span>
  );
}

export function Tags({ info, flags }: { info: FunctionInfo; flags: number }): VNode {
  const kinds = (["inlined", flags & Flag.preempted ? "preempted" : "waiting", "inferred"] as const).filter(
    (kind) => flags & Flag[kind],
  );
  return (
    <>
      {[...(info.kernel ? ["kernel"] : []), ...kinds].map((tag) => (
        <span key={tag} class="tag">
          {tag}
        </span>
      ))}
    </>
  );
}
