import { $, counted, el, percentRange } from "../dom.js";
import { linkTo } from "../route.js";
import { moreLike } from "./actions.js";
import { Interview } from "./interview.js";

const FIGURES = { precision: "of them right", recall: "of all matches found" };

export class Check extends Interview {
  constructor() {
    super("check", (image) => [{ ...moreLike(image), sign: null }]);
    $("check-csv").onclick = () => this.download(`${this.path}/csv`, this.parameters);
  }

  heading() {
    return [el("span", {}, "Does this photo match ", el("q", {}, this.reply.query), "?")];
  }

  drawFindings({ forecast, unchecked, results }) {
    $("check-count").textContent = counted(results.count, "photo");
    $("check-search").href = linkTo({ ...this.parameters, view: null });
    const ranges = Object.keys(FIGURES).filter((figure) => forecast[`${figure}_interval`]);
    const reason = forecast.reason && el("p", { class: "quiet" }, forecast.reason);
    $("ranges").replaceChildren(
      reason || "",
      ...ranges.map((figure) => rangeBar(figure, forecast, unchecked)),
    );
  }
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
