import { el } from "./dom.js";

export const OFFLINE = "The server does not answer. Is scenequery serve still running?";

/** The server has understood a request, and declined it. */
export class Refusal extends Error {}

export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(
    ([, value]) => ![undefined, null, "", false].includes(value),
  );
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pictureOf = (image, size) => address(`/api/images/${image.id}`, { size });

/** `body` is a file, or an object to send as JSON. */
export async function call(method, path, parameters, body) {
  return (await request(method, path, parameters, body)).json();
}

/** Fetched first, so that a refusal is a message and not a page of JSON. */
export async function download(path, parameters) {
  const response = await request("GET", path, parameters);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function request(method, path, parameters, body) {
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(address(`/api/${path}`, parameters), {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  }).catch(() => {
    throw new Error(OFFLINE);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw error ? new Refusal(error) : new Error(`The server failed: ${response.statusText}.`);
}
