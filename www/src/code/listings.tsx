// Source lines and instructions with their costs.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { baseName } from "../text/format";
import { Grid, type Column } from "../ui/grid";
import { Weight } from "../ui/values";
import type { Assembly, Cost, Instruction, SourceListing } from "../worker/protocol";
import { highlight, LONGEST_LINE } from "./highlight";
import { instructionsOf, placesOf, type Place } from "./places";

interface Line extends Cost {
  line: number;
  text: string;
}

interface SourceProps {
  listing: SourceListing;
  line: number;
  onSelect(line: number): void;
}

/** Without the text, only the lines that cost something are listed, and the chosen one. */
export function SourceLines({ listing, line, onSelect }: SourceProps): VNode {
  const listed = useMemo((): Line[] => {
    const costs = new Map(listing.lines.map((cost) => [cost.line, cost]));
    const texts = listing.text?.split(/\r?\n/) ?? [];
    const beyondText = listing.lines.filter((cost) => cost.line > texts.length);
    return [
      ...texts.map((text, index) => ({ self: 0, total: 0, ...costs.get(index + 1), line: index + 1, text })),
      ...beyondText.map((cost) => ({ ...cost, text: "" })),
    ];
  }, [listing]);
  const isListed = line === 0 || listed.some((row) => row.line === line);
  const rows = isListed
    ? listed
    : [...listed, { line, text: "", self: 0, total: 0 }].toSorted((a, b) => a.line - b.line);
  const active = rows.findIndex((row) => row.line === line);
  const columns: Column<Line>[] = [
    ...costColumns(listing.lines),
    { title: "Line", width: "52px", numeric: true, cell: (row) => <span class="muted">{row.line}</span> },
    { title: "Source", width: widthFor(rows), cell: (row) => <code>{highlight(row.text)}</code> },
  ];
  return (
    <Grid
      label="Source"
      class="listing"
      columns={columns}
      count={rows.length}
      rows={rows}
      active={active < 0 ? null : active}
      onSelect={(row) => onSelect(row.line)}
    />
  );
}

interface AssemblyProps {
  assembly: Assembly;
  linked: Place | null;
  address: string | null;
  onSelect(address: string, places: Place[]): void;
  /** One of an instruction's places was clicked. */
  onLink(address: string, place: Place): void;
}

/** The instructions of the `linked` line are marked, and unless one was chosen its heaviest is active. */
export function Instructions({ assembly, linked, address, onSelect, onLink }: AssemblyProps): VNode {
  const { instructions } = assembly;
  const marked = linked && instructionsOf(assembly, linked);
  const chosen =
    instructions.find((instruction) => instruction.address === address) ??
    heaviest([...(marked ?? instructions)]);
  const link = (row: Instruction, place: Place, tabIndex = -1) => (
    <button
      class="link"
      tabIndex={tabIndex}
      title={`${place.path}:${place.line}`}
      onClick={(event) => {
        event.stopPropagation();
        onLink(row.address, place);
      }}
    >
      {nameOf(place)}
    </button>
  );
  const columns: Column<Instruction>[] = [
    ...costColumns(instructions),
    {
      title: "Address",
      width: "84px",
      numeric: true,
      cell: (row) => <code class="muted">{row.address}</code>,
    },
    {
      title: "Instruction",
      width: widthFor(instructions),
      cell: (row) => <code>{row.text}</code>,
    },
    {
      title: "Line",
      hint: "For inlined code, the outermost call and then the line itself",
      width: assembly.calls.length > 0 ? "250px" : "150px",
      cell: (row) => {
        const [innermost, ...callers] = placesOf(assembly, row);
        const outermost = callers.at(-1);
        return (
          <span class="places muted">
            {outermost && <>{link(row, outermost)} › </>}
            {innermost && link(row, innermost)}
          </span>
        );
      },
    },
  ];
  return (
    <>
      <Grid
        label="Assembly"
        class="listing"
        columns={columns}
        count={instructions.length}
        rows={instructions}
        active={chosen ? instructions.indexOf(chosen) : null}
        rowAttributes={(row) => (marked?.has(row) ? { class: "linked" } : {})}
        onSelect={(row) => onSelect(row.address, placesOf(assembly, row))}
      />
      <p class="places of-chosen muted">
        {chosen
          ? placesOf(assembly, chosen)
              .toReversed()
              .map((place, index) => [index > 0 && " › ", link(chosen, place, 0)])
          : linked && `No instruction here comes from ${nameOf(linked)}.`}
      </p>
    </>
  );
}

function nameOf({ path, line }: Place): string {
  return `${baseName(path)}:${line}`;
}

function heaviest<Row extends Cost>(rows: Row[]): Row | undefined {
  return rows.reduce<Row | undefined>(
    (best, row) => (best && best.total >= row.total ? best : row),
    undefined,
  );
}

/** Wide enough for the longest text, which the listing scrolls to. */
function widthFor(rows: { text: string }[]): string {
  const longest = rows.reduce((most, { text }) => Math.max(most, text.replaceAll("\t", "    ").length), 0);
  return `minmax(${0.58 * Math.min(longest, LONGEST_LINE) + 1}em, 1fr)`;
}

function costColumns(rows: Cost[]): Column<Cost>[] {
  const most = heaviest(rows)?.total ?? 1;
  const column = (title: string, cost: keyof Cost): Column<Cost> => ({
    title,
    width: "72px",
    numeric: true,
    cell: (row) =>
      row[cost] > 0 && (
        <span class="heat" style={{ "--share": row[cost] / most }}>
          <Weight value={row[cost]} />
        </span>
      ),
  });
  return [column("Total", "total"), column("Self", "self")];
}
