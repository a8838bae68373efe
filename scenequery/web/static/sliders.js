// A range slider over each concept's histogram.

import { $, el } from "./dom.js";

const sliders = new Map();

/** `onChange` gets a concept and its new range, or null for any amount. */
export function drawSliders(histograms, onChange) {
  const names = new Set(histograms.map(([name]) => name));
  for (const [name, slider] of sliders) {
    if (!names.has(name)) sliders.delete(name) && slider.root.remove();
  }
  for (const [name, counts] of histograms) {
    if (!sliders.has(name)) sliders.set(name, new Slider(name, onChange));
    sliders.get(name).draw(counts);
  }
  // Only a new slider is placed, since moving one that is being dragged would drop it.
  [...names].map((name) => sliders.get(name).root).forEach((root, place) => {
    if (!root.isConnected) $("sliders").insertBefore(root, $("sliders").children[place] ?? null);
  });
}

export const hasSlider = (name) => sliders.has(name);

export function showRanges(terms) {
  for (const [name, slider] of sliders) {
    slider.show(terms.find(({ concept }) => concept === name)?.range);
  }
}

class Slider {
  constructor(name, onChange) {
    const change = (range) => {
      this.show(range);
      onChange(name, range);
    };
    const oninput = ({ target }) => {
      let [low, high] = this.handles.map((handle) => handle.valueAsNumber);
      if (low >= high && target === this.handles[0]) low = high - 1;
      else if (low >= high) high = low + 1;
      change(low === 0 && high === 100 ? null : [low, high]);
    };
    this.handles = ["least", "most"].map((end) =>
      el("input", { type: "range", min: 0, max: 100, "aria-label": `${name}, ${end}`, oninput }),
    );
    this.bars = el("svg", { preserveAspectRatio: "none", viewBox: "0 0 100 1" });
    this.value = el("span");
    const clear = el("button", { class: "link", "aria-label": `Any ${name}`, onclick: () => change(null) }, "×");
    this.root = el(
      "div",
      { class: "slider" },
      el("p", {}, el("span", {}, name), this.value, clear),
      el("div", { class: "track" }, this.bars, ...this.handles),
    );
  }

  draw(counts) {
    // Most images have none of a concept, so the first bar is left out of the scale.
    const tallest = Math.max(1, ...counts.slice(1));
    const width = 100 / counts.length;
    const bar = (count, bin) => {
      const height = Math.min(1, Math.sqrt(count / tallest));
      return el("rect", { x: bin * width, y: 1 - height, width: 0.8 * width, height });
    };
    this.bars.replaceChildren(...counts.map(bar));
    this.show(this.range);
  }

  show(range) {
    this.range = range;
    const [low, high] = (range ?? [0, 100]).map(Math.round);
    [this.handles[0].value, this.handles[1].value] = [low, high];
    this.root.classList.toggle("active", Boolean(range));
    this.value.textContent = range ? `${low}–${high}%` : "";
    [...this.bars.children].forEach((bar, bin, { length }) => {
      bar.classList.toggle("inside", (100 * (bin + 1)) / length > low && (100 * bin) / length < high);
    });
  }
}
