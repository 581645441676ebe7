// Every thread's stack at one moment: the crash first, and like threads together.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Excerpt } from "../code/excerpt";
import { useAnswer } from "../state/answers";
import type { Session } from "../state/session";
import { navigate, view } from "../state/view";
import { baseName, formatCount, plural } from "../text/format";
import { classes } from "../ui/classes";
import { Checkbox, Prose } from "../ui/controls";
import { PickButton } from "../ui/pick-button";
import { FunctionName } from "../ui/values";
import { Flag, type ProcessStacks, type StackFrame, type ThreadGroup } from "../worker/protocol";

/** More groups than this are drawn on request. */
const FIRST_GROUPS = 30;
const LISTED_THREADS = 6;
const LISTED_BINARIES = 20;

export function ThreadStacks({ overview }: Session): VNode {
  const [inline, interpreter] = [view.inline.value, view.interpreter.value];
  const all = useAnswer("stacks", { inline, interpreter, allFrames: false }).answer ?? [];
  return (
    <div class="document wide" tabIndex={0} role="region" aria-label="Stacks of all threads">
      {all.map((stacks, index) => (
        <Process key={stacks.headline} stacks={stacks} hasSwitch={index === 0 && overview.hasInterpreter} />
      ))}
    </div>
  );
}

function Process({ stacks, hasSwitch }: { stacks: ProcessStacks; hasSwitch: boolean }): VNode {
  const [count, setCount] = useState(FIRST_GROUPS);
  const { headline, cause, address, instruction, groups, notes } = stacks;
  const facts = Object.entries({ Address: address, Instruction: instruction }).filter(([, text]) => text);
  return (
    <>
      <div class="card-title">
        <div>
          <h2 class="outcome">{headline}</h2>
          {cause && <p>{cause}</p>}
        </div>
        {hasSwitch && (
          <Checkbox checked={view.interpreter.value} onChange={(interpreter) => navigate({ interpreter })}>
            Interpreter frames
          </Checkbox>
        )}
      </div>
      {facts.length > 0 && (
        <dl class="facts">
          {facts.map(([name, text]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd class="mono">{text}</dd>
            </div>
          ))}
        </dl>
      )}
      {notes.map((text) => (
        <p key={text} class="advice">
          {text}
        </p>
      ))}
      {stacks.missing.length > 0 && <Missing {...stacks} />}
      {groups.slice(0, count).map((group) => (
        <Group key={[group.threads[0], group.rows.length].join()} group={group} />
      ))}
      {groups.length > count && (
        <button class="link" onClick={() => setCount(count + FIRST_GROUPS)}>
          Show more of the {plural(groups.length - count, "other stack")}
        </button>
      )}
    </>
  );
}

function Missing({ missing, remedy }: ProcessStacks): VNode {
  return (
    <section class="card" aria-label="Missing binaries">
      <div class="card-title">
        <h3>{plural(missing.length, "missing binary", "missing binaries")}</h3>
        <PickButton>Add files…</PickButton>
      </div>
      <p>
        <Prose text={remedy} />
      </p>
      <ul>
        {missing.slice(0, LISTED_BINARIES).map(({ path, buildId, otherBuild }) => (
          <li key={path} class="path">
            {path} <code class="build-id">{buildId}</code>{" "}
            {otherBuild && <span class="bad">{otherBuild} is another build</span>}
          </li>
        ))}
      </ul>
      {missing.length > LISTED_BINARIES && <p class="muted">The Binaries tab lists the rest.</p>}
    </section>
  );
}

function Group({ group }: { group: ThreadGroup }): VNode {
  const { threads, crashed, rows, subject, cut } = group;
  const [opened, setOpened] = useState(crashed ? subject : null);
  const [only] = threads.length === 1 ? threads : [];
  const title = only ? `Thread ${only[0]} ${only[1]}`.trimEnd() : plural(threads.length, "thread");
  const listed = threads.slice(0, LISTED_THREADS).map(([tid, name]) => `${tid} ${name}`.trimEnd());
  const more = threads.length - listed.length;
  return (
    <section class="card" aria-label={title}>
      <div class="thread-title">
        <h3>{title}</h3>
        {crashed && <span class="tag bad">got the signal</span>}
        {!only && (
          <span class="muted clipped">
            {listed.join(", ")}
            {more > 0 && ` and ${formatCount(more)} more`}
          </span>
        )}
      </div>
      <ol class="frames">
        {rows.map((row, index) =>
          row.kind === "remark" ? (
            <li key={index} class="remark muted">
              … {row.text}
            </li>
          ) : (
            <Frame
              key={index}
              frame={row}
              isOpen={index === opened}
              onToggle={() => setOpened(index === opened ? null : index)}
            />
          ),
        )}
      </ol>
      {cut && <p class="advice">{cut}</p>}
    </section>
  );
}

interface FrameProps {
  frame: StackFrame;
  isOpen: boolean;
  onToggle: () => void;
}

function Frame({ frame, isOpen, onToggle }: FrameProps): VNode {
  const { number, place, inlined, guessed } = frame;
  return (
    <li class={classes("frame", isOpen && "open")}>
      <span class="numeric muted">{number}</span>
      <FunctionName
        info={frame.function}
        flags={(inlined ? Flag.inlined : 0) | (guessed ? Flag.inferred : 0)}
      />
      {place ? (
        <button class="link clipped" title={place.path} aria-expanded={isOpen} onClick={onToggle}>
          {baseName(place.path)}:{place.line}
        </button>
      ) : (
        <span />
      )}
      <span class="muted clipped">{frame.function.module}</span>
      {isOpen && place && <Excerpt place={place} />}
    </li>
  );
}
