import { call, pictureOf, taskQueue } from "./api.js";
import { card } from "./cards.js";
import { $, counted, once, onKeys } from "./dom.js";
import { go } from "./route.js";

const run = taskQueue($("refine"));
let origin = {};
let loop = null;

export const parameters = () => ({ view: "refine", ...origin });

export function open({ like, where, top }) {
  const changed = like !== origin.like || where !== origin.where || top !== origin.top;
  if ((like || where) && (changed || !loop)) start({ like, where, top });
}

function start(from, file) {
  origin = from;
  run(async () => {
    const { like, where, top } = from;
    const { loop: key, results, labels } = await call("POST", "loops", { image: like, where, top }, file);
    loop = { key, results, labels, places: [] };
    $("example").hidden = !like && !file;
    if (like || file) $("example").src = file ? URL.createObjectURL(file) : pictureOf({ id: like });
    await askAgain();
  });
}

async function askAgain() {
  ({ pool: loop.pool } = await call("POST", `loops/${loop.key}/ask`));
  loop.cursor = 0;
  draw();
}

/** The server keeps the labels and their history, and replies to a change with labels and results. */
async function change(method, path, body) {
  Object.assign(loop, await call(method, `loops/${loop.key}/${path}`, {}, body));
}

/** Labels an image; with none given, the one under the cursor when its turn comes. */
function label(relevant, image) {
  run(async () => {
    const { pool, cursor } = loop;
    const { id } = image ?? pool[cursor] ?? {};
    if (!id) return;
    await change("PUT", `labels/${id}`, { relevant });
    loop.places.push({ pool, cursor });
    const open = pool.map((_, step) => (cursor + step) % pool.length).find((at) => !(pool[at].id in loop.labels));
    if (open === undefined) return askAgain();
    loop.cursor = open;
    draw();
  });
}

async function undo() {
  await change("POST", "undo");
  Object.assign(loop, loop.places.pop()); // Back to the question that was on show.
  draw();
}

function moveTo(cursor) {
  loop.cursor = Math.max(0, Math.min(cursor, loop.pool.length - 1));
  draw();
}

function draw() {
  const tile = (image, open) => {
    const element = card(image, { Yes: () => label(true, image), No: () => label(false, image) }, open);
    if (image.id in loop.labels) element.classList.add(loop.labels[image.id] ? "yes" : "no");
    return element;
  };
  $("pool").replaceChildren(...loop.pool.map((image, at) => tile(image, at === loop.cursor ? undefined : () => moveTo(at))));
  $("pool").children[loop.cursor]?.classList.add("current");
  $("similar").replaceChildren(...loop.results.map((image) => tile(image)));
  $("refine-status").textContent = [
    loop.pool.length ? "Your answers on these teach the most" : "Nothing is left to ask",
    origin.where && `within “${origin.where}”`,
    counted(Object.keys(loop.labels).length, "answer"),
  ].filter(Boolean).join(" · ");
  $("undo").disabled = !loop.places.length;
  $("refine-start").hidden = true;
  $("refine-loop").hidden = false;
}

function startFromFile(file) {
  if (!file) return;
  go({ view: "refine" });
  start({}, file);
}

$("yes").onclick = once(() => label(true));
$("no").onclick = once(() => label(false));
$("undo").onclick = once(() => run(undo));
$("others").onclick = () => run(askAgain);
onKeys($("refine"), $("pool"), {
  y: () => loop && label(true),
  n: () => loop && label(false),
  u: () => loop && run(undo),
  s: () => loop && run(askAgain),
  arrowleft: () => loop && moveTo(loop.cursor - 1),
  arrowright: () => loop && moveTo(loop.cursor + 1),
});

// A browser cannot show every format that the server can read.
$("example").onerror = ({ target }) => (target.hidden = true);
$("upload").onchange = ({ target }) => startFromFile(target.files[0]);
// A picture that is dragged within the page would be dropped as a new example.
addEventListener("dragstart", (event) => event.preventDefault());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  startFromFile(event.dataTransfer.files[0]);
});
