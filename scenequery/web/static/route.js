// The address holds the view and all that it is showing, so reloading, Back and a new tab work.

import { address } from "./api.js";

let here, visited;

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

export const linkTo = (parameters) => address("/", parameters);

/** Where the user last was in a view. */
export const lastIn = (view) =>
  sessionStorage.getItem(view) ?? linkTo({ view: view !== "search" && view });

export const go = (parameters) => visit(linkTo(parameters));

/** Changes the address of the view that is open, which knows of it. `anew` makes a step for Back. */
export function note(parameters, anew = false) {
  if (parameters.view === current().view) record(linkTo(parameters), anew);
}

/** Makes a step for Back that only takes away what now covers the view. */
export const cover = () => history.pushState({ covered: true }, "");

export const uncover = () => history.state?.covered && history.back();

/** `onVisit` follows every change of the address that a view did not make itself. */
export function listen(onVisit, onUncover) {
  visited = onVisit;
  addEventListener("popstate", () => (linkTo(current()) === here ? onUncover() : onVisit()));
  uncover();
}

function visit(target) {
  record(target, true);
  scrollTo(0, 0);
  visited();
}

function record(target, anew) {
  if (target === linkTo(current())) return;
  history[anew && !history.state?.covered ? "pushState" : "replaceState"](null, "", target);
  remember();
}

export function remember() {
  here = linkTo(current());
  sessionStorage.setItem(current().view ?? "search", here);
  for (const tab of document.querySelectorAll("nav a")) tab.href = lastIn(tab.dataset.view);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.getAttribute("href"));
});
