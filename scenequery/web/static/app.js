// Shows the view that the address names, and follows the progress of indexing.

import { call } from "./api.js";
import { $, counted, say } from "./dom.js";
import * as refine from "./refine.js";
import { current, go } from "./route.js";
import * as search from "./search.js";
import * as teach from "./teach.js";

const POLL_MILLISECONDS = 1000;
const views = { search, refine, teach };
const tabs = document.querySelectorAll("nav button");
let status;

function route() {
  const parameters = current();
  const name = Object.hasOwn(views, parameters.view) ? parameters.view : "search";
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === name;
    $(tab.dataset.view).hidden = tab.dataset.view !== name;
  }
  views[name].open(parameters, status);
}

async function poll() {
  const before = status;
  try {
    status = await call("GET", "status");
  } catch (error) {
    return say($("problem"), error.message);
  }
  showStatus(status);
  const changed = before?.images !== status.images || !status.indexing.running;
  if (!before) route();
  // Someone who has scrolled down is reading, so their grid waits for the end.
  else if (changed && !$("search").hidden && !(scrollY && status.indexing.running)) search.refresh(status);
  if (status.indexing.running) setTimeout(poll, POLL_MILLISECONDS);
}

function showStatus({ folder, images, skipped, indexing: { running, done, total, error } }) {
  $("progress").hidden = !running;
  if (total) Object.assign($("progress"), { max: total, value: done });
  $("collection").title = folder;
  $("collection").textContent = [
    running ? `Indexing; ${images.toLocaleString()} ready` : counted(images, "image"),
    skipped && `${skipped} unreadable`,
    folder.split(/[\\/]/).at(-1),
  ].filter(Boolean).join(" · ");
  say($("indexing-problem"), error && `Indexing stopped. ${error}`);
}

for (const tab of tabs) tab.onclick = () => go(views[tab.dataset.view].parameters());
addEventListener("popstate", () => status && route());
poll();
