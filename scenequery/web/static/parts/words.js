// The names that a query may use: completing them, and suggesting those that this folder holds.

import { call } from "../api.js";
import { arrange, el, percent } from "../dom.js";
import { status } from "../status.js";

const MOST_OPTIONS = 8;
const REST_MILLISECONDS = 3000;
// A name may begin with one of these, but it is more likely the query's own word.
const GRAMMAR =
  /^(a|an|and|at|but|in|no|not|of|on|or|the|to|top|left|right|half|third|some|with|near|over|under)$/;

const chipRows = new Map();
let spellings = [];
let suggested = [];
let fetched = { state: null, at: -Infinity };
let lists = 0;

export async function refreshWords() {
  const hasRested = performance.now() - fetched.at > REST_MILLISECONDS;
  if (fetched.state === status.state || !hasRested) return;
  fetched = { state: status.state, at: performance.now() };
  const reply = await call("GET", "words").catch(() => null);
  if (!reply) return (fetched.state = null);
  const words = new Map(reply.words.map((word) => [word.name, word]));
  const merit = ({ taught, weak, share }) => 4 * taught - 2 * weak + share;
  spellings = [...reply.words.map(({ name }) => [name, name]), ...reply.synonyms]
    .map(([spelling, name]) => ({ spelling, ...words.get(name) }))
    .sort((a, b) => merit(b) - merit(a));
  suggested = reply.suggested;
  chipRows.forEach((draw) => draw());
}

/** Fills a row with the suggested words. */
export function suggestIn(row, onPick) {
  const chips = new Map();
  const chip = (name) => el("button", { onclick: () => onPick(name) }, name);
  const kept = (name) => chips.get(name) ?? chips.set(name, chip(name)).get(name);
  chipRows.set(row, () => arrange(row, suggested.map(kept)));
}

/** The longest ending of some text that begins a name, or a word of one, and those names. */
function completionsOf(text) {
  for (const { index: start } of text.matchAll(/(?<=^|[\s,;+(])\p{L}/gu)) {
    const typed = text.slice(start).toLowerCase();
    const begun = spellings.filter(({ spelling }) => spelling.startsWith(typed));
    const inside = spellings.filter(({ spelling }) => spelling.includes(` ${typed}`));
    const exact = begun.filter(({ spelling }) => spelling === typed);
    const byName = Map.groupBy([...exact, ...begun, ...inside], ({ name }) => name);
    const options = [...byName.values()].map(([first]) => first).slice(0, MOST_OPTIONS);
    if (!options.length || GRAMMAR.test(typed)) continue;
    return { start, options: options.length > exact.length ? options : [] };
  }
  return { options: [] };
}

function remarkOn({ spelling, name, taught, weak, share }) {
  if (taught) return "taught by you";
  if (weak) return "weak word";
  return [spelling !== name && name, share >= 0.005 && `in about ${percent(share)}% of photos`]
    .filter(Boolean)
    .join(", ");
}

/** Gives a text box a list of completions. `onComplete` follows the choice of one. */
export function completeIn(input, onComplete) {
  const list = el("ul", {
    id: `completions-${++lists}`,
    class: "completions",
    role: "listbox",
    hidden: true,
  });
  let found = { options: [] };
  let active = -1;

  const draw = () => {
    const option = (word, place) =>
      el(
        "li",
        {
          id: `${list.id}-${place}`,
          role: "option",
          "aria-selected": `${place === active}`,
          onclick: () => take(place),
        },
        el("span", {}, word.spelling),
        el("span", { class: "quiet" }, remarkOn(word)),
      );
    list.replaceChildren(...found.options.map(option));
    list.hidden = !found.options.length;
    input.ariaExpanded = !list.hidden;
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
  };
  const offer = (completions = { options: [] }) => {
    [found, active] = [completions, -1];
    draw();
  };
  const take = (place) => {
    input.setRangeText(found.options[place].spelling, found.start, input.selectionStart, "end");
    offer();
    onComplete();
  };

  input.addEventListener("input", () =>
    offer(completionsOf(input.value.slice(0, input.selectionStart))),
  );
  input.addEventListener("blur", () => offer());
  input.addEventListener("keydown", (event) => {
    const { length } = found.options;
    const highlight = (place) => {
      active = (place + length) % length;
      draw();
    };
    const whileOpen = {
      ArrowDown: () => highlight(active + 1),
      ArrowUp: () => highlight(Math.max(active, 0) - 1),
      Tab: !event.shiftKey && (() => take(Math.max(active, 0))),
      Enter: active >= 0 && (() => take(active)),
      Escape: () => offer(),
    };
    const action = (length ? whileOpen : { Escape: () => input.blur() })[event.key];
    if (action) event.preventDefault();
    if (action) action();
    else if (event.key === "Enter") offer();
  });
  list.onpointerdown = (event) => event.preventDefault(); // The box keeps the focus.
  Object.assign(input, {
    role: "combobox",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
  });
  input.setAttribute("aria-controls", list.id);
  const holder = el("span", { class: "completing" });
  input.replaceWith(holder);
  holder.append(input, list);
}
