// Just enough syntax colouring to read a line of C, C++, Rust or Go by.

import type { ComponentChildren } from "preact";

const KEYWORDS = `as async auto await break case class const constexpr continue default defer do else enum extern fn for
  func goto if impl in inline let loop match mod move mut namespace pub range return sizeof static struct switch template
  trait type typedef typename unsafe use using var volatile where while`;

const TOKEN = new RegExp(
  String.raw`(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\/|\s.*|$))|("(?:\\.|[^"\\])*")|\b(${KEYWORDS.split(/\s+/).join("|")})\b`,
);
const KINDS = [undefined, "comment", "string", "keyword"];

/** Generated code can have lines of megabytes. */
export const LONGEST_LINE = 1000;

export function highlight(line: string): ComponentChildren {
  // Splitting gives the text between tokens, followed by one entry for each of the pattern's groups.
  return line
    .slice(0, LONGEST_LINE)
    .split(TOKEN)
    .map((text, index) => {
      const kind = KINDS[index % KINDS.length];
      return kind && text ? (
        <span key={index} class={kind}>
          {text}
        </span>
      ) : (
        text
      );
    });
}
