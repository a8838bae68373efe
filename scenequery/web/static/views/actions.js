// What can be done to a photo from any view.

import { go, lastIn } from "../route.js";

export const moreLike = ({ id }) => ({
  label: "More like this",
  sign: "≈",
  key: "m",
  act: () => go({ view: "refine", like: id }),
});

/** For the concept that is being taught, or else for a `word` that the photo was judged on. */
export function teachWith({ id }, word) {
  const concept = new URL(lastIn("teach"), location).searchParams.get("concept") ?? word;
  const act = () => go({ view: "teach", concept, image: id });
  return concept ? [{ label: `Paint “${concept}”`, key: "t", act }] : [];
}
