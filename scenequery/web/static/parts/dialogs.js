import { $, el } from "../dom.js";

export function inform(title, ...content) {
  show(title, content, { Close: "" });
}

/** `choices` maps each button's label to a value. Resolves to the chosen one, or to "" if none is. */
export function choose(title, text, choices) {
  show(title, [el("p", {}, text)], { Cancel: "", ...choices });
  return new Promise(
    (resolve) => ($("message").onclose = ({ target }) => resolve(target.returnValue)),
  );
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

function show(title, content, choices) {
  // The second half of a double click must not land on a button that has only just appeared.
  const onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };
  const buttons = Object.entries(choices).map(([label, value]) =>
    el("button", { value, class: value && "danger", onclick }, label),
  );
  const form = el("form", { method: "dialog", class: "controls" }, ...buttons);
  $("message").replaceChildren(el("h2", {}, title), ...content.filter(Boolean), form);
  $("message").returnValue = "";
  $("message").showModal();
}
