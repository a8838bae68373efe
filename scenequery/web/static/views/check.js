import { $, el, percentRange } from "../dom.js";
import { linkTo } from "../route.js";

import { Interview } from "./interview.js";

const FIGURES = { precision: "of them right", recall: "of all matches found" };

export class Check extends Interview {
  constructor() {
    super("check", { suggested: "Results", yes: "Yes", no: "No" });
    $("check-csv").onclick = () => this.download(`${this.path}/csv`, this.parameters);
  }

  heading() {
    const open = this.reply.conditions.filter((choices) =>
      choices.some(({ isCertain }) => !isCertain),
    );
    const wanted = open.map((choices) => choices.map(inWords).join(" or ")).join(", and ");
    return [
      wanted ? `Does this photo have ${wanted}?` : "Dates, places and folders need no checking.",
    ];
  }

  drawFindings({ forecast, unchecked }) {
    $("check-search").href = linkTo({ ...this.parameters, view: null, shelf: null });
    const ranges = Object.keys(FIGURES).filter((figure) => forecast[`${figure}_interval`]);
    const reason = forecast.reason && el("p", { class: "quiet" }, forecast.reason);
    $("ranges").replaceChildren(
      reason || "",
      ...ranges.map((figure) => rangeBar(figure, forecast, unchecked)),
    );
  }
}

function inWords({ text, words, range, region }) {
  if (!words) return `“${text}”`;
  const [low, high] = range.map((end) => Number(end.toFixed(2)));
  const amounts = [
    [low === 0 && high <= 1, "no"],
    [low === 1 && high === 100, "any"],
    [high === 100, `at least ${low}%`],
    [low === 0, `at most ${high}%`],
    [true, `${low}–${high}%`],
  ];
  return `${amounts.find(([fits]) => fits)[1]} ${words}${region ? ` in the ${region}` : ""}`;
}

/** The range as it is now, over what it was before any answer. */
function rangeBar(figure, ...forecasts) {
  const [now, first] = forecasts.map((forecast) => forecast[`${figure}_interval`]);
  const bar = ([low, high], name) =>
    el("rect", { class: name, x: low, width: Math.max(high - low, 0.004), height: 1 });
  const was =
    first && percentRange(first) !== percentRange(now) && `Before checking: ${percentRange(first)}`;
  return el(
    "div",
    { class: "range" },
    el("p", {}, el("b", {}, percentRange(now)), ` ${FIGURES[figure]}`),
    el(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      first && bar(first, "first"),
      bar(now, "now"),
    ),
    el("small", { class: "quiet" }, was || "\u00a0"),
  );
}
