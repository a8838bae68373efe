"""A model's vocabulary, with how well each word is known."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scenequery.detectors.maps import LEVELS
from scenequery.detectors.word_head import WordHead
from scenequery.pipeline.model import Codes, Model, ModelLike, as_model
from scenequery.retrieval.lexicon import concept_name

GOOD = 0.2
"""A word of a lower quality is weak: it mostly finds look-alikes."""
MOST_NEAREST = 20
NEAR = 0.7
NOTICEABLE = 0.05
"""An image shows a concept if so much of it is covered."""
SAME = 0.6
"""Two words whose patches overlap by more than this, as IoU, say the same of a collection."""
MOST_SUGGESTED = 16
WORDS_AT_ONCE = 128


@dataclass(frozen=True)
class Entry:
    """`quality` runs from 0 to 1, and was measured on held-out `images` that show the word.

    It is `against` people's "masks", as patch F1, or the "teacher", as average precision.
    """

    word: str
    quality: float
    against: str
    images: int
    kind_of: list[str]
    synonyms: list[str]


def words(text: str | None = None, *, model: ModelLike = None) -> list[Entry]:
    """Every word of a model, or those nearest to `text`: itself, its kinds, then by spelling."""
    model = as_model(model)
    names = sorted(model.concepts) if text is None else _nearest(concept_name(text), model)
    synonyms: dict[str, list[str]] = {}
    for spelling, name in model.synonyms.items():
        synonyms.setdefault(name, []).append(spelling)
    general = _general_words(model)

    def entry(name: str) -> Entry:
        figures = model.card["quality"][name]
        measure, against = (
            ("patch_f1", "masks") if "patch_f1" in figures else ("agreement", "teacher")
        )
        return Entry(
            name,
            figures[measure],
            against,
            figures["images"],
            general[name],
            synonyms.get(name, []),
        )

    return list(map(entry, names))


def weak_words(model: Model, names: Iterable[str]) -> list[str]:
    if not model.pools:
        return []
    figures = {name: model.card["quality"][name] for name in names if name in model.concepts}
    return [
        name
        for name, own in figures.items()
        if max(own.get("patch_f1", 0), own["agreement"]) < GOOD
    ]


def prevalence(model: Model, codes: Codes) -> tuple[dict[str, float], list[str]]:
    """For some images: the share of them that show each concept, and the concepts to suggest.

    Those are the commonest that are not weak, less any that mostly covers what an earlier one does.
    """
    names = model.concepts
    shown = np.concatenate(
        [
            model.maps(codes, names[start : start + WORDS_AT_ONCE]) > LEVELS // 2
            for start in range(0, len(names), WORDS_AT_ONCE)
        ],
        axis=1,
    )
    shares = (shown.mean(axis=2) >= NOTICEABLE).mean(axis=0)
    weak, suggested = {*weak_words(model, names)}, dict[str, np.ndarray]()
    for column in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist():
        own = shown[:, column]
        repeats = ((own & other).sum() > SAME * (own | other).sum() for other in suggested.values())
        if len(suggested) < MOST_SUGGESTED and names[column] not in weak and not any(repeats):
            suggested[names[column]] = own
    return dict(zip(names, shares.tolist(), strict=True)), list(suggested)


def _nearest(text: str, model: Model) -> list[str]:
    meant, spellings = model.lexicon.meaning(text), {n: n for n in model.concepts} | model.synonyms
    kinds = [name for name, general in _general_words(model).items() if meant in general]
    holding = [name for spelling, name in spellings.items() if f" {text}" in f" {spelling}"]
    held = [name for word in text.split() if (name := model.lexicon.meaning(word))]
    spelt = list(dict.fromkeys([*holding, *held, *model.lexicon.nearest(text, MOST_NEAREST, NEAR)]))
    return list(dict.fromkeys(filter(None, [meant, *sorted(kinds), *spelt[:MOST_NEAREST]])))


def _general_words(model: Model) -> dict[str, list[str]]:
    if not isinstance(model.detector, WordHead):
        return {name: [] for name in model.concepts}
    lineages = zip(model.concepts, model.detector.arrays["lineage"].tolist(), strict=True)
    return {name: [model.concepts[c] for c in row if c != row[0]] for name, row in lineages}
