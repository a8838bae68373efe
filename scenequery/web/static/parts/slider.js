// A range of coverage, with two handles over the folder's histogram.

import { el } from "../dom.js";

export class Slider {
  #bars = el("svg", { preserveAspectRatio: "none", viewBox: "0 0 100 1" });
  #handles;

  constructor(name, onMove) {
    const oninput = ({ target }) => {
      let [low, high] = this.#handles.map((handle) => handle.valueAsNumber);
      if (low >= high && target === this.#handles[0]) low = Math.max(high - 1, 0);
      onMove([low, Math.max(high, low + 1)]);
    };
    this.#handles = ["least", "most"].map((end) =>
      el("input", {
        type: "range",
        class: end,
        min: 0,
        max: 100,
        "aria-label": `${name}, ${end}`,
        oninput,
      }),
    );
    this.root = el("div", { class: "slider" }, this.#bars, ...this.#handles);
  }

  show(range, counts = []) {
    const [low, high] = range.map(Math.round);
    [this.#handles[0].value, this.#handles[1].value] = [low, high];
    // Most photos have none of a concept, so the first bar is left out of the scale.
    const tallest = Math.max(1, ...counts.slice(1));
    const width = 100 / counts.length;
    const bar = (count, bin) => {
      const height = Math.min(1, Math.sqrt(count / tallest));
      const isInside = (bin + 1) * width > low && bin * width < high;
      return el("rect", {
        class: isInside && "inside",
        x: bin * width,
        y: 1 - height,
        width: 0.8 * width,
        height,
      });
    };
    this.#bars.replaceChildren(...counts.map(bar));
  }
}
