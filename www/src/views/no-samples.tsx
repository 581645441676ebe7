// What a view says when it has nothing to show.

import type { VNode } from "preact";
import { session } from "../state/session";
import { navigate } from "../state/view";
import { Placeholder, Prose } from "../ui/controls";

export function NoSamples(): VNode {
  if (session.value?.overview.samples === 0) {
    return (
      <Placeholder title="This recording has no samples">
        {session.value.overview.whyNoSamples.map((text) => (
          <p key={text}>
            <Prose text={text} />
          </p>
        ))}
      </Placeholder>
    );
  }
  return (
    <Placeholder title="No samples are left">
      <button
        onClick={() =>
          navigate({ threads: [], range: null, spans: null, transforms: [], ownCode: false, measure: "" })
        }
      >
        Remove all filters
      </button>
    </Placeholder>
  );
}
