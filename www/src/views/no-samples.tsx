// What a view says when it has nothing to show.

import type { VNode } from "preact";
import { session } from "../state/session";
import { navigate } from "../state/view";
import { Placeholder } from "../ui/controls";

export function NoSamples(): VNode {
  if (session.value?.overview.samples === 0) {
    return (
      <Placeholder title="This recording has no samples">
        <p>
          The program used too little CPU time. Try a higher rate with <code>-F</code>, or see where it waits
          with <code>--off-cpu</code>.
        </p>
      </Placeholder>
    );
  }
  return (
    <Placeholder title="No samples are left">
      <button
        onClick={() => navigate({ threads: [], range: null, transforms: [], ownCode: false, measure: "" })}
      >
        Remove all filters
      </button>
    </Placeholder>
  );
}
