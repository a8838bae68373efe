import { call } from "../api.js";
import { $, el } from "../dom.js";
import { completeIn, suggestIn } from "../parts/words.js";
import { linkTo } from "../route.js";
import { status } from "../status.js";
import { View } from "../view.js";

const TICKS = 5;
const SCALES = [5, 10, 25, 50, 75, 100];

export class Measure extends View {
  constructor() {
    super("measure");
    const submit = (event) => {
      event?.preventDefault();
      this.change({ view: "measure", concepts: $("concepts").value.trim(), by: $("by").value });
    };
    completeIn($("concepts"), submit);
    suggestIn($("measurable"), (word) => {
      const named = $("concepts")
        .value.split(",")
        .map((name) => name.trim());
      $("concepts").value = [...new Set([...named, word])].filter(Boolean).join(", ");
      submit();
    });
    $("measure-form").onsubmit = $("by").onchange = submit;
    $("measure-csv").onclick = () => this.download("measure/csv", this.#asked);
  }

  open(parameters) {
    $("concepts").value = parameters.concepts ?? "";
    $("by").value = parameters.by ?? "folder";
    super.open(parameters);
  }

  get #asked() {
    const { concepts, by = "folder" } = this.parameters;
    return { concepts, by: by !== "all" && by };
  }

  async fetch() {
    return this.parameters.concepts ? call("GET", "measure", this.#asked) : { state: status.state };
  }

  draw({ tables, groups, notes = [] }) {
    this.find(".start").hidden = Boolean(tables);
    this.find(".answer").hidden = !tables;
    if (!tables) return;
    const cut =
      groups > tables[0].length
        ? [`The first ${tables[0].length} of ${groups} are shown. The CSV has all.`]
        : [];
    $("measure-notes").replaceChildren(...[...notes, ...cut].map((note) => el("li", {}, note)));
    $("tables").replaceChildren(...tables.map((rows) => table(rows, this.#asked.by)));
  }
}

function table(rows, by) {
  const reach = Math.max(
    ...rows.flatMap(({ mean, interval, spread }) => [mean, interval?.[1] ?? 0, spread.at(-1)]),
  );
  const scale = SCALES.find((end) => end >= reach);
  const ticks = Array.from({ length: TICKS + 1 }, (_, tick) =>
    el("span", {}, `${(scale * tick) / TICKS}%`),
  );
  const titles = [by || "", "photos", "mean", "interval", el("div", { class: "ticks" }, ...ticks)];
  return el(
    "table",
    {},
    el("caption", {}, rows[0].concept),
    el("thead", {}, el("tr", {}, ...titles.map((title) => el("th", { scope: "col" }, title)))),
    el("tbody", {}, ...rows.map((row) => line(row, by, scale))),
  );
}

function line(row, by, scale) {
  const { group, concept, images, mean, interval } = row;
  const href = linkTo({
    q: [`${concept} >1%`, conditionFor(group, by)].filter(Boolean).join(", "),
  });
  const name = group === "." ? "(the folder itself)" : group;
  const cells = [
    images.toLocaleString(),
    `${mean.toFixed(1)}%`,
    interval?.map((end) => end.toFixed(1)).join("–"),
  ];
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, by && !conditionFor(group, by) ? name : el("a", { href }, name)),
    ...[...cells, chart(row, scale)].map((cell) => el("td", {}, cell)),
  );
}

function conditionFor(group, by) {
  if (by === "folder") return group === "." ? null : `in folder "${group.replaceAll('"', '""')}"`;
  return by && group !== "undated" ? `in ${group}` : null;
}

function chart({ mean, interval, spread: [tenth, quarter, , threeQuarters, ninetieth] }, scale) {
  const at = (share) => `${(100 * share) / scale}%`;
  const bar = (name, [low, high], y, height) =>
    el("rect", { class: name, x: at(low), width: at(high - low), y, height });
  return el(
    "svg",
    {
      height: 20,
      role: "img",
      "aria-label": `Half of the photos have ${quarter} to ${threeQuarters}%`,
    },
    bar("spread", [tenth, ninetieth], 3, 14),
    bar("spread", [quarter, threeQuarters], 3, 14),
    interval && bar("mean", interval, 9, 2),
    el("circle", { class: "mean", cx: at(mean), cy: 10, r: 4 }),
  );
}
