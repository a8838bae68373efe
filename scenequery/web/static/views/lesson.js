// The side of Teach: how far a lesson has come, and its paintings.

import { $, arrange, counted, el, listed } from "../dom.js";
import { choose } from "../parts/dialogs.js";
import { overlay, photo } from "../parts/photo.js";
import { linkTo } from "../route.js";

const ABSENCES = { gone: "gone or edited", elsewhere: "in another folder" };

let entries = new Map();

/** `onRemove` gets the id of a painting's photo. */
export function drawLesson({ status: lesson, offer, setAside, paintings, undo, redo }, onRemove) {
  const { concept, painted, showing, fair, needed_for_forecast: needed } = lesson;
  const gone = paintings.filter(({ absent }) => absent === "gone").length;
  const remarks = [
    needed
      ? `Its own forecast needs ${counted(needed, "more random photo")}.`
      : "Its forecast is ready.",
    setAside && "These were painted with another model. Save one, and they apply to this one too.",
    gone && `An export leaves out the ${counted(gone, "painting")} whose photo is gone.`,
  ];
  $("lesson-status").textContent =
    `${counted(painted, "photo")} painted; ${showing} with “${concept}”.`;
  $("lesson-forecast").textContent = remarks.filter(Boolean).join(" ");
  Object.assign($("fair"), { max: fair + needed, value: fair });
  $("try").href = linkTo({ q: `${concept} >5%` });
  $("try").hidden = lesson.wants_examples;
  $("browse").href = linkTo({ view: "teach", concept, browse: true });
  $("browse").hidden = !offer;
  $("export").hidden = !painted;
  $("forget").hidden = !(paintings.length || undo || redo); // What was removed is kept for Undo.

  const kept = (painting) => {
    const key = JSON.stringify([concept, painting]);
    return [key, entries.get(key) ?? entry(concept, painting, onRemove)];
  };
  entries = new Map(paintings.map(kept));
  arrange($("paintings"), [...entries.values()]);
}

/** Resolves to "here", to "everywhere", or to "" if the user thinks better of it. */
export function askWhereToForget({ concept, painted, elsewhere }) {
  const text = `This folder's ${counted(painted - elsewhere, "painting")} will be deleted for good.`;
  if (!elsewhere) return choose(`Forget “${concept}”?`, text, { Forget: "here" });
  const others = `${counted(elsewhere, "painting")} from other folders can stay.`;
  const choices = { "Forget here": "here", "Forget everywhere": "everywhere" };
  return choose(`Forget “${concept}”?`, `${text} ${others}`, choices);
}

export function savedLesson({ concept, painted, elsewhere }) {
  const others = elsewhere && `${elsewhere} in other folders`;
  const about = el(
    "small",
    { class: "quiet" },
    listed(`${counted(painted, "photo")} painted`, others),
  );
  return el(
    "li",
    {},
    el("a", { href: linkTo({ view: "teach", concept }) }, el("span", {}, concept, about)),
  );
}

function entry(concept, painting, onRemove) {
  const { id, name, mask, absent, unsaved } = painting;
  const root = el("li", { title: name });
  const picture = absent ? el("span", { class: "photo" }) : photo(painting, "small", root);
  const href = !absent && linkTo({ view: "teach", concept, image: id });
  const onclick = ({ detail }) => detail < 2 && onRemove(id);
  root.append(
    el("a", { href, "aria-label": `Review ${name}` }, overlay(picture, [[concept, mask]])),
    el("span", { class: "quiet" }, listed(unsaved && "not saved", ABSENCES[absent]) || name),
    el("button", { class: "link", "aria-label": `Remove ${name}`, onclick }, "×"),
  );
  return root;
}
