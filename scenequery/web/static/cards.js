// Image tiles, their patch overlays and the large view.

import { pictureOf } from "./api.js";
import { $, el, noteAspect, percent } from "./dom.js";

const COLOURS = ["#ff2d95", "#ffc400", "#00c8ff", "#7c4dff", "#00e676", "#ff6d00"];

/** `actions` maps a button's label to what it does. `open` replaces the large view. */
export function card(image, actions = {}, open = () => showLarge(image, actions)) {
  const [main, aside] = caption(image);
  return el(
    "figure",
    { class: "card", title: image.name },
    el("button", { class: "frame", "aria-label": image.name, onclick: open }, photo(image, "small")),
    el("div", { class: "actions" }, ...buttons(actions)),
    el("figcaption", {}, el("span", {}, main), el("span", { class: "quiet" }, aside)),
  );
}

function caption({ name, coverage, probability, rank }) {
  if (!coverage) return [name, rank?.toFixed(2) ?? ""];
  const shares = coverage.map(([concept, share]) => `${concept} ${Math.round(share)}%`);
  return [shares.join(", "), probability == null ? "" : `${percent(probability)}% likely`];
}

function buttons(actions) {
  return Object.entries(actions).map(([label, act]) => {
    const onclick = () => {
      $("large").close();
      act();
    };
    return el("button", { onclick }, label);
  });
}

function photo(image, size) {
  const picture = el("img", { loading: "lazy", alt: "", src: pictureOf(image, size), onload: noteAspect });
  return el("span", { class: "photo" }, picture, ...(image.patches ?? []).map(overlay));
}

function overlay([, levels], index) {
  const grid = Math.sqrt(levels.length);
  const squares = levels.map((level, patch) =>
    level < 128 ? "" : `M${patch % grid} ${Math.floor(patch / grid)}h1v1h-1z`,
  );
  return el(
    "svg",
    { viewBox: `0 0 ${grid} ${grid}`, preserveAspectRatio: "none" },
    el("path", { d: squares.join(""), fill: COLOURS[index % COLOURS.length] }),
  );
}

function showLarge(image, actions) {
  const patches = image.patches ? [el("button", { onclick: () => $("overlays").click() }, "Patches")] : [];
  const details = caption(image).filter((text) => text && text !== image.name);
  const about = el("div", {}, image.name, el("p", { class: "quiet" }, details.join(" · ")));
  const tools = el("p", { class: "tools" }, ...patches, ...buttons({ ...actions, Close: () => {} }));
  $("large").replaceChildren(photo(image, "large"), el("div", { class: "heading" }, about, tools));
  $("large").showModal();
}

$("large").onclick = ({ target }) => target === $("large") && target.close();
