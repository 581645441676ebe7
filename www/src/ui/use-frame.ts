// Ties a component to the size and scrolling of its element.

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Frame {
  width: number;
  height: number;
  scrollTop: number;
}

/** An element's inner size and scroll position, in CSS pixels. */
export function useFrame(ref: RefObject<HTMLElement | null>): Frame {
  const [frame, setFrame] = useState<Frame>({ width: 0, height: 0, scrollTop: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const update = () =>
      setFrame({ width: element.clientWidth, height: element.clientHeight, scrollTop: element.scrollTop });
    const observer = new ResizeObserver(update);
    observer.observe(element);
    element.addEventListener("scroll", update, { passive: true });
    update();
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", update);
    };
  }, [ref]);
  return frame;
}
