// What is known about the selection and the search, and the moves that change the selected node.

import { computed, signal } from "@preact/signals";
import type { FunctionRef, NodeDetails, NodeKey, TreeSpec } from "../worker/protocol";
import { ask, watchAnswer } from "./answers";
import { session } from "./session";
import { adjust, NO_SEARCH, query, search, selectFunction, tree, view } from "./view";

export const ROOT: NodeKey = 0;

/** The tree for questions in which the search plays no part, so that typing does not repeat them. */
export const unsearchedTree = computed((): TreeSpec => ({
  ...searchedTree.value,
  search: NO_SEARCH,
}));

/** Compare has no tree of its own until there is a baseline. */
export const searchedTree = computed((): TreeSpec =>
  session.value?.baseline ? tree.value : { ...tree.value, compare: null },
);

/** Whether the current view lists functions, and so has a selection to show. */
export const showsFunctions = computed(() =>
  view.tab.value === "compare"
    ? Boolean(session.value?.baseline)
    : !["binaries", "health", "summary", "stacks", "waits"].includes(view.tab.value),
);

const showsNodes = computed(() => ["flame", "tree", "compare"].includes(view.tab.value));

const nodeReply = watchAnswer("node", () => {
  const selected = view.function.value;
  return selected && showsNodes.value
    ? { tree: unsearchedTree.value, key: view.node.value, function: selected }
    : null;
});

const functionReply = watchAnswer("function", () => {
  const selected = view.function.value;
  return selected && { query: query.value, function: selected };
});

/** Where only a function was selected, this is its heaviest node. */
export const selectedNode = computed(() => nodeReply.value.answer ?? null);
export const selectedFunction = computed(() => functionReply.value.answer ?? null);

export const matches = watchAnswer("matches", () =>
  search.value.text ? { tree: searchedTree.value, after: ROOT, backwards: false } : null,
);

/** The match that Enter last went to. */
export const visitedMatch = signal<{ tree: TreeSpec; key: NodeKey | null; index: number } | null>(null);

let moves = Promise.resolve();

/** Selects the node that `pick` names, given the selected one or else the root. */
export function moveSelection(pick: (from: NodeDetails) => NodeKey | null | undefined): void {
  inTurn(async () => {
    const from = await currentNode();
    await selectKey(from && pick(from));
  });
}

export function selectNextMatch(backwards: boolean): void {
  inTurn(async () => {
    const searched = searchedTree.value;
    const found = await ask("matches", { tree: searched, after: view.node.value ?? ROOT, backwards });
    visitedMatch.value = found ? { ...found, tree: searched } : null;
    await selectKey(found?.key);
  });
}

/** Acts only if the filters leave the function in view: at once where that is known, and else after asking. */
export function ifShown(target: FunctionRef, act: () => void): void {
  const request = { query: query.value, function: target };
  const known = functionReply.value;
  if (known.answer && JSON.stringify(known.request) === JSON.stringify(request)) act();
  else void ask("shows", request).then((isShown) => isShown && act());
}

export function clearSelection(): void {
  adjust({ function: null, node: null });
}

/** Keys can be pressed faster than the worker answers, and each move starts where the last ended. */
function inTurn(move: () => Promise<void>): void {
  moves = moves.then(move);
}

async function currentNode(): Promise<NodeDetails | null | undefined> {
  const request = { tree: unsearchedTree.value, key: view.node.value, function: view.function.value };
  return (await ask("node", request)) ?? ask("node", { ...request, key: ROOT });
}

async function selectKey(key: NodeKey | null | undefined): Promise<void> {
  const node = key ? await ask("node", { tree: unsearchedTree.value, key, function: null }) : null;
  if (node?.function) selectFunction(node.function, node.key);
}
