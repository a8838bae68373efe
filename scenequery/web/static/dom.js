// Elements are built from nodes and text, never from markup, so a name cannot become code.

const SVG_TAGS = new Set(["svg", "path", "rect", "circle", "text"]);

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function say(element, message) {
  element.textContent = message ?? "";
  element.hidden = !message;
}

export const percent = (share) => Math.round(100 * share);

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** Lets the style sheet size a picture by its shape. */
export function noteAspect({ target }) {
  target.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
}

/** The second half of a double click would act on something that the user has not seen. */
export const once = (action) => (event) => event.detail < 2 && action();

/** Runs an action for each press of a key while `subject` is in sight and the user is not typing. */
export function onKeys(view, subject, actions) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input, a") || $("large").open;
    const action = actions[event.key.toLowerCase()];
    if (view.hidden || typing || event.ctrlKey || event.metaKey || event.altKey || !action) return;
    if (event.key === "Enter" && event.target.matches("button:not(#patches *)")) return;
    event.preventDefault();
    const { top, bottom } = subject.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) subject.scrollIntoView({ block: "center" });
    else if (!event.repeat) action();
  });
}
