// Zooming and searching for the exported flame graph. Names are only ever read and set as text.
"use strict";
const CHARACTER_WIDTH = 7.3;
const EPSILON = 1e-4;
const root = document.documentElement;
const details = document.getElementById("details");
const searchButton = document.getElementById("search");

const frames = Array.from(document.getElementById("frames").children, (group) => {
  const [title, rect, text] = group.children;
  const number = (attribute) => parseFloat(rect.getAttribute(attribute));
  const name = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));
  return { group, title, rect, text, name, x: number("x"), y: number("y"), width: number("width") };
});
const frameOf = new Map(frames.map((frame) => [frame.group, frame]));
let zoomed = frames[0];
let status = "Click a frame to zoom in; Escape zooms out.";

function draw() {
  const pixels = root.getBoundingClientRect().width;
  const holds = (outer, inner) =>
    inner.x > outer.x - EPSILON && inner.x + inner.width < outer.x + outer.width + EPSILON;
  for (const frame of frames) {
    const isOuter = frame.y < zoomed.y;
    const isShown = isOuter ? holds(frame, zoomed) : holds(zoomed, frame);
    frame.group.classList.toggle("hidden", !isShown);
    frame.group.classList.toggle("outer", isOuter);
    if (!isShown) continue;
    const x = isOuter ? 0 : (frame.x - zoomed.x) / zoomed.width || 0;
    const width = isOuter ? 1 : frame.width / zoomed.width || 0;
    frame.rect.setAttribute("x", `${x * 100}%`);
    frame.text.setAttribute("x", `${x * 100}%`);
    frame.rect.setAttribute("width", `${width * 100}%`);
    const room = Math.floor((width * pixels - 6) / CHARACTER_WIDTH);
    const shortened = room < 3 ? "" : `${frame.name.slice(0, room - 1)}…`;
    frame.text.textContent = frame.name.length <= room ? frame.name : shortened;
  }
  details.textContent = status;
}

function zoom(frame) {
  zoomed = frame;
  draw();
}

function matcher(query) {
  try {
    const pattern = new RegExp(query, "i");
    return (name) => pattern.test(name) || name.includes(query);
  } catch {
    return (name) => name.includes(query);
  }
}

function search() {
  const query = prompt("Text or regular expression to search for (nothing clears the search)")?.trim();
  if (query === undefined) return;
  const matches = matcher(query);
  let share = 0;
  let countedTo = 0;
  // Frames come depth first, so a match inside another starts before `countedTo`.
  for (const frame of frames.slice(1)) {
    const isMatch = query !== "" && matches(frame.name);
    frame.group.classList.toggle("match", isMatch);
    if (isMatch && frame.x > countedTo - EPSILON) {
      share += frame.width;
      countedTo = frame.x + frame.width;
    }
  }
  status = query === "" ? "" : `${share.toFixed(1)}% matches ${query}`;
  details.textContent = status;
}

root.addEventListener("click", ({ target }) => {
  if (target === searchButton) search();
  else if (frameOf.has(target.parentNode)) zoom(frameOf.get(target.parentNode));
});
root.addEventListener("mouseover", ({ target }) => {
  details.textContent = frameOf.get(target.parentNode)?.title.textContent ?? status;
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") zoom(frames[0]);
  if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    search();
  }
});
addEventListener("resize", draw);
root.setAttribute("width", "100%");
searchButton.classList.remove("hidden");
draw();
