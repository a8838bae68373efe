// Elements are built from nodes and text, never from markup, so a name cannot become code.

const SVG_TAGS = new Set(["svg", "path", "rect", "circle", "text"]);

export const $ = (id) => document.getElementById(id);

/** An attribute or a child that is null, undefined or false is left out. */
export function el(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

/** Like `replaceChildren`, but what stays is not moved, and so keeps its focus, drag and scroll. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

export function say(element, message) {
  if (element.textContent !== (message || "")) element.textContent = message || "";
  element.hidden = !message;
}

export const percent = (share) => Math.round(100 * share);

export const percentRange = ([low, high]) =>
  percent(low) === percent(high) ? `${percent(low)}%` : `${percent(low)}–${percent(high)}%`;

export const counted = (count, noun) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const listed = (...parts) => parts.filter(Boolean).join(" · ");
