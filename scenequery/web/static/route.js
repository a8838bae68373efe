// The address holds the view and its query, so a search can be bookmarked and Back works.

import { address } from "./api.js";

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

export function go(parameters) {
  history.pushState(null, "", address("/", parameters));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function remember(parameters) {
  history.replaceState(null, "", address("/", parameters));
}
