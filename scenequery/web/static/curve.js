// The forecast's precision-recall curve, on which the user picks a trade-off.

import { $, el } from "./dom.js";

const [LEFT, TOP, WIDTH, HEIGHT] = [20, 6, 232, 100];
const x = (recall) => LEFT + WIDTH * recall;
const y = (precision) => TOP + HEIGHT * (1 - precision);

/** `onPick` gets the number of images at the chosen point. */
export function drawCurve({ curve = [], forecast, selected }, onPick) {
  const svg = $("curve");
  if (curve.length < 2) return svg.replaceChildren();
  const points = curve.map(([, precision, recall]) => `${x(recall)} ${y(precision)}`);
  const middle = { "text-anchor": "middle" };
  svg.replaceChildren(
    el("path", { d: `M${x(0)} ${y(1)}V${y(0)}H${x(1)}` }),
    el("path", { class: "line", d: `M${points.join("L")}` }),
    el("text", { ...middle, x: x(0.5), y: y(0) + 14 }, "finds more →"),
    el("text", { ...middle, transform: `translate(12 ${y(0.5)}) rotate(-90)` }, "more right →"),
    ...(selected ? marker(forecast) : []),
  );
  svg.ariaValueNow = selected;

  svg.onpointerdown = svg.onpointermove = (event) => {
    if (!event.buttons) return;
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = ([, precision, recall]) => Math.hypot(x(recall) - at.x, y(precision) - at.y);
    onPick(curve.reduce((best, point) => (distance(point) < distance(best) ? point : best))[0]);
  };
  svg.onkeydown = ({ key }) => {
    const more = key === "ArrowRight" && curve.find(([count]) => count > selected);
    const point = more || (key === "ArrowLeft" && curve.findLast(([count]) => count < selected));
    if (point) onPick(point[0]);
  };
}

function marker({ precision, recall, precision_interval: [bottom, top], recall_interval: [left, right] }) {
  return [
    el("rect", { x: x(left), y: y(top), width: x(right) - x(left), height: y(bottom) - y(top) }),
    el("circle", { cx: x(recall), cy: y(precision), r: 4 }),
  ];
}
