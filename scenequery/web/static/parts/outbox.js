// A stroke is shown at once, so the browser keeps it until the server has it.

import { call, Refusal } from "../api.js";
import { status } from "../status.js";

const prefix = () => `stroke in ${status.folder}\n`;
let posted = 0;

export const waiting = () =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(prefix()))
    .sort();

export function post(stroke) {
  const order = `${Date.now()} ${String(posted++).padStart(9, "0")}`;
  localStorage.setItem(prefix() + order, JSON.stringify(stroke));
}

/** Sends all that waits, in order. Resolves to the last reply, if there was one. */
export async function flush() {
  let last = null;
  for (const key of waiting()) {
    const { concept, image, ...change } = JSON.parse(localStorage.getItem(key)) ?? {};
    if (!image) continue; // Another tab has sent it.
    try {
      last = await call("POST", "lessons/strokes", { concept, image }, change);
    } catch (error) {
      if (error instanceof Refusal) localStorage.removeItem(key);
      throw error;
    }
    localStorage.removeItem(key);
  }
  return last;
}
