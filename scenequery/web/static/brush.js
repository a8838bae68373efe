// The grid of patches that a user paints, with the strokes that are not saved yet.

import { $, el } from "./dom.js";

const cells = () => [...$("patches").children];
let draft;
let history = [];
let stroke = null;

export const painted = () => cells().map((cell) => cell.ariaPressed === "true");

/** `key` names the concept and the image, whose strokes outlive a reload. */
export function show(key, guess, grid) {
  draft = `strokes ${key}`;
  history = JSON.parse(sessionStorage.getItem(draft)) ?? [guess.map((chance) => chance >= 0.5)];
  $("patches").style.setProperty("--grid", grid);
  $("patches").replaceChildren(...guess.map((_, patch) => el("button", { "aria-label": `Patch ${patch}` })));
  draw(history.at(-1));
}

/** Returns whether there was a stroke to take back. */
export function undoStroke() {
  if (history.length < 2) return false;
  history.pop();
  draw(history.at(-1));
  sessionStorage.setItem(draft, JSON.stringify(history));
  return true;
}

export function dropStrokes() {
  sessionStorage.removeItem(draft);
  history = [];
}

export function clear() {
  draw(painted().fill(false));
  keep();
}

function draw(patches) {
  cells().forEach((cell, patch) => (cell.ariaPressed = patches[patch]));
}

function keep() {
  history.push(painted());
  sessionStorage.setItem(draft, JSON.stringify(history));
}

/** A fast pointer reports few positions, so the whole line between two of them is painted. */
function strokeTo({ clientX: x, clientY: y }) {
  const steps = Math.ceil(Math.hypot(x - stroke.x, y - stroke.y) / 4) || 1;
  for (let step = 1; step <= steps; step++) {
    const along = (from, to) => from + ((to - from) * step) / steps;
    const cell = document.elementFromPoint(along(stroke.x, x), along(stroke.y, y));
    if (cell?.parentElement === $("patches")) cell.ariaPressed = stroke.fills;
  }
  Object.assign(stroke, { x, y });
}

$("patches").onpointerdown = (event) => {
  if (event.button) return;
  stroke = { x: event.clientX, y: event.clientY, fills: event.target.ariaPressed !== "true" };
  $("patches").setPointerCapture(event.pointerId);
  strokeTo(event);
};
$("patches").onpointermove = (event) => stroke && strokeTo(event);
$("patches").onlostpointercapture = () => {
  if (stroke) keep();
  stroke = null;
};
$("patches").onclick = ({ target, detail }) => {
  const byKeyboard = detail === 0;
  if (!byKeyboard) return;
  target.ariaPressed = target.ariaPressed !== "true";
  keep();
};
