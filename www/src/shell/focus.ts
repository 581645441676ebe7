// Keeps the keyboard's focus on something that is there.

const PANEL = "[role=tabpanel]";

/** Gives the keys to the current view, once it has been drawn. */
export function focusView(): void {
  setTimeout(focusNow);
}

/** When what had the focus goes, as a closed pane or a removed breadcrumb does, the view takes it. */
export function keepFocusWithin(root: HTMLElement): void {
  let focused: Element | null = null;
  root.addEventListener("focusin", (event) => (focused = event.target as Element));
  const restore = () => {
    const isLost = focused?.isConnected === false && document.activeElement === document.body;
    // An empty view holds the focus only until it has something to take the keys.
    if (isLost || document.activeElement?.matches(PANEL)) focusNow();
  };
  new MutationObserver(restore).observe(root, { childList: true, subtree: true });
}

function focusNow(): void {
  const panel = document.querySelector<HTMLElement>(PANEL);
  (panel?.querySelector<HTMLElement>('[tabindex="0"]') ?? panel)?.focus();
}
