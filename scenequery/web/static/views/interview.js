// What Check and Refine share: one question at a time beside the results, and a list of earlier ones.

import { call, pictureOf } from "../api.js";
import { counted, el, listed, say } from "../dom.js";
import { choose } from "../parts/dialogs.js";
import { Gallery } from "../parts/gallery.js";
import { Gate } from "../parts/gate.js";
import { overlay, stage } from "../parts/photo.js";
import { linkTo } from "../route.js";
import { complain, status } from "../status.js";
import { View } from "../view.js";
import { moreLike } from "./actions.js";

export const example = (id) =>
  id && el("img", { class: "example", alt: "The example", src: pictureOf({ id }) });

/** A subclass has `heading()`, the nodes that put the question, and may have `drawFindings(reply)`. */
export class Interview extends View {
  #gate = new Gate();
  #title = el("h1");
  #about = el("p", { class: "quiet", role: "status" });
  #stage = el("div", { class: "stage" });
  #answers;
  #undo;

  /** `shelves` gives a label for each. The first is open unless the address names another. */
  constructor(kind, shelves) {
    super(kind);
    this.path = `interviews/${kind}`;
    this.gallery = new Gallery(this.find(".gallery"), this, {
      actions: (image) => [
        this.#verdict(image, true),
        this.#verdict(image, false),
        { ...moreLike(image), sign: null },
      ],
    });
    const button = (label, action, options) => {
      const looks = { class: label.toLowerCase(), "data-key": label[0].toLowerCase() };
      return this.#gate.guard(
        el("button", looks, `${label} `, el("kbd", {}, label[0])),
        action,
        options,
      );
    };
    const answer = (said) => () => this.#say(this.reply.question, said);
    this.#answers = [
      button("Yes", answer("yes")),
      button("No", answer("no")),
      button("Skip", answer("skip"), { evenBlind: true }),
    ];
    const undo = () => this.#send("DELETE", `steps/${this.reply.last.id}`);
    this.#undo = button("Undo", undo, { evenBlind: true });
    const controls = el("p", { class: "controls" }, ...this.#answers, this.#undo);
    this.find(".quiz").append(this.#title, this.#stage, controls, this.#about);
    const shelf = ([name, label]) => {
      const onclick = () => this.change({ ...this.parameters, shelf: name }, false);
      return el("button", { value: name, onclick }, `${label} `, el("span", { class: "quiet" }));
    };
    this.find(".shelves").append(...Object.entries(shelves).map(shelf));
  }

  get hasTopic() {
    return Boolean(this.parameters.q || this.parameters.like);
  }

  clear() {
    this.#gate.shut();
    this.#show(null);
  }

  fetch() {
    if (!this.hasTopic) return call("GET", `${this.path}/saved`);
    return call("GET", this.path, this.following ? this.#asItStands() : this.parameters);
  }

  draw(reply) {
    this.#show(reply.saved ? "start" : "answer");
    if (reply.saved) return this.#drawSaved(reply);
    const { question, said, last } = reply;
    this.#title.replaceChildren(...this.heading().filter(Boolean));
    this.#stage.hidden = !question;
    this.#gate.show(question && overlay(stage(this.#stage, question)).firstChild);
    for (const button of this.#answers) button.disabled = !question;
    this.#undo.disabled = !last;
    const again =
      question?.doubted &&
      `Asked again, since your ${said[question.id] ? "Yes" : "No"} is unlike your other answers`;
    const nothing = status.indexing ? "Waiting for photos" : "Nothing is left to ask";
    this.#about.classList.toggle("again", Boolean(again));
    say(
      this.#about,
      listed(again, counted(Object.keys(said).length, "answer"), question?.name ?? nothing),
    );
    this.#drawShelves(reply);
    this.drawFindings(reply);
    this.gallery.show(reply.results);
  }

  drawFindings() {}

  drawMistake() {
    this.#gate.shut();
    this.#show("start");
    call("GET", `${this.path}/saved`).then((reply) => this.#drawSaved(reply), complain);
  }

  #drawSaved({ saved }) {
    this.find(".saved").replaceChildren(...saved.map((one) => this.#entry(one)));
  }

  #drawShelves({ shelves, results }) {
    const buttons = [...this.find(".shelves").children];
    for (const button of buttons) {
      const isOpen = button.value === (this.parameters.shelf ?? buttons[0].value);
      button.ariaPressed = isOpen;
      button.lastChild.textContent = (
        isOpen ? results.count : shelves[button.value]
      ).toLocaleString();
    }
  }

  #show(part) {
    for (const name of ["start", "answer"]) this.find(`.${name}`).hidden = name !== part;
  }

  #asItStands() {
    const { question, last } = this.reply ?? {};
    return {
      ...this.parameters,
      length: this.gallery.length,
      asking: question?.id,
      after: last?.id,
    };
  }

  #send(method, path, more = {}) {
    const parameters = { ...this.#asItStands(), ...more };
    return this.act(() => call(method, `${this.path}/${path}`, parameters));
  }

  #say({ id }, said) {
    return this.#send("POST", "steps", { image: id, said });
  }

  /** Pressing a photo's answer again takes it away. */
  #verdict(image, isYes) {
    const pressed = this.reply.said[image.id] === isYes;
    const [label, sign, said] = isYes ? ["Yes", "✓", "yes"] : ["No", "✕", "no"];
    return {
      label,
      sign,
      pressed,
      key: said[0],
      act: () => this.#say(image, pressed ? "retract" : said),
    };
  }

  #entry({ parameters, yes, no, touched }) {
    const name = parameters.q || "Like this photo";
    const remove = async () => {
      const text = `Its ${counted(yes + no, "answer")} will be deleted for good.`;
      if (!(await choose(`Delete “${name}”?`, text, { Delete: "delete" }))) return;
      this.act(() => call("DELETE", this.path, parameters));
    };
    const about = listed(`${yes} yes`, `${no} no`, new Date(1000 * touched).toLocaleDateString());
    const href = linkTo({ view: this.root.id, ...parameters });
    return el(
      "li",
      {},
      el(
        "a",
        { href },
        example(parameters.like),
        el("span", {}, name, el("small", { class: "quiet" }, about)),
      ),
      el("button", { class: "link", onclick: remove }, "Delete"),
    );
  }
}
