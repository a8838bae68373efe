// A query as controls: a slider for each word in use, its region, its alternatives, and dates.

import { $, arrange, el } from "../dom.js";
import { status } from "../status.js";
import { Slider } from "./slider.js";
import { completeIn } from "./words.js";

const DAY = /^\d{4}-\d\d-\d\d$/;
const RELATIONS = ["after", "before"];

export const textOf = ({ text, words, amount, region }) =>
  words ? `${words} ${amount}${region ? ` in the ${region}` : ""}` : text;

export const newTerm = (words) => ({ words, amount: "5-100%", range: [5, 100], region: null });

export class Conditions {
  /** All of these must hold. Each is a list of choices, of which one must. */
  #all = [];
  #cards = [];

  /** `onEdit` gets the new query, and the control that it came from. */
  constructor(onEdit) {
    this.onEdit = onEdit;
    for (const relation of RELATIONS)
      $(relation).onchange = ({ target }) => this.#setDate(relation, target);
  }

  show(all) {
    this.#all = all;
    for (const relation of RELATIONS) {
      if (document.activeElement !== $(relation))
        $(relation).value = this.#dated(relation)?.[0].date ?? "";
    }
    const dated = RELATIONS.map((relation) => this.#dated(relation));
    this.#cards = all
      .filter((choices) => !dated.includes(choices))
      .map((choices, place) => {
        const kept = this.#cards[place];
        return (
          kept?.fits(choices) ? kept : new Card(choices, (source) => this.#edited(source))
        ).show(choices);
      });
    arrange(
      $("conditions"),
      this.#cards.map(({ root }) => root),
    );
  }

  #dated(wanted) {
    return this.#all.find(([{ relation, date }]) => relation === wanted && DAY.test(date));
  }

  #setDate(relation, input) {
    const date = input.value;
    this.#dated(relation)?.pop();
    if (date) this.#all.push([{ relation, date, text: `${relation} ${date}` }]);
    this.#edited(input);
  }

  #edited(source) {
    this.show(this.#all.filter((choices) => choices.length));
    this.onEdit(this.#all.map((choices) => choices.map(textOf).join(" or ")).join(", "), source);
  }
}

/** One condition. Its controls outlast replies, so that a slider can be dragged through them. */
class Card {
  #choices;
  #names;
  #updates = [];

  constructor(choices, edited) {
    this.edited = edited;
    this.#names = Card.#namesOf(choices);
    const rows = choices.map((choice, place) =>
      choice.words ? this.#term(choice, place) : this.#fact(choice, place),
    );
    this.root = el("div", { class: "condition" }, ...rows, this.#alternative());
  }

  static #namesOf = (choices) => JSON.stringify(choices.map(({ words, text }) => words ?? text));

  fits(choices) {
    return this.#names === Card.#namesOf(choices);
  }

  show(choices) {
    this.#choices = choices;
    for (const update of this.#updates) update();
    return this;
  }

  #term({ words }, place) {
    const edit = (change, source) => {
      Object.assign(this.#choices[place], change);
      this.edited(source);
    };
    const slider = new Slider(words, (range) =>
      edit({ range, amount: `${range.join("-")}%` }, slider),
    );
    const amount = el("span", { class: "quiet" });
    const taught = el(
      "a",
      { class: "badge", href: `/?${new URLSearchParams({ view: "teach", concept: words })}` },
      "taught",
    );
    const region = el(
      "select",
      { "aria-label": `${words}, where`, onchange: () => edit({ region: region.value }) },
      el("option", { value: "" }, "anywhere"),
      ...status.regions.map((name) => el("option", { value: name }, name)),
    );
    this.#updates.push(() => {
      const choice = this.#choices[place];
      slider.show(choice.range, choice.histogram);
      amount.textContent = choice.amount.replace("-", "–");
      region.value = choice.region ?? "";
      taught.hidden = !choice.taught;
    });
    const title = el("p", {}, el("b", {}, words), taught, amount, this.#remover(words, place));
    return el("div", { class: "choice" }, title, slider.root, region);
  }

  #fact({ text }, place) {
    return el(
      "div",
      { class: "choice" },
      el("p", {}, el("b", {}, text), this.#remover(text, place)),
    );
  }

  #remover(name, place) {
    const onclick = ({ detail }) => {
      if (detail > 1) return;
      this.#choices.splice(place, 1);
      this.edited();
    };
    return el("button", { class: "link", "aria-label": `Remove ${name}`, onclick }, "×");
  }

  #alternative() {
    const input = el("input", {
      placeholder: "or…",
      "aria-label": "Or another word",
      required: true,
    });
    const add = (event) => {
      event?.preventDefault();
      this.#choices.push(newTerm(input.value.trim()));
      this.edited();
    };
    const form = el("form", { onsubmit: add }, input);
    completeIn(input, add);
    return form;
  }
}
