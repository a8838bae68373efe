import { address, call, pictureOf, taskQueue } from "./api.js";
import * as brush from "./brush.js";
import { card } from "./cards.js";
import { $, counted, el, noteAspect, once, onKeys } from "./dom.js";
import { go, remember } from "./route.js";

const run = taskQueue($("teach"));
let concept = "";
let offer = null;
let saved = [];
let paintedElsewhere = 0;
let collection;

export const parameters = () => ({ view: "teach", concept, image: offer?.id });

export function open(wanted, status) {
  collection = status;
  $("known").replaceChildren(...status.concepts.map((name) => el("option", { value: name })));
  if (wanted.concept !== concept) saved = [];
  $("concept").value = concept = wanted.concept ?? "";
  if (concept && wanted.image) return look(wanted.image);
  if (concept) return run(async () => advance(await call("GET", "lesson", { concept })));
  $("lesson").hidden = true;
  prompt("Teach a concept", "Name something new, or a concept that is often wrong. Then paint where it is in a few images.");
}

/** A new concept starts from images that the user picks, since the detector cannot find any yet. */
async function advance(state) {
  concept = state.status.concept;
  if (!state.offer) prompt("Nothing is left to paint", "Every indexed image is painted or skipped.");
  else if (state.status.wants_examples) await pickStarter();
  else paint(state.offer);
  remember(parameters());
  report(state.status);
}

function prompt(title, hint) {
  offer = null;
  [$("teach-title").textContent, $("teach-hint").textContent] = [title, hint];
  $("teach-start").hidden = false;
  $("painter").hidden = true;
  $("starters").replaceChildren();
}

async function pickStarter() {
  prompt(`Pick an image that shows “${concept}”`, "Or find one in Search, and press Paint on it.");
  await addStarters();
}

async function addStarters() {
  $("more-starters")?.remove();
  const { results, images } = await call("GET", "lesson/starters", { start: $("starters").children.length });
  const choose = (image) => () => look(image.id);
  $("starters").append(...results.map((image) => card(image, {}, choose(image))));
  if ($("starters").children.length < images) {
    $("starters").append(el("button", { id: "more-starters", onclick: () => run(addStarters) }, "More images"));
  }
}

function look(image) {
  run(async () => {
    const state = await call("GET", "lesson", { concept, image });
    paint(state.offer);
    remember(parameters());
    report(state.status);
  });
}

function paint(next) {
  offer = next;
  $("teach-start").hidden = true;
  $("starters").replaceChildren();
  $("painter").hidden = false;
  $("paint-title").textContent = `Paint the patches that are mostly “${concept}”`;
  $("paint-why").textContent = offer.random
    ? "Drawn at random for the forecast. If there is none here, save it empty."
    : "Drag to correct the detector's guess.";
  $("canvas").src = pictureOf(offer, "large");
  brush.show(`${concept} ${offer.id}`, offer.guess, collection.grid);
  document.activeElement.blur();
}

function report({ painted, showing, needed_for_forecast: needed, fair, elsewhere }) {
  $("lesson").hidden = false;
  $("lesson-status").textContent = `${counted(painted, "image")} painted; ${showing} with “${concept}”.`;
  Object.assign($("fair"), { max: fair + needed, value: fair });
  $("lesson-forecast").textContent = needed
    ? `The forecast needs ${counted(needed, "more random image")}.`
    : "The forecast is ready, and narrows with each random image.";
  $("try").hidden = !showing;
  $("export").hidden = $("forget").hidden = !painted;
  $("export").href = address("/api/lesson/export", { concept });
  paintedElsewhere = elsewhere;
}

/** Acts on the image that is shown now, so a second key press cannot reach an unseen one. */
function onOffer(act) {
  return () => {
    const shown = offer;
    const patches = brush.painted();
    run(async () => shown && shown === offer && advance(await act(shown.id, patches)));
  };
}

const save = onOffer(async (id, patches) => {
  const state = await call("PUT", `lesson/${id}`, { concept }, { patches });
  saved.push(id);
  brush.dropStrokes();
  return state;
});
const skip = onOffer((id) => call("POST", `lesson/${id}/skip`, { concept }));

function undo() {
  run(async () => {
    if (brush.undoStroke() || !saved.length) return;
    const state = await call("POST", `lesson/${saved.at(-1)}/undo`, { concept });
    saved.pop();
    paint(state.offer);
    report(state.status);
  });
}

function forget() {
  const others = paintedElsewhere ? `, with ${counted(paintedElsewhere, "painting")} from other folders` : "";
  if (!confirm(`Delete every painting of “${concept}”${others}? This cannot be undone.`)) return;
  saved = [];
  run(async () => advance(await call("DELETE", "lesson", { concept })));
}

$("canvas").onload = noteAspect;
$("concept-form").onsubmit = (event) => {
  event.preventDefault();
  go({ view: "teach", concept: $("concept").value });
};
$("save").onclick = once(save);
$("skip").onclick = once(skip);
$("clear").onclick = brush.clear;
$("unpaint").onclick = once(undo);
$("forget").onclick = forget;
$("try").onclick = () => go({ q: `${concept} >5%` });
onKeys($("teach"), $("patches"), { enter: save, s: skip, c: brush.clear, u: undo });
