// The forecast's precision-recall curve, on which the user picks a trade-off.

import { el, percent } from "../dom.js";

const [LEFT, TOP, WIDTH, HEIGHT] = [48, 8, 196, 126];
const TICKS = [0, 0.5, 1];
const x = (recall) => LEFT + WIDTH * recall;
const y = (precision) => TOP + HEIGHT * (1 - precision);

/** `onPick` gets the number of photos at the chosen point. */
export function drawCurve(svg, { curve, forecast, results: { count } }, onPick) {
  const points = curve.map(([, precision, recall]) => `${x(recall)} ${y(precision)}`);
  svg.replaceChildren(
    ...axes(),
    el("path", { class: "line", d: `M${points.join("L")}` }),
    ...(count ? marker(forecast) : []),
  );
  svg.ariaValueNow = count;

  svg.onpointerdown = svg.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      svg.getScreenCTM().inverse(),
    );
    const distance = ([, precision, recall]) => Math.hypot(x(recall) - at.x, y(precision) - at.y);
    onPick(curve.reduce((best, point) => (distance(point) < distance(best) ? point : best))[0]);
  };
  svg.onkeydown = ({ key }) => {
    const more = key === "ArrowRight" && curve.find(([size]) => size > count);
    const point = more || (key === "ArrowLeft" && curve.findLast(([size]) => size < count));
    if (point) onPick(point[0]);
  };
}

function axes() {
  const label = (text, place, anchor = "middle") =>
    el("text", { ...place, "text-anchor": anchor }, text);
  return [
    el("path", {
      d: TICKS.map((tick) => `M${x(0)} ${y(tick)}H${x(1)}M${x(tick)} ${y(0)}V${y(1)}`).join(""),
    }),
    ...TICKS.map((tick) => label(`${percent(tick)}%`, { x: x(tick), y: y(0) + 14 })),
    ...TICKS.map((tick) => label(`${percent(tick)}%`, { x: x(0) - 5, y: y(tick) + 4 }, "end")),
    label("of all matches found", { x: x(0.5), y: y(0) + 30 }),
    label("of results right", { transform: `translate(9 ${y(0.5)}) rotate(-90)` }),
  ];
}

function marker({
  precision,
  recall,
  precision_interval: [bottom, top],
  recall_interval: [left, right],
}) {
  return [
    el("rect", { x: x(left), y: y(top), width: x(right) - x(left), height: y(bottom) - y(top) }),
    el("circle", { cx: x(recall), cy: y(precision), r: 4 }),
  ];
}
