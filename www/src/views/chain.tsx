// The chosen wait in words: who ended it, and what that thread had been waiting for in its turn.

import type { VNode } from "preact";
import { chain, goTo } from "../state/chain";
import { session } from "../state/session";
import { navigate, view } from "../state/view";
import { formatLength } from "../text/format";
import { CloseButton } from "../ui/controls";
import { FunctionName } from "../ui/values";
import type { Link, Occasion, WakingDetails } from "../worker/protocol";

export function Chain(): VNode | null {
  if (chain.value.length === 0) return null;
  return (
    <section class="chain" aria-label="Chain of waits">
      <ol>
        {chain.value.map((link, index) => (
          <Step key={index} link={link} />
        ))}
      </ol>
      <CloseButton label="Close the chain of waits" onClick={() => navigate({ wait: null })} />
    </section>
  );
}

function Step({ link: { wait, function: waiter, causeInWords, waking } }: { link: Link }): VNode {
  const knowsWakers = session.value?.overview.hasWakers && causeInWords !== "a CPU";
  return (
    <li>
      <button
        class="link"
        onClick={() => goTo(wait, waiter, { timelineZoom: view.timelineZoom.value, spans: null })}
      >
        {threadOf(wait)} waited {formatLength(wait.length)}
      </button>
      <span>{causeInWords === "unknown" ? "in" : `for ${causeInWords} in`}</span>
      <FunctionName info={waiter} />
      {waking ? (
        <Waking {...waking} />
      ) : (
        knowsWakers && <span class="muted">until a timer or a device woke it</span>
      )}
    </li>
  );
}

function Waking({ waker, function: place, stack }: WakingDetails): VNode {
  if (!waker) return <span>until a thread outside this profile woke it</span>;
  return (
    <>
      <span>
        until {threadOf(waker)} woke it{place && " from"}
      </span>
      {place && <FunctionName info={place} />}
      <span class="muted">having run for {formatLength(waker.length)} meanwhile</span>
      {stack.length > 0 && (
        <details>
          <summary>Its stack</summary>
          {stack.map((info, index) => (
            <FunctionName key={index} info={info} />
          ))}
        </details>
      )}
    </>
  );
}

function threadOf({ threadName, tid }: Occasion): string {
  return `${threadName} (${tid})`;
}
