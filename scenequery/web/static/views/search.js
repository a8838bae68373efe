import { call } from "../api.js";
import { $, el, percentRange } from "../dom.js";
import { Conditions, newTerm, textOf } from "../parts/conditions.js";
import { drawCurve } from "../parts/curve.js";
import { Gallery } from "../parts/gallery.js";
import { togglePatches } from "../parts/large.js";
import { drawKey } from "../parts/photo.js";
import { completeIn, suggestIn } from "../parts/words.js";
import { linkTo } from "../route.js";
import { photos, status, whyEmpty } from "../status.js";
import { View } from "../view.js";
import { moreLike, teachWith } from "./actions.js";

const TYPING_MILLISECONDS = 400;
const WIDE = matchMedia("(min-width: 760px)");

export class Search extends View {
  drawsOvertaken = true;
  #conditions = new Conditions((q, source) => this.#edit(q, source));
  #gallery = new Gallery($("results"), this, {
    actions: (image) => [moreLike(image), ...teachWith(image, image.patches[0]?.[0])],
  });
  /** The control that made the latest change. A run of changes from one is one step for Back. */
  #source = null;
  #typing;

  constructor() {
    super("search");
    this.#gallery.offerDownloads();
    completeIn($("query"), () => this.#submit($("query")));
    suggestIn($("suggestions"), (word) => this.#add(word));
    $("query").oninput = () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.#submit($("query")), TYPING_MILLISECONDS);
    };
    $("query-form").onsubmit = (event) => {
      event.preventDefault();
      this.#submit($("query"));
      this.#source = null;
    };
    for (const name of ["distinct", "again"]) {
      $(name).onchange = ({ target }) => this.#ask({ [name]: target.checked });
    }
    $("balance").onclick = () => this.#ask({});
    $("patches-toggle").onclick = togglePatches;
    WIDE.onchange = () => ($("adjust").open = WIDE.matches);
    WIDE.onchange();
  }

  open(parameters) {
    clearTimeout(this.#typing);
    this.#source = null;
    $("query").value = parameters.q ?? "";
    for (const name of ["distinct", "again"]) $(name).checked = Boolean(parameters[name]);
    $("again").parentElement.hidden = !status.secondLook;
    super.open(parameters);
  }

  load(options) {
    for (const view of ["check", "refine"])
      $(`${view}-answer`).href = linkTo({ ...this.parameters, view });
    super.load(options);
  }

  async fetch() {
    const asked = this.parameters;
    return {
      asked,
      ...(await call("GET", "search", { ...asked, length: this.#gallery.length })),
    };
  }

  draw(reply) {
    const { asked, query, notes = [], curve = [], results } = reply;
    if (!this.isOvertaken) this.#conditions.show(reply.conditions);
    [$("count").textContent, $("forecast").textContent] = describe(reply);
    const telling = notes.filter((note) => note !== `Read as: ${asked.q?.trim()}`);
    $("notes").replaceChildren(...telling.map((note) => el("li", {}, note)));
    $("answer-tools").hidden = $("query-options").hidden = !query;
    $("check-answer").hidden = !reply.conditions.flat().some(({ isCertain }) => !isCertain);
    $("refine-answer").hidden = !results.count;
    $("trade-off").hidden = curve.length < 2;
    $("balance").hidden = asked.top == null;
    if (curve.length > 1) drawCurve($("curve"), reply, (top) => this.#ask({ top }, $("curve")));
    drawKey($("key"), results.images[0]?.patches);
    this.#gallery.show(results);
    this.#showTop();
  }

  drawMistake() {
    if (!this.reply) $("count").textContent = "";
    this.#showTop();
  }

  #showTop() {
    if (!this.following && !this.root.hidden) scrollTo(0, 0);
  }

  #submit(source) {
    clearTimeout(this.#typing);
    const [q, old] = [$("query").value, this.parameters.q ?? ""];
    const carriesOn = q.startsWith(old) || this.find(".answer").inert;
    if (!carriesOn) this.#source = null;
    if (q !== old) this.#ask({ q }, source);
  }

  /** To the text in the box, which may be ahead of the conditions. */
  #add(word) {
    const typed = $("query").value.replace(/[\s,;]+$/, "");
    if (!`, ${typed} `.includes(`, ${word} `))
      this.#edit([typed, textOf(newTerm(word))].filter(Boolean).join(", "));
  }

  #edit(q, source) {
    clearTimeout(this.#typing);
    $("query").value = q;
    this.#ask({ q }, source);
  }

  #ask(changes, source = null) {
    this.change({ ...this.parameters, top: null, ...changes }, !source || source !== this.#source);
    this.#source = source;
  }
}

function describe({ query, forecast, curve, results: { count } }) {
  const title = photos(count);
  if (!status.images && !count) return whyEmpty();
  if (!query) return [title, "Type what you are looking for, or pick a word above."];
  if (!count) {
    const nearest = curve.length ? ", or click the curve to see the nearest photos" : "";
    return ["Nothing is likely to match", `Widen a range${nearest}.`];
  }
  if (forecast.reason) return [title, forecast.reason];
  const [right, finds] = [forecast.precision_interval, forecast.recall_interval].map(percentRange);
  return [title, `${right} of them right; finds ${finds} of all matches`];
}
