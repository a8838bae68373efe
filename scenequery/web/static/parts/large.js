// One photo of a gallery, as large as the window allows.

import { $, el, listed } from "../dom.js";
import { cover, uncover } from "../route.js";
import { status } from "../status.js";
import { Gate } from "./gate.js";
import { drawKey, judgementOf, overlay, sharesOf, stage } from "./photo.js";

const gate = new Gate();
let gallery, place, shown, hadFocus;

export function openLargeView(source, image) {
  gallery = source;
  hadFocus = document.activeElement.matches(".tile *");
  $("large").showModal();
  cover();
  show(gallery.images.indexOf(image));
}

/** After a gallery has changed: the same photo, or the one that has taken its place. */
export function keepLargeView(changed) {
  if (!$("large").open || changed !== gallery) return;
  const same = gallery.images.findIndex(({ name }) => name === shown.name);
  if (!gallery.images.length) $("large").close();
  else show(same < 0 ? Math.min(place, gallery.images.length - 1) : same);
}

function show(wanted) {
  shown = gallery.images[(place = wanted)];
  const photo = overlay(stage($("large").firstElementChild, shown), shown.patches);
  $("large-path").textContent = status.folder + shown.name;
  $("large-about").textContent = listed(shown.taken, sharesOf(shown), judgementOf(shown));
  $("large-place").textContent =
    `${(place + 1).toLocaleString()} of ${gallery.results.count.toLocaleString()}`;
  $("previous").ariaDisabled = place === 0;
  $("next").ariaDisabled = place + 1 >= gallery.results.count;
  drawKey($("large-key"), shown.patches);

  const button = (label, key, more) =>
    el("button", { "data-key": key, ...more }, `${label} `, el("kbd", {}, key.toUpperCase()));
  const guarded = ({ label, key, pressed, act }) =>
    gate.guard(
      button(label, key, { "aria-label": label, "aria-pressed": pressed?.toString() }),
      act,
    );
  const patches = shown.patches.length ? [button("Patches", "p", { onclick: togglePatches })] : [];
  gate.show(photo.firstChild);
  $("large-actions").replaceChildren(...gallery.actions(shown).map(guarded), ...patches);
}

export function togglePatches() {
  $("patches-toggle").ariaPressed = document.body.classList.toggle("with-patches");
}

async function step(by) {
  if (place + by >= gallery.images.length) await gallery.more();
  if (gallery.images[place + by]) show(place + by);
}

$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("close-large").onclick = () => $("large").close();
$("large").onclick = ({ target, detail }) =>
  detail === 1 && target.matches(".stage") && $("large").close();
$("large").onclose = () => {
  uncover();
  if (hadFocus) gallery.focus(shown);
};
