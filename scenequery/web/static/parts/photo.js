// A photo in its own shape, with the patches of each concept over it.

import { pictureOf } from "../api.js";
import { el, listed, percent } from "../dom.js";

const COLOURS = 6;
const RETRY_MILLISECONDS = 3000;
const TRACE = 3;
const USUAL_ASPECT = 4 / 3;

/** Sets `--aspect` on `frame`, by which the style sheets size it. */
export function photo(image, size, frame) {
  const shape = (aspect) => frame.style.setProperty("--aspect", aspect);
  const src = pictureOf(image, size);
  const picture = el("img", {
    alt: "",
    draggable: "false",
    loading: size === "small" && "lazy",
    src,
  });
  picture.onload = () => {
    shape(picture.naturalWidth / picture.naturalHeight);
    picture.parentElement.classList.remove("lost");
  };
  // The drive or the server may come back.
  picture.onerror = () => {
    picture.parentElement.classList.add("lost");
    setTimeout(() => picture.isConnected && (picture.src = src), RETRY_MILLISECONDS);
  };
  shape(image.aspect ?? USUAL_ASPECT);
  return el("span", { class: "photo" }, picture);
}

/** Puts a large photo on a stage, unless it is there already, and returns it. */
export function stage(root, image) {
  if (root.dataset.image !== image.id) root.replaceChildren(photo(image, "large", root));
  root.dataset.image = image.id;
  return root.firstElementChild;
}

/** `patches` are pairs of a concept and its mask, as 0 and 1 row by row. */
export function overlay(shown, patches = []) {
  const drawn = patches.map(([, mask], place) => {
    const grid = Math.sqrt(mask.length);
    const squares = [...mask].map((bit, at) =>
      +bit ? `M${at % grid} ${Math.floor(at / grid)}h1v1h-1z` : "",
    );
    return el(
      "svg",
      {
        class: `colour-${place % COLOURS}`,
        viewBox: `0 0 ${grid} ${grid}`,
        preserveAspectRatio: "none",
      },
      el("path", { d: squares.join("") }),
    );
  });
  for (const old of shown.querySelectorAll("svg")) old.remove();
  shown.append(...drawn);
  return shown;
}

export function drawKey(root, patches = []) {
  root.replaceChildren(
    ...patches.map(([name], place) => el("span", { class: `colour-${place % COLOURS}` }, name)),
  );
}

export const sharesOf = ({ coverage = [] }) =>
  coverage.map(([name, share]) => `${name} ${Math.round(share)}%`).join(", ");

/** A narrow tile has room only for what the photo shows. */
export function captionOf({ name, coverage = [] }) {
  const shown = coverage.filter(([, share]) => share >= TRACE);
  return sharesOf({ coverage: shown.length ? shown : coverage }) || name;
}

export const judgementOf = ({ probability, standsFor, rank }) =>
  listed(
    probability != null && `${percent(probability)}% likely`,
    standsFor > 1 && `best of ${standsFor}`,
    rank != null && `rank ${rank.toFixed(2)}`,
  );
