// Fits names into boxes. Measuring text is slow, so widths are summed from those of single characters.

import { scopeCuts } from "../ui/scopes";

export class LabelFitter {
  private readonly widths = new Map<string, number>();

  constructor(readonly font: string) {}

  /** Drops scopes from the front before it cuts into the function's own name. The context has `font`. */
  fit(context: CanvasRenderingContext2D, name: string, room: number): string {
    if (this.lengthWithin(context, name, room) === name.length) return name;
    const roomBesideEllipsis = room - this.width(context, "…");
    let rest = name;
    for (const cut of scopeCuts(name)) {
      rest = name.slice(cut + 2);
      if (this.lengthWithin(context, rest, roomBesideEllipsis) === rest.length) return `…${rest}`;
    }
    const length = this.lengthWithin(context, rest, roomBesideEllipsis);
    return length < 2 ? "" : `${rest.slice(0, length)}…`;
  }

  private lengthWithin(context: CanvasRenderingContext2D, text: string, room: number): number {
    let [length, left] = [0, room];
    for (const character of text) {
      left -= this.width(context, character);
      if (left < 0) break;
      length += character.length;
    }
    return length;
  }

  private width(context: CanvasRenderingContext2D, character: string): number {
    const width = this.widths.get(character) ?? context.measureText(character).width;
    this.widths.set(character, width);
    return width;
  }
}
