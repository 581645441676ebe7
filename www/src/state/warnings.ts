// What is wrong with the profile in the chosen measure. It is of the whole recording, so that the page does not
// jump while a range is dragged.

import { computed } from "@preact/signals";
import { watchAnswer } from "./answers";
import { session } from "./session";
import { query } from "./view";

const reply = watchAnswer("warnings", () => {
  const { measure, ownCode } = query.value;
  return measure !== null || ownCode ? { ...query.value, threads: [], range: null, transforms: [] } : null;
});

export const warnings = computed(() => reply.value.answer ?? session.value?.overview.warnings ?? []);
