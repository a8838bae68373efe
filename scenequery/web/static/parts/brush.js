// The grid of patches that a user paints, by pointer or by keys. A mask is 0 and 1, row by row.

import { el } from "../dom.js";

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export class Brush {
  root = el("span", { class: "brush", role: "group", "aria-label": "Patches" });
  #stroke = null;
  #cursor = 0;

  /** `onStroke` gets the mask before and after each change. */
  constructor(onStroke) {
    this.onStroke = onStroke;
    this.root.onpointerdown = (event) => this.#begin(event);
    this.root.onpointermove = (event) =>
      event.pointerId === this.#stroke?.pointer && this.#drag(event);
    this.root.onlostpointercapture = (event) =>
      event.pointerId === this.#stroke?.pointer && this.finish();
    this.root.oncontextmenu = (event) => event.preventDefault();
    addEventListener("keydown", (event) => this.#press(event), { capture: true });
  }

  get mask() {
    return this.#cells.map((cell) => (cell.ariaPressed === "true" ? 1 : 0)).join("");
  }

  get isPainting() {
    return Boolean(this.#stroke);
  }

  show(mask) {
    if (mask.length !== this.#cells.length) {
      const cell = (_, at) =>
        el("button", { tabindex: at ? -1 : 0, "aria-label": `Patch ${at + 1}` });
      this.root.replaceChildren(...[...mask].map(cell));
      this.root.style.setProperty("--grid", this.#side);
    }
    this.#cells.forEach((cell, at) => (cell.ariaPressed = mask[at] === "1"));
  }

  /** Ends the stroke that is under way, if one is. */
  finish() {
    const before = this.#stroke?.before ?? this.mask;
    this.#stroke = null;
    if (this.mask !== before) this.onStroke(before, this.mask);
  }

  clear() {
    this.finish();
    this.#change(() => this.show("0".repeat(this.#cells.length)));
  }

  get #cells() {
    return [...this.root.children];
  }

  get #side() {
    return Math.sqrt(this.#cells.length);
  }

  #change(paint) {
    const before = this.mask;
    paint();
    if (this.mask !== before) this.onStroke(before, this.mask);
  }

  #begin(event) {
    if (event.button || event.ctrlKey || this.#stroke || !this.root.contains(event.target)) return;
    const fills = event.target.ariaPressed !== "true";
    this.#stroke = {
      pointer: event.pointerId,
      before: this.mask,
      fills,
      x: event.clientX,
      y: event.clientY,
    };
    this.root.setPointerCapture(event.pointerId);
    this.#drag(event);
  }

  /** A fast pointer reports few positions, so the whole line between two of them is painted. */
  #drag({ clientX: x, clientY: y }) {
    const stroke = this.#stroke;
    const { left, top, width, height } = this.root.getBoundingClientRect();
    const [cells, side] = [this.#cells, this.#side];
    const steps = Math.ceil(Math.hypot(x - stroke.x, y - stroke.y) / 2) || 1;
    for (let step = 1; step <= steps; step++) {
      const along = (from, to) => from + ((to - from) * step) / steps;
      const column = Math.floor(((along(stroke.x, x) - left) / width) * side);
      const row = Math.floor(((along(stroke.y, y) - top) / height) * side);
      if (Math.min(row, column) >= 0 && Math.max(row, column) < side)
        cells[row * side + column].ariaPressed = stroke.fills;
    }
    Object.assign(stroke, { x, y });
  }

  #press(event) {
    const [cells, side, move] = [this.#cells, this.#side, MOVES[event.key]];
    const at = cells.indexOf(event.target);
    const isIdle = event.target === document.body && this.root.checkVisibility();
    if (event.altKey || !((move && isIdle) || (at >= 0 && (move || event.key === " ")))) return;
    event.preventDefault();
    if (at < 0) return cells[this.#cursor % cells.length].focus();
    if (!move)
      return (
        event.repeat ||
        this.#change(() => (cells[at].ariaPressed = cells[at].ariaPressed !== "true"))
      );
    const [row, column] = [Math.floor(at / side) + move[0], (at % side) + move[1]].map((n) =>
      Math.max(0, Math.min(n, side - 1)),
    );
    const next = cells[(this.#cursor = row * side + column)];
    next.focus();
    if (event.shiftKey) this.#change(() => (next.ariaPressed = cells[at].ariaPressed));
  }
}
