// The drawer with the selected function's source and assembly, each following the other's selection.

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../state/answers";
import { selectedFunction } from "../state/selection";
import { measure, session } from "../state/session";
import { navigate, query, view } from "../state/view";
import { baseName, formatWeight } from "../text/format";
import { Banner, CloseButton, Placeholder, Prose } from "../ui/controls";
import { PickButton } from "../ui/pick-button";
import { Splitter } from "../ui/splitter";
import type { AbsenceRequest, FunctionRef, SourceListing } from "../worker/protocol";
import { Instructions, SourceLines } from "./listings";
import type { Place } from "./places";

export function Drawer(): VNode | null {
  const selected = view.function.value;
  if (!view.source.value && !view.assembly.value) return null;
  return (
    <>
      <Splitter label="Resize the drawer" pane="below" />
      <section class="drawer" aria-label="Source and assembly">
        {selected ? (
          <Panes
            key={[session.value?.recording.arrival, selected.module, selected.name, view.inline.value].join()}
            selected={selected}
          />
        ) : (
          <Pane title="Source" onClose={() => navigate({ source: false, assembly: false })}>
            <Placeholder title="Select a function to see its code" />
          </Pane>
        )}
      </section>
    </>
  );
}

/** What the user has chosen. Where it is null, the heaviest is shown. */
interface Cursor {
  /** The file that instructions lead back to if they can; null for the function's own. */
  home: string | null;
  path: string | null;
  line: number | null;
  address: string | null;
}

function Panes({ selected }: { selected: FunctionRef }): VNode {
  const [cursor, setCursor] = useState<Cursor>({ home: null, path: null, line: null, address: null });
  const subject = { query: query.value, function: selected };
  const listing = useAnswer("source", view.source.value ? { ...subject, path: cursor.path } : null).answer;
  const assembly = useAnswer("assembly", view.assembly.value ? subject : null).answer;
  const details = selectedFunction.value;
  const path = cursor.path ?? listing?.path ?? details?.path ?? null;
  const hottest = listing?.path === path ? listing.hottest : details?.path === path ? details.line : null;
  const line = cursor.line ?? hottest ?? 0;
  const name = details?.function.short ?? selected.name;

  const follow = (address: string, places: Place[]) => {
    const own = listing?.files[0]?.path ?? details?.path;
    const inFile = (wanted: string | null | undefined) => places.find((place) => place.path === wanted);
    const current = places.find((place) => place.path === path && place.line === cursor.line);
    const place = current ?? inFile(cursor.home) ?? inFile(own) ?? places.at(-1);
    setCursor({ ...cursor, address, ...(place ?? { line: 0 }) });
  };

  const sourceHeading = listing && (
    <>
      <FilePicker
        listing={listing}
        onPick={(picked) => setCursor({ home: picked, path: picked, line: null, address: null })}
      />
      <span class="muted clipped" title={listing.path}>
        {listing.path}
      </span>
    </>
  );
  return (
    <>
      {view.source.value && (
        <Pane
          title="Source"
          heading={sourceHeading}
          other="assembly"
          onClose={() => navigate({ source: false })}
        >
          {listing === null && (
            <Absent
              title={`No source lines are known for ${name}`}
              request={{ ...subject, form: "source" }}
            />
          )}
          {listing?.changed && (
            <Banner
              level={listing.byTimeAlone ? "info" : "warning"}
              text={
                listing.byTimeAlone
                  ? "This file is newer than the build. If it was edited, costs may be on the wrong lines."
                  : "This file has changed since the build, so costs may be on the wrong lines."
              }
            />
          )}
          {listing?.text === null && (
            <Banner
              level="info"
              text={`Drop ${baseName(listing.path)}, or a folder that holds it, to see its text.`}
            >
              <PickButton picks="folder">Add a folder…</PickButton>
            </Banner>
          )}
          {listing && (
            <SourceLines
              key={listing.path}
              listing={listing}
              line={listing.path === path ? line : 0}
              onSelect={(picked) => setCursor({ ...cursor, path: listing.path, line: picked, address: null })}
            />
          )}
        </Pane>
      )}
      {view.assembly.value && (
        <Pane
          title="Assembly"
          heading={<span class="muted clipped">{assembly?.host}</span>}
          other="source"
          onClose={() => navigate({ assembly: false })}
        >
          {assembly === null && (
            <Absent title={`The code of ${name} is not at hand`} request={{ ...subject, form: "assembly" }} />
          )}
          {assembly && (
            <Instructions
              assembly={assembly}
              linked={path !== null && line > 0 ? { path, line } : null}
              address={cursor.address}
              onSelect={follow}
              onLink={(address, place) => {
                setCursor({ ...cursor, ...place, address });
                navigate({ source: true });
              }}
            />
          )}
        </Pane>
      )}
    </>
  );
}

function Absent({ title, request }: { title: string; request: AbsenceRequest }): VNode {
  const absence = useAnswer("absence", request).answer;
  return (
    <Placeholder title={title}>
      <p>
        <Prose text={absence?.reason ?? ""} />
      </p>
      {absence?.wantsFile && <PickButton>Add the binary…</PickButton>}
    </Placeholder>
  );
}

interface PaneProps {
  title: string;
  heading?: ComponentChildren;
  /** The pane that can be opened beside this one. */
  other?: "source" | "assembly";
  onClose(): void;
  children: ComponentChildren;
}

function Pane({ title, heading, other, onClose, children }: PaneProps): VNode {
  return (
    <div class="pane">
      <div class="bar">
        <h2>{title}</h2>
        {heading}
        <span class="spacer" />
        {other && !view[other].value && (
          <button class="quiet" onClick={() => navigate({ [other]: true })}>
            Show {other}
          </button>
        )}
        <CloseButton label={`Close ${title.toLowerCase()}`} onClick={onClose} />
      </div>
      {children}
    </div>
  );
}

/** Offered when code from other files was inlined into the function. */
function FilePicker({
  listing,
  onPick,
}: {
  listing: SourceListing;
  onPick(path: string): void;
}): VNode | null {
  if (listing.files.length < 2) return null;
  return (
    <select
      aria-label="Source file"
      value={listing.path}
      onChange={(event) => onPick(event.currentTarget.value)}
    >
      {listing.files.map(({ path, total }) => (
        <option key={path} value={path}>
          {baseName(path)} · {formatWeight(total, measure.value.unit)}
        </option>
      ))}
    </select>
  );
}
