// Keeps answers from the worker up to date. Each question has at most one request under way and
// skips to the newest when that returns, so a drag never builds up a queue.

import { effect, signal, type ReadonlySignal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Answer, OwnRule, Questions, Request } from "../worker/protocol";
import { dismiss, notifyOf } from "./notices";
import { session, type Session } from "./session";
import { view } from "./view";

/** The last answer, which stays on screen until the next replaces it, and what it was an answer to. */
export type Reply<Name extends keyof Questions> =
  { answer: Answer<Name>; request: Request<Name> } | { answer: undefined; request: undefined };

/** The number of requests under way. */
export const pending = signal(0);

/** Asks whenever `request` or the profile changes. A null request asks nothing. */
export function useAnswer<Name extends keyof Questions>(
  name: Name,
  request: Request<Name> | null,
): Reply<Name> {
  const question = useMemo(() => new Question(name), [name]);
  const [open, ownership] = [session.value, view.ownership.value];
  useLayoutEffect(() => question.update(open, request, ownership));
  return question.reply.value;
}

/** The same for an answer that several components share. `request` may read signals. */
export function watchAnswer<Name extends keyof Questions>(
  name: Name,
  request: () => Request<Name> | null,
): ReadonlySignal<Reply<Name>> {
  const question = new Question(name);
  effect(() => question.update(session.value, request(), view.ownership.value));
  return question.reply;
}

/** Asks once. A failure is shown to the user, and gives undefined. */
export async function ask<Name extends keyof Questions>(
  name: Name,
  request: Request<Name>,
  onFailure?: (text: string) => void,
): Promise<Answer<Name> | undefined> {
  pending.value = pending.peek() + 1;
  try {
    return await session
      .peek()
      ?.engine.ask(name, Object.assign({ ownership: view.ownership.peek() }, request));
  } catch (error) {
    const text = notifyOf(error);
    onFailure?.(text);
    return undefined;
  } finally {
    // Later than the render that the answer causes, which may well ask the next question.
    setTimeout(() => (pending.value -= 1));
  }
}

const NO_REPLY = { answer: undefined, request: undefined };

class Question<Name extends keyof Questions> {
  readonly reply = signal<Reply<Name>>(NO_REPLY);
  private wanted: { open: Session; request: Request<Name>; json: string } | null = null;
  private busy = false;
  private failure: string | null = null;

  constructor(private readonly name: Name) {}

  update(open: Session | null, request: Request<Name> | null, ownership: OwnRule[]): void {
    if (!open || !request) {
      this.wanted = null;
      this.reply.value = NO_REPLY;
      return;
    }
    const json = JSON.stringify([request, ownership]);
    if (this.wanted?.open === open && this.wanted.json === json) return;
    this.wanted = { open, request, json };
    if (!this.busy) void this.send();
  }

  private async send(): Promise<void> {
    const sent = this.wanted;
    if (!sent) return;
    this.busy = true;
    if (this.failure !== null) dismiss(this.failure);
    this.failure = null;
    const answer = await ask(this.name, sent.request, (text) => (this.failure = text));
    this.busy = false;
    const overtaken = this.wanted !== sent;
    if (overtaken) void this.send();
    if (answer !== undefined && this.wanted) this.reply.value = { answer, request: sent.request };
  }
}
