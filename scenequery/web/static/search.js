import { address, call, taskQueue } from "./api.js";
import { card } from "./cards.js";
import { drawCurve } from "./curve.js";
import { $, counted, percent, say } from "./dom.js";
import { current, go, remember } from "./route.js";
import { drawSliders, hasSlider, showRanges } from "./sliders.js";
import * as teach from "./teach.js";

const run = taskQueue($("search"));
let wanted = { q: "" };
let answer = { terms: [], selected: 0 };
let shown = wanted;
let queued = false;
let anew = false;
let status;

export const parameters = () => wanted;

export function open({ q = "", top }, collection) {
  $("query").value = q;
  wanted = { q, top };
  refresh(collection);
}

export function refresh(collection) {
  status = collection;
  run(fetchSliders);
  ask(wanted);
}

const namedConcepts = () => answer.concepts ?? [];

/** The query's own words get sliders too. */
async function fetchSliders() {
  drawSliders(await call("GET", "histograms", { also: namedConcepts() }), moveSlider);
}

/** A dragged slider outruns the server, so only its newest position is asked for. */
function ask(query) {
  wanted = query;
  if (queued) return;
  queued = true;
  run(async () => {
    queued = false;
    const asked = wanted;
    const reply = await call("GET", "search", asked);
    say($("query-problem"), reply.error);
    $("search").classList.toggle("stale", Boolean(reply.error));
    if (reply.error && !$("results").children.length) $("count").textContent = "No search yet";
    if (reply.error) return;
    remember(asked, anew && Boolean(current().q));
    anew = false;
    show(reply, asked);
    if (namedConcepts().every(hasSlider)) return;
    await fetchSliders();
    if (asked === wanted) showRanges(answer.terms);
  });
}

function show(reply, asked) {
  [answer, shown] = [reply, asked];
  if (asked === wanted) showRanges(answer.terms);
  [$("count").textContent, $("forecast").textContent] = describe(answer);
  say($("read-as"), answer.notes?.join("\n"));
  drawCurve(answer, (top) => ask({ q: wanted.q, top }));
  $("answer-tools").hidden = !answer.terms.length || !answer.selected;
  $("balance").hidden = asked.top == null;
  for (const kind of ["csv", "txt"]) $(`download-${kind}`).href = address("/api/download", { ...asked, kind });
  $("results").replaceChildren();
  append(answer.results);
}

function describe({ terms, selected, forecast, curve }) {
  if (!status.images) {
    return status.indexing.running
      ? ["Indexing…", "Images appear here as they become ready."]
      : ["No images here", "This folder holds no image that can be read."];
  }
  if (!terms.length) return [counted(selected, "image"), "Type a query, or drag a slider."];
  if (!selected) {
    const nearest = curve.length ? ", or click the curve to see the nearest images" : "";
    return ["Nothing is likely to match", `Widen a range${nearest}.`];
  }
  if (forecast.reason) return [counted(selected, "image"), forecast.reason];
  const range = ([low, high]) => `${percent(low)}–${percent(high)}%`;
  const [right, finds] = [range(forecast.precision_interval), range(forecast.recall_interval)];
  return [counted(selected, "image"), `${right} of them right; finds ${finds} of all matches`];
}

function append(images) {
  const lesson = teach.parameters();
  const tile = (image) =>
    card(image, {
      "More like this": () => go({ view: "refine", like: image.id }),
      ...(lesson.concept && { Paint: () => go({ ...lesson, image: image.id }) }),
    });
  $("results").append(...images.map(tile));
  // Observing afresh reports whether the end of the grid is still in sight.
  nearEnd.unobserve($("more"));
  if (images.length && $("results").children.length < answer.selected) nearEnd.observe($("more"));
}

const nearEnd = new IntersectionObserver(
  (entries) => {
    if (!entries.at(-1).isIntersecting) return;
    run(async () => {
      const start = $("results").children.length;
      append((await call("GET", "search", { ...shown, start })).results);
    });
  },
  { rootMargin: "400px" },
);

function moveSlider(name, range) {
  answer.terms = answer.terms.filter(({ concept }) => concept !== name);
  if (range) answer.terms.push({ concept: name, range, text: `${name} ${range.join("-")}%` });
  $("query").value = answer.terms.map(({ text }) => text).join(", ");
  ask({ q: $("query").value });
}

let typing;
function submit(event) {
  event?.preventDefault();
  clearTimeout(typing);
  anew = true;
  ask({ q: $("query").value });
}
$("query-form").onsubmit = submit;
$("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(submit, 500);
};
$("balance").onclick = () => ask({ q: wanted.q });
$("refine-answer").onclick = () => go({ view: "refine", where: shown.q, top: shown.top });
