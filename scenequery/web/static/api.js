import { $, say } from "./dom.js";

export function address(path, parameters = {}) {
  const given = Object.entries(parameters)
    .flatMap(([key, values]) => [values].flat().map((value) => [key, value]))
    .filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pictureOf = (image, size) => address(`/api/images/${image.id}`, { size });

/** Calls the server. `body` is a file, or an object to send as JSON. */
export async function call(method, path, parameters, body) {
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(address(`/api/${path}`, parameters), {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  }).catch(() => {
    throw new Error("The server does not answer. Is scenequery serve still running?");
  });
  const content = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(content.error);
  return content;
}

/** Makes a runner that does a view's tasks one after another, and shows any failure. */
export function taskQueue(view) {
  let last = Promise.resolve();
  return (task) => {
    last = last.then(async () => {
      view.ariaBusy = true;
      try {
        await task();
        say($("problem"), null);
      } catch (error) {
        say($("problem"), error.message);
      }
      view.ariaBusy = false;
    });
    return last;
  };
}
