import { call } from "../api.js";
import { $, el } from "../dom.js";
import { go } from "../route.js";
import { complain } from "../status.js";
import { moreLike } from "./actions.js";
import { example, Interview } from "./interview.js";

const SHELVES = { suggested: "Suggested", likely: "Yes or likely", yes: "Yes", no: "No" };

export class Refine extends Interview {
  #shelves = Object.keys(SHELVES).map((shelf) =>
    el("button", {
      value: shelf,
      onclick: () => this.change({ ...this.parameters, shelf }, false),
    }),
  );

  constructor() {
    super("refine", (image) => [{ ...moreLike(image), sign: null }]);
    this.gallery.offerDownloads();
    $("shelves").append(...this.#shelves);
    $("upload").onchange = async ({ target }) => {
      await beginFrom(target.files[0]);
      target.value = "";
    };
    // A picture that is dragged within the page would be dropped as a new example.
    addEventListener("dragstart", (event) => event.preventDefault());
    addEventListener("dragover", (event) => event.preventDefault());
    addEventListener("drop", (event) => {
      event.preventDefault();
      beginFrom(event.dataTransfer.files[0]);
    });
  }

  heading() {
    const { like, q } = this.parameters;
    const within = q && el("small", { class: "quiet" }, "within ", el("q", {}, q));
    return [example(like), el("span", {}, "Is this what you mean?", within)];
  }

  drawFindings({ shelves, results }) {
    for (const button of this.#shelves) {
      const isOpen = button.value === (this.parameters.shelf ?? "suggested");
      const count = isOpen ? results.count : shelves[button.value];
      button.ariaPressed = isOpen;
      button.replaceChildren(
        `${SHELVES[button.value]} `,
        el("span", { class: "quiet" }, count.toLocaleString()),
      );
    }
  }
}

async function beginFrom(file) {
  if (!file) return;
  try {
    const { like } = await call("POST", "interviews/refine/uploads", { name: file.name }, file);
    go({ view: "refine", like });
  } catch (error) {
    complain(error);
  }
}
