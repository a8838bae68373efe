import { call } from "../api.js";
import { $ } from "../dom.js";
import { Brush } from "../parts/brush.js";
import { Gallery } from "../parts/gallery.js";
import { Gate } from "../parts/gate.js";
import * as outbox from "../parts/outbox.js";
import { stage } from "../parts/photo.js";
import { completeIn } from "../parts/words.js";
import { go, note } from "../route.js";
import { complain, status, whyEmpty } from "../status.js";
import { View } from "../view.js";
import { askWhereToForget, drawLesson, savedLesson } from "./lesson.js";

const TURNS = { undo: "Undo", redo: "Redo" };

export class Teach extends View {
  #gate = new Gate();
  /** The concept and the photo that the brush is on. */
  #painted = null;
  #brush = new Brush((before, after) => this.#stroke(before, after));
  #starters = new Gallery($("starters"), this, {
    open: ({ id }) => go({ view: "teach", concept: this.parameters.concept, image: id }),
  });

  constructor() {
    super("teach");
    completeIn($("concept"), () => {});
    $("concept-form").onsubmit = (event) => {
      event.preventDefault();
      go({ view: "teach", concept: $("concept").value.trim() });
    };
    const onOffer = (request) => () => this.#send(request, { image: this.reply.offer.id });
    const save = (at) => call("PUT", "lessons/paintings", at, { patches: this.#brush.mask });
    this.#gate.guard($("save"), onOffer(save));
    this.#gate.guard(
      $("skip"),
      onOffer((at) => call("POST", "lessons/skips", at)),
      { evenBlind: true },
    );
    this.#gate.guard($("clear"), () => this.#brush.clear());
    for (const turn of Object.keys(TURNS)) {
      const request = (at) => call("POST", `lessons/${turn}/${this.reply[turn]?.id ?? 0}`, at);
      this.#gate.guard($(turn), () => this.#send(request), { evenBlind: true });
    }
    $("export").onclick = () => this.download("lessons/export", this.parameters);
    $("forget").onclick = async () => {
      const where = await askWhereToForget(this.reply.status);
      if (where)
        this.#send((at) => call("DELETE", "lessons", at), { everywhere: where !== "here" });
    };
  }

  clear() {
    this.#gate.shut();
    if (this.parameters.concept !== this.reply?.status?.concept) this.find(".answer").hidden = true;
  }

  async fetch() {
    await outbox.flush();
    if (!this.parameters.concept) return call("GET", "lessons/saved");
    return call("GET", "lessons", { ...this.parameters, length: this.#starters.length });
  }

  draw(reply) {
    const { saved, offer, results, notice } = reply;
    if (notice) complain(new Error(notice));
    if (offer?.id !== this.#painted?.image) this.#brush.finish();
    this.find(".start").hidden = !saved;
    this.find(".answer").hidden = Boolean(saved);
    if (saved) return this.find(".saved").replaceChildren(...saved.map(savedLesson));
    const browse = !offer && this.parameters.browse;
    note(
      Object.assign(this.parameters, { concept: reply.status.concept, image: offer?.id, browse }),
    );
    [$("lesson-title").textContent, $("lesson-hint").textContent] = describe(reply, browse);
    for (const name of ["painter", "save", "clear", "skip"]) $(name).hidden = !offer;
    for (const [turn, label] of Object.entries(TURNS)) {
      $(turn).firstChild.textContent = `${label} ${reply[turn]?.kind ?? ""}`;
      $(turn).disabled = !reply[turn];
    }
    this.#gate.show(offer && this.#drawOffer(offer));
    this.#starters.show(results);
    drawLesson(reply, (image) => this.#remove(image));
  }

  drawMistake() {
    this.find(".answer").hidden = true;
    this.find(".start").hidden = false;
  }

  /** Returns the picture. Strokes that the server does not have yet are left as they are. */
  #drawOffer(offer) {
    const shown = stage($("painter"), offer);
    this.#painted = { concept: this.reply.status.concept, image: offer.id };
    const isNew = this.#brush.root.parentElement !== shown;
    if (isNew) shown.append(this.#brush.root);
    if (isNew || !(this.#brush.isPainting || outbox.waiting().length)) this.#brush.show(offer.mask);
    return shown.firstChild;
  }

  #stroke(before, after) {
    const { image } = this.#painted;
    outbox.post({ ...this.#painted, before, after });
    $("undo").disabled = false;
    this.act(async () => {
      const reply = await outbox.flush();
      return reply?.offer.id === image && image === this.#painted.image ? reply : null;
    });
  }

  #remove(image) {
    this.#send((at) => call("DELETE", "lessons/paintings", at), {
      image,
      shown: this.reply.offer?.id,
    });
  }

  /** `request` gets the lesson's parameters, once the strokes before it have been sent. */
  async #send(request, more) {
    const at = { concept: this.reply.status.concept, ...more };
    this.#brush.finish();
    $("painter").inert = true;
    await this.act(async () => {
      await outbox.flush();
      return request(at);
    });
    $("painter").inert = false;
  }
}

function describe({ offer, status: lesson }, isBrowsing) {
  const name = `“${lesson.concept}”`;
  if (offer?.random)
    return [
      `Paint ${name}`,
      "Drawn at random for the forecast. If there is none here, save it empty.",
    ];
  if (offer)
    return [
      `Paint ${name}`,
      "Drag over the patches that it mostly fills. Drag again to clear them.",
    ];
  if (!status.images) return whyEmpty();
  if (lesson.wants_examples || isBrowsing) {
    return [`Pick a photo that shows ${name}`, "Or find one in Search, open it and press Paint."];
  }
  return ["Nothing is left to offer", "Every photo is painted or skipped."];
}
