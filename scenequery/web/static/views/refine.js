import { call } from "../api.js";
import { $, el } from "../dom.js";
import { go } from "../route.js";
import { complain } from "../status.js";

import { example, Interview } from "./interview.js";

const SHELVES = { suggested: "Suggested", likely: "Yes or likely", yes: "Yes", no: "No" };

export class Refine extends Interview {
  constructor() {
    super("refine", SHELVES);
    this.gallery.offerDownloads();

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
