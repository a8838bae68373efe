// The address holds the view and its query, so a search can be bookmarked and Back works.

import { address } from "./api.js";

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

export function go(parameters) {
  history.pushState(null, "", address("/", parameters));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Notes a view's state, unless the user has left that view since. `anew` makes a step for Back. */
export function remember(parameters, anew = false) {
  const target = address("/", parameters);
  if (parameters.view !== current().view || target === location.pathname + location.search) return;
  history[anew ? "pushState" : "replaceState"](null, "", target);
}
