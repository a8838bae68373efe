// A key presses the control that names it in `data-key`, so keys and clicks obey the same rules.

const REPEATABLE = /^(Arrow|Page|Home|End|Tab)/;
const TYPED_IN = "input:not([type=checkbox], [type=range], [type=file]), select";

const inSight = (controls) => [...controls].find((control) => control.checkVisibility());

/** A tile that has the focus comes before its view, and an open dialog hides all else. */
function controlFor(key, focused) {
  const selector = `[data-key~="${CSS.escape(key)}"]`;
  const scope = document.querySelector("dialog[open]") ?? document;
  const own = focused.closest(".tile")?.querySelector(selector);
  return own ?? inSight(scope.querySelectorAll(`${selector}:not(figcaption *)`));
}

function keyOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (!(ctrlKey || metaKey || altKey)) return key?.toLowerCase();
  const undoes =
    key?.toLowerCase() === "z" &&
    !altKey &&
    document.querySelector("main:not([hidden]) [data-key=u]");
  return undoes ? (shiftKey ? "r" : "u") : null;
}

addEventListener("keydown", (event) => {
  const { target, defaultPrevented, repeat } = event;
  if (target.matches(TYPED_IN) || defaultPrevented) return;
  const key = keyOf(event);
  const control = key && controlFor(key, target);
  const pressesFocused = ["enter", " "].includes(key) && target.matches("a, summary, button");
  if (repeat && !REPEATABLE.test(event.key))
    return (control || pressesFocused) && event.preventDefault();
  if (!control || (pressesFocused && !target.closest(".brush"))) return;
  event.preventDefault();
  const tile = control.closest("figcaption")?.parentElement.getBoundingClientRect();
  if (tile && (tile.top < 0 || tile.bottom > innerHeight))
    control.closest(".tile").scrollIntoView({ block: "center" });
  else if (control.matches("input")) control.select();
  else if (control.matches(".open")) control.focus();
  else control.click();
});

// After a click, keys are for the view again, and not for that button or for a tile.
addEventListener(
  "click",
  ({ detail }) => {
    if (detail && document.activeElement.matches(".controls button, .tile *"))
      document.activeElement.blur();
  },
  { capture: true },
);
