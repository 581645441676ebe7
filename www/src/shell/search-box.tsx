// The search field, with the share of samples that match.

import { createRef, type VNode } from "preact";
import { matches, searchedTree, selectNextMatch, visitedMatch } from "../state/selection";
import { adjust, view } from "../state/view";
import { formatCount, formatShare } from "../text/format";
import { Icon } from "../ui/controls";
import { handleKey } from "../ui/input";
import { focusView } from "./focus";

const input = createRef<HTMLInputElement>();

export function focusSearch(): void {
  input.current?.focus();
  input.current?.select();
}

export function SearchBox(): VNode {
  return (
    <div class="search" role="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search functions"
        aria-invalid={matches.value.answer?.invalid ?? false}
        placeholder="Search functions  /"
        spellcheck={false}
        value={view.search.value}
        onInput={(event) => adjust({ search: event.currentTarget.value })}
        onKeyDown={(event) =>
          handleKey(event, { Enter: () => selectNextMatch(event.shiftKey), Escape: leave })
        }
      />
      <output aria-label="Matches">
        <Outcome />
      </output>
      <button
        class="quiet square mono"
        aria-label="Regular expression"
        title="Regular expression"
        aria-pressed={view.regex.value}
        onClick={() => adjust({ regex: !view.regex.value })}
      >
        .*
      </button>
    </div>
  );
}

/** A search that finds nothing is of no use to keep, and may have left no view to go to. */
function leave(): void {
  if (matches.value.answer?.count === 0) adjust({ search: "" });
  focusView();
}

function Outcome(): VNode | null {
  const found = matches.value.answer;
  if (!found) return null;
  if (found.invalid) return <span class="bad">Invalid</span>;
  if (found.count === 0) return <span>No match</span>;
  const visited = visitedMatch.value;
  return (
    <>
      <data value={found.weight} title="Share of the samples that have a matching function">
        {formatShare(found.weight, found.total)}
      </data>
      {visited?.tree === searchedTree.value &&
        visited.key === view.node.value &&
        ` · ${formatCount(visited.index + 1)}/${formatCount(found.count)}`}
    </>
  );
}
