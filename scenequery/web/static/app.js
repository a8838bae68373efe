// Opens the view that the address names, and keeps it in step with the folder and with other tabs.

import { $ } from "./dom.js";
import "./keys.js";
import { closeDialogs } from "./parts/dialogs.js";
import { refreshWords } from "./parts/words.js";
import { current, listen, remember } from "./route.js";
import { follow, status } from "./status.js";
import { Check } from "./views/check.js";
import { Measure } from "./views/measure.js";
import { Refine } from "./views/refine.js";
import { Search } from "./views/search.js";
import { Teach } from "./views/teach.js";

const views = {
  search: new Search(),
  check: new Check(),
  refine: new Refine(),
  teach: new Teach(),
  measure: new Measure(),
};
const tabs = [...document.querySelectorAll("nav a")];
let shown;

function route() {
  const parameters = current();
  const name = Object.hasOwn(views, parameters.view) ? parameters.view : "search";
  for (const tab of tabs) {
    const isOpen = tab.dataset.view === name;
    tab.ariaCurrent = isOpen ? "page" : null;
    $(tab.dataset.view).hidden = !isOpen;
    if (isOpen) document.title = `${tab.textContent} · scenequery`;
  }
  closeDialogs();
  remember();
  document.activeElement.blur();
  (shown = views[name]).open({ ...parameters, view: name === "search" ? undefined : name });
}

function keepUp() {
  if (!shown) route();
  // While indexing goes on, someone who has scrolled down is left to read.
  const waits = Boolean(status.indexing) && (scrollY > innerHeight / 4 || $("large").open);
  $("changed").hidden = !(waits && shown.isBehind);
  const explainsEmptiness = !status.images; // Why it is empty changes while nothing else does.
  if ((shown.isBehind && !waits) || explainsEmptiness) shown.load({ quietly: true });
  refreshWords();
}

tabs.forEach((tab, place) => (tab.dataset.key = place + 1));
$("changed").onclick = () => {
  $("changed").hidden = true;
  shown.load({ quietly: true });
};
$("show-keys").onclick = () => $("keys").showModal();
listen(() => shown && route(), closeDialogs);
follow(keepUp);
