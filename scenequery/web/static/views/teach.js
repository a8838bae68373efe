import { call } from "../api.js";
import { $, arrange, counted, el, listed } from "../dom.js";
import { Brush } from "../parts/brush.js";
import { choose } from "../parts/dialogs.js";
import { Gallery } from "../parts/gallery.js";
import { Gate } from "../parts/gate.js";
import * as outbox from "../parts/outbox.js";
import { overlay, photo, stage } from "../parts/photo.js";
import { completeIn } from "../parts/words.js";
import { go, linkTo, note } from "../route.js";
import { status, whyEmpty } from "../status.js";
import { View } from "../view.js";

const ABSENCES = { gone: "photo is gone", elsewhere: "in another folder" };

export class Teach extends View {
  #gate = new Gate();
  #brush = new Brush((before, after) => this.#stroke(before, after));
  #starters = new Gallery($("starters"), this, { open: ({ id }) => go(this.#at({ image: id })) });
  #paintings = new Map();

  constructor() {
    super("teach");
    const begin = (event) => {
      event?.preventDefault();
      go({ view: "teach", concept: $("concept").value.trim() });
    };
    completeIn($("concept"), () => {});
    $("concept-form").onsubmit = begin;
    const onOffer = (method, path, body) => this.#send(method, path, { image: this.reply.offer.id }, body);
    this.#gate.guard($("save"), () => onOffer("PUT", "/paintings", { patches: this.#brush.mask }));
    this.#gate.guard($("skip"), () => onOffer("POST", "/skips"));
    this.#gate.guard($("clear"), () => {
      this.#brush.clear();
      this.#gate.show();
    });
    for (const turn of ["undo", "redo"]) this.#gate.guard($(turn), () => this.#turn(turn));
    $("export").onclick = () => this.download("lessons/export", this.#at());
    $("forget").onclick = () => this.#forget();
  }

  open(parameters) {
    this.#gate.shut();
    $("painter").inert = true;
    if (parameters.concept !== this.parameters.concept) this.find(".answer").hidden = true;
    super.open(parameters);
  }

  async fetch(following) {
    await outbox.flush();
    if (!this.parameters.concept) return call("GET", "lessons/saved");
    return call("GET", "lessons", { ...this.parameters, length: following && this.#starters.length });
  }

  draw(reply) {
    this.find(".start").hidden = !reply.saved;
    this.find(".answer").hidden = Boolean(reply.saved);
    if (reply.saved) return this.find(".saved").replaceChildren(...reply.saved.map(savedLesson));
    const { offer, results } = reply;
    Object.assign(this.parameters, { concept: reply.status.concept, image: offer?.id }, offer && { browse: null });
    note(this.parameters);
    [$("lesson-title").textContent, $("lesson-hint").textContent] = describe(reply, this.parameters.browse);
    for (const name of ["painter", "save", "clear", "skip"]) $(name).hidden = !offer;
    for (const [turn, label] of Object.entries({ undo: "Undo", redo: "Redo" })) {
      $(turn).firstChild.textContent = `${label} ${reply[turn]?.kind ?? ""}`;
      $(turn).disabled = !reply[turn];
    }
    if (offer) this.#drawOffer(offer);
    else this.#gate.show(null);
    this.#starters.show(results);
    this.#drawProgress(reply);
  }

  failed(mistake) {
    if (mistake) this.find(".answer").hidden = true;
    if (mistake) this.find(".start").hidden = false;
    $("painter").inert = false;
    this.#gate.show();
  }

  #at(more) {
    return { view: "teach", concept: this.parameters.concept, ...more };
  }

  #drawOffer(offer) {
    const shown = stage($("painter"), offer);
    const isNew = this.#brush.root.parentElement !== shown;
    if (isNew) shown.append(this.#brush.root);
    if (isNew || !(this.#brush.isPainting || outbox.waiting().length)) this.#brush.show(offer.mask);
    $("painter").inert = false;
    this.#gate.show(shown.firstChild);
  }

  #drawProgress({ status: lesson, offer, setAside, paintings }) {
    const { concept, painted, showing, fair, needed_for_forecast: needed } = lesson;
    const gone = paintings.filter(({ absent }) => absent === "gone").length;
    $("lesson-status").textContent = `${counted(painted, "photo")} painted; ${showing} with “${concept}”.`;
    Object.assign($("fair"), { max: fair + needed, value: fair });
    $("lesson-forecast").textContent = [
      needed ? `Its own forecast needs ${counted(needed, "more random photo")}.` : "Its forecast is ready.",
      setAside && "These were painted with another model. Save one now, and they apply to this model too.",
      gone && `An export leaves out the ${counted(gone, "painting")} whose photo is gone.`,
    ].filter(Boolean).join(" ");
    $("try").href = linkTo({ q: `${concept} >5%` });
    $("browse").href = linkTo(this.#at({ browse: true }));
    $("browse").hidden = !offer;
    $("try").hidden = lesson.wants_examples;
    $("export").hidden = !painted;
    $("forget").hidden = !paintings.length;
    const keyed = paintings.map((painting) => [JSON.stringify([concept, painting]), painting]);
    this.#paintings = new Map(keyed.map(([key, one]) => [key, this.#paintings.get(key) ?? this.#painting(one)]));
    arrange($("paintings"), [...this.#paintings.values()]);
  }

  #painting(painting) {
    const { id, name, mask, absent, unsaved } = painting;
    const entry = el("li", { title: name });
    const picture = absent ? el("span", { class: "photo" }) : photo(painting, "small", entry);
    const review = el("a", { href: !absent && linkTo(this.#at({ image: id })), "aria-label": `Review ${name}` });
    const onclick = ({ detail }) =>
      detail < 2 && this.#send("DELETE", "/paintings", { image: id, shown: this.reply.offer?.id });
    review.append(overlay(picture, [["", mask]]));
    entry.append(
      review,
      el("span", { class: "quiet" }, listed(unsaved && "not saved", ABSENCES[absent]) || name),
      el("button", { class: "link", "aria-label": `Remove ${name}`, onclick }, "×"),
    );
    return entry;
  }

  #stroke(before, after) {
    const { concept } = this.parameters;
    const image = this.reply.offer.id;
    outbox.post({ concept, image, before, after });
    $("undo").disabled = false;
    this.act(async () => {
      const reply = await outbox.flush();
      return reply?.offer.id === image ? reply : null;
    });
  }

  #send(method, path, parameters, body) {
    const lesson = this.#at(parameters);
    $("painter").inert = true;
    this.act(async () => {
      await outbox.flush();
      return call(method, `lessons${typeof path === "function" ? path() : path}`, lesson, body);
    });
  }

  /** Which edit is due is known only once the strokes before it have been sent. */
  #turn(turn) {
    this.#send("POST", () => `/${turn}/${this.reply[turn]?.id ?? 0}`);
  }

  async #forget() {
    const { concept, painted, elsewhere } = this.reply.status;
    const others = elsewhere ? ` ${counted(elsewhere, "painting")} from other folders can stay.` : "";
    const text = `This folder's ${counted(painted - elsewhere, "painting")} will be deleted for good.${others}`;
    const choices = elsewhere ? { "Forget here": "here", "Forget everywhere": "everywhere" } : { Forget: "here" };
    const where = await choose(`Forget “${concept}”?`, text, choices);
    if (where) this.#send("DELETE", "", { everywhere: where === "everywhere" });
  }
}

function describe({ offer, status: { concept, wants_examples: wantsExamples }, results }, isBrowsing) {
  if (offer) {
    const why = offer.random
      ? "Drawn at random for the forecast. If there is none here, save it empty."
      : "Drag over the patches that it mostly fills. Drag again to clear them.";
    return [`Paint “${concept}”`, why];
  }
  if (!results.count && !status.images) return whyEmpty();
  if (!wantsExamples && !isBrowsing) return ["Nothing is left to offer", "Every photo is painted or skipped."];
  return [`Pick a photo that shows “${concept}”`, "Or find one in Search, open it and press Paint."];
}

function savedLesson({ concept, painted, elsewhere }) {
  const about = listed(`${counted(painted, "photo")} painted`, elsewhere && `${elsewhere} in other folders`);
  const name = el("span", {}, concept, el("small", { class: "quiet" }, about));
  return el("li", {}, el("a", { href: linkTo({ view: "teach", concept }) }, name));
}
