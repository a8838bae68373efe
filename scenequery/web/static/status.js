// How the folder and the server stand. It is asked for as long as the page is in sight.

import { call, OFFLINE } from "./api.js";
import { $, counted, el, listed, say } from "./dom.js";
import { inform } from "./parts/dialogs.js";

const POLL_MILLISECONDS = 600;
const PROBLEM_MILLISECONDS = 8000;

export const status = {};
let fading;

export async function follow(onStatus) {
  try {
    if (!document.hidden || !status.state) {
      Object.assign(status, await call("GET", "status"));
      if ($("problem").textContent === OFFLINE) complain(null);
      draw(status);
      onStatus();
    }
  } catch (error) {
    $("progress").hidden = $("work").hidden = true;
    complain(error);
  }
  setTimeout(follow, POLL_MILLISECONDS, onStatus);
}

export function complain(error) {
  say($("problem"), error?.message);
  clearTimeout(fading);
  fading = setTimeout(say, PROBLEM_MILLISECONDS, $("problem"), null);
}

export const photos = (count) => counted(count, status.tiled ? "tile" : "photo");

/** A title and a sentence for a folder that has no photo to show. */
export function whyEmpty() {
  if (status.indexing) return ["Indexing…", "Photos appear here as they become ready."];
  if (status.error)
    return ["Nothing is indexed yet", "Indexing has stopped, for the reason above."];
  if (status.skipped) return ["No readable photos", "Press “unreadable” above to see why."];
  return ["No photos here", "Those that you put in this folder will appear by themselves."];
}

function draw({ folder, images, skipped, indexing, work, error }) {
  const busy = work ?? indexing;
  $("progress").hidden = !busy;
  if (busy?.total) Object.assign($("progress"), { max: busy.total, value: busy.done });
  else $("progress").removeAttribute("value");
  say($("work"), work && progressOf(work));
  $("folder").title = folder;
  say(
    $("folder"),
    listed(indexing && progressOf(indexing), photos(images), folder.split(/[\\/]/).at(-2)),
  );
  say($("show-skipped"), skipped && `${skipped.toLocaleString()} unreadable`);
  $("indexing-problem").hidden = !error;
  say($("indexing-problem").firstElementChild, error && `Indexing has stopped. ${error}`);
}

const progressOf = ({ step, done, total }) =>
  total ? `${step}: ${done.toLocaleString()} of ${total.toLocaleString()}` : step;

async function showSkipped() {
  const files = await call("GET", "skipped");
  const more = status.skipped - files.length;
  const entry = ({ path, reason }) => el("li", {}, path, el("p", { class: "quiet" }, reason));
  inform(
    "What could not be read",
    el("ul", { class: "files" }, ...files.map(entry)),
    more > 0 &&
      el("p", {}, `And ${more.toLocaleString()} more, which scenequery index --json lists.`),
  );
}

$("show-skipped").onclick = () => showSkipped().catch(complain);
$("retry").onclick = () => call("POST", "update").catch(complain);
