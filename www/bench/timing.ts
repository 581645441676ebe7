// How the benchmarks time a change of the view.

export function median(times) {
  return times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
}

/** Changes the view through the URL, and times it until the last answer has been drawn. */
export function timeChange(page, change) {
  return page.evaluate(async (fields) => {
    const app = document.querySelector("[aria-busy]");
    const idle = new Promise((resolve) => {
      new MutationObserver(() => app.ariaBusy === "false" && resolve(null)).observe(app, {
        attributes: true,
      });
    });
    const started = performance.now();
    location.hash = new URLSearchParams(fields).toString();
    await idle;
    return performance.now() - started;
  }, change);
}
