// One set of results as rows of photos. Its later pages come from the same set as its first.

import { call, Refusal } from "../api.js";
import { arrange, el, listed } from "../dom.js";
import { complain } from "../status.js";
import { keepLargeView, openLargeView } from "./large.js";
import { captionOf, judgementOf, overlay, photo, sharesOf } from "./photo.js";

const [PAGE, LONGEST_PAGE] = [60, 3000];

const keyOf = ({ id, name }) => `${id} ${name}`;

export class Gallery {
  images = [];
  results = null;
  #tiles = new Map();
  #grid = el("div", { class: "grid" });
  #end = el("div", { class: "end" });
  #nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), {
    rootMargin: "600px",
  });
  #loading = null;

  /**
   * `actions(image)` gives what can be done to a photo: a `label`, a `key`, `act`, and for a button
   * under the tile a `sign` and whether it is `pressed`. `open(image)` replaces the large view.
   */
  constructor(root, view, { actions = () => [], open = (image) => openLargeView(this, image) }) {
    Object.assign(this, { view, actions, open });
    root.append(this.#grid, this.#end);
    // Only the keyboard moves the focus here, since Y and N then answer for that photo.
    this.#grid.onmousedown = (event) => event.preventDefault();
    this.#grid.onkeydown = (event) => this.#move(event);
    this.#grid.addEventListener("focusin", ({ target }) => this.#setStop(target.closest(".tile")));
  }

  /** How many photos to ask for, so that a renewed grid is as long as it was. */
  get length() {
    return this.view.following ? Math.min(Math.max(PAGE, this.images.length), LONGEST_PAGE) : PAGE;
  }

  show(results) {
    this.results = results;
    this.images = results?.images ?? [];
    this.#draw(this.images);
    keepLargeView(this);
  }

  more() {
    this.#loading ??= this.#loadMore().finally(() => {
      this.#loading = null;
    });
    return this.#loading;
  }

  focus(image) {
    this.#tiles.get(keyOf(image))?.firstChild.focus();
  }

  /** Makes a view's download buttons give exactly these results. */
  offerDownloads() {
    for (const button of this.view.root.querySelectorAll("[data-download]")) {
      button.onclick = () =>
        this.view.download(`results/${this.results.key}/${button.dataset.download}`);
    }
  }

  async #loadMore() {
    const { results } = this;
    if (!results || this.images.length >= results.count) return;
    try {
      const page = await call("GET", `results/${results.key}`, { start: this.images.length });
      if (results === this.results) this.images = [...this.images, ...page];
      this.#draw(results === this.results ? page : []);
    } catch (error) {
      error instanceof Refusal ? this.view.load() : complain(error);
    }
  }

  #draw(changed) {
    const focused = [...this.#grid.children].findIndex((tile) =>
      tile.contains(document.activeElement),
    );
    const tileOf = (image) => [keyOf(image), this.#tiles.get(keyOf(image)) ?? this.#newTile(image)];
    this.#tiles = new Map(this.images.map(tileOf));
    for (const image of changed) this.#fill(this.#tiles.get(keyOf(image)), image);
    arrange(this.#grid, [...this.#tiles.values()]);
    const stop = this.#grid.children[focused] ?? this.#grid.firstChild;
    if (focused >= 0 && !this.#grid.contains(document.activeElement))
      stop?.firstChild.focus({ preventScroll: true });
    if (focused < 0 && changed === this.images) this.#setStop(stop);
    // Observing afresh reports whether the end is still in sight.
    this.#nearEnd.unobserve(this.#end);
    if (this.images.length < this.results?.count) this.#nearEnd.observe(this.#end);
  }

  #newTile(image) {
    const tile = el("figure", { class: "tile", "data-name": image.name });
    const frame = el(
      "button",
      { class: "open", tabindex: -1, "aria-label": image.name },
      photo(image, "small", tile),
    );
    tile.append(frame, el("figcaption"));
    return tile;
  }

  #fill(tile, image) {
    const [frame, caption] = tile.children;

    const button = ({ label, key, sign, pressed, act }) => {
      // The grid may change between the halves of a double click.
      const onclick = ({ detail }) => detail < 2 && act();
      const looks = {
        title: label,
        "aria-label": label,
        "aria-pressed": pressed?.toString(),
        hidden: !sign,
      };

      return el("button", { ...looks, tabindex: -1, "data-key": key, onclick }, sign);
    };
    frame.onclick = ({ detail }) => detail < 2 && this.open(image);
    frame.title = listed(image.name, sharesOf(image), judgementOf(image));
    overlay(frame.firstChild, image.patches);
    const burst = image.standsFor > 1 && `×${image.standsFor}`;
    caption.replaceChildren(
      el("span", {}, listed(burst, captionOf(image))),
      ...this.actions(image).map(button),
    );
  }

  /** The grid is one stop for Tab, and G goes to it. */
  #setStop(tile) {
    for (const old of this.#grid.querySelectorAll(".open[data-key]")) {
      old.tabIndex = -1;
      delete old.dataset.key;
    }
    if (!tile) return;
    tile.firstChild.tabIndex = 0;
    tile.firstChild.dataset.key = "g";
  }

  #move(event) {
    const tiles = [...this.#grid.children];
    const from = event.target.closest(".tile");
    const middle = (tile) => tile.offsetLeft + tile.offsetWidth / 2;
    const across = (beyond) => {
      const row = beyond.filter((tile) => tile.offsetTop !== from.offsetTop);
      const nearest = row.filter((tile) => tile.offsetTop === row[0].offsetTop);
      return nearest.sort(
        (a, b) => Math.abs(middle(a) - middle(from)) - Math.abs(middle(b) - middle(from)),
      )[0];
    };
    const step = {
      Escape: () => event.target.blur(),
      ArrowLeft: () => from.previousSibling,
      ArrowRight: () => from.nextSibling,
      ArrowUp: () => across(tiles.slice(0, tiles.indexOf(from)).reverse()),
      ArrowDown: () => across(tiles.slice(tiles.indexOf(from))),
    }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    step()?.firstChild.focus();
  }
}
