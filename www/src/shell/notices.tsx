// Shows the messages about what just happened.

import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { dismiss, notices, type Notice } from "../state/notices";
import { Banner, CloseButton } from "../ui/controls";

const INFO_LINGERS_MS = 8000;

export function Notices(): VNode {
  return (
    <div class="notices">
      {notices.value.map((notice) => (
        <NoticeBanner key={notice.text} {...notice} />
      ))}
    </div>
  );
}

function NoticeBanner({ level, text }: Notice): VNode {
  useEffect(() => {
    const timer = level === "info" ? setTimeout(() => dismiss(text), INFO_LINGERS_MS) : undefined;
    return () => clearTimeout(timer);
  }, [level, text]);
  return (
    <Banner level={level} text={text}>
      <CloseButton label="Dismiss" onClick={() => dismiss(text)} />
    </Banner>
  );
}
