"""Measure the built-in words: python -m tools.measure_words [SECTION...]

It needs the extra `words`, and reuses the heads that training the built-in models has cached.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

import scenequery
from scenequery.files import data_sets_folder
from scenequery.pipeline.config import DatasetConfig
from scenequery.pipeline.datasets.dataset import Dataset, read_datasets
from scenequery.pipeline.training.described import describe
from scenequery.pipeline.training.evaluate import LEAST_RELEVANT_TO_A_WORD, WORD_INTERVALS
from scenequery.pipeline.training.held_out import without_training_images
from scenequery.pipeline.training.train import training_config
from scenequery.pipeline.training.words.distil import Distillation, run_distillation
from scenequery.pipeline.training.words.study import sight_of
from scenequery.pipeline.workers import map_in_threads, silent
from scenequery.retrieval.calibrated.belief import belief_from
from scenequery.retrieval.calibrated.calibration import Calibration, TrackRecord
from scenequery.retrieval.calibrated.inquiry import Inquiry
from scenequery.retrieval.calibrated.ranking import Replies, rank
from scenequery.retrieval.estimates import Estimates
from scenequery.retrieval.groups import look_alikes
from scenequery.retrieval.query import Interval

DATA, MODELS = data_sets_folder(), ("fast", "accurate")
CONFIG = Path(__file__).parents[1] / "configs/builtin.toml"
MSRC = DatasetConfig(path=DATA / "msrc/test", rename={"face": "person", "body": "person"})
COREL = ("beach", "bus", "dinosaur", "elephant", "flower", "food", "horse", "mountain")
OVERLAPPING = ("clothes", "pillow", "towel", "bag", "floor mat", "curtain", "picture", "book")
INDEX = Path("runs/words")

Scores = list[tuple[str, Interval, float, float]]
"""The word, interval, F1 and average precision of each query."""


@cache
def distilled(model: str) -> Distillation:
    return run_distillation(training_config(CONFIG, model, None, None))


@cache
def indexed(folder: Path, model: str) -> scenequery.Collection:
    collection = scenequery.Collection(folder, model, INDEX, INDEX)
    collection.update()
    return collection


def queries(dataset: Dataset) -> Iterator[tuple[str, Interval, np.ndarray, np.ndarray]]:
    """Each word query, with the images that measure it and which of those are relevant."""
    for name, truth in zip(dataset.concepts, dataset.truth.T, strict=True):
        for interval in WORD_INTERVALS:
            known = np.isfinite(truth)
            if (relevant := interval.holds(truth[known])).sum() >= LEAST_RELEVANT_TO_A_WORD:
                yield name, interval, known, relevant


def scored(chance: np.ndarray, relevant: np.ndarray) -> tuple[float, float]:
    ranking = rank(chance, Replies())
    selected = ranking.order[: ranking.cuts[ranking.f1.argmax()]]
    f1 = 2 * relevant[selected].sum() / (len(selected) + relevant.sum())
    return f1, average_precision_score(relevant, chance)


@cache
def out_of_fold(model: str, number: int, masked: bool) -> Scores:
    """Each image is judged by a head, and by a calibration, that lacked it."""
    result, course = distilled(model), distilled(model).course
    (measured, others), rows = result.admitted, np.flatnonzero(course.masks.dataset == number)
    trials, words = course.folds if masked else [course.unmasked], [*measured, *others]
    own = course.labeller.vocabulary.columns_of(course.datasets[number].concepts)
    columns = measured + [word for word in own if word in others]
    held_out, truth = result.held_out(trials, columns, words), course.masks.truth()[:, columns]

    def calibration(hidden: np.ndarray) -> Calibration:
        known = np.where(hidden, np.nan, truth)
        return held_out.calibration(known)

    parts = []
    for trial in trials:
        rest = calibration(~trial.masked[:, None])
        if not masked:
            elsewhere = ~trial.masked & (course.masks.dataset != number)
            rest = calibration(~(elsewhere[:, None] & trial.unmasked_words[columns]))
        parts.append((~trial.masked[rows], rest, rest.pooled()))
    scores, looks = [], held_out.embeddings[rows]
    for name, interval, known, relevant in queries(course.datasets[number]):
        if (word := course.labeller.vocabulary.columns[name]) not in columns:
            scores.append((name, interval, 0, relevant.mean()))
            continue
        column, chance = columns.index(word), np.zeros(len(rows), np.float32)
        images = Estimates(
            *held_out.summary[:, rows, column], held_out.novelty[rows], looks, look_alikes(looks)
        )
        for held, rest, pool in parts:
            borrowed = TrackRecord(
                pool.concepts([0]),
                rest,
                True,
                agreement=max(result.agreement.precision[word], 0.01),
            )
            record = TrackRecord(rest.concepts([column]), pool) if masked else borrowed
            chance[held] = Inquiry.within(belief_from([record], [images]), interval).chance[held]
        scores.append((name, interval, *scored(chance[known], relevant)))
    return scores


@cache
def on_msrc(model: str, second_look: str | None = None) -> Scores:
    """Through `search`, on the photos that are not also among Stanford's."""
    dataset, collection = unseen_msrc(), indexed(MSRC.path / "images", model)
    rows = [collection.catalogue.row_named(image.name) for image in dataset.images]
    scores = []
    for name, interval, known, relevant in queries(dataset):
        if not collection.lexicon.meaning(name):
            scores.append((name, interval, 0, relevant.mean()))
            continue
        answer = scenequery.search(collection, f"{name} {interval}", second_look=second_look)
        selected = np.isin(rows, answer.rows)[known]
        f1 = 2 * (selected & relevant).sum() / (selected.sum() + relevant.sum())
        chance = answer.outlook.ranking.probability[rows][known]
        scores.append((name, interval, f1, average_precision_score(relevant, chance)))
    return scores


@cache
def unseen_msrc() -> Dataset:
    model = scenequery.Model.load()
    return without_training_images(describe(read_datasets(MSRC), model.extractor), model)[0].dataset


def show(title: str, *figures: float) -> None:
    print(f"| {title} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def mean_f1(scores: Scores, words: tuple[str, ...] = ()) -> float:
    return np.mean([f1 for name, _, f1, _ in scores if name in words or not words])


def word_f1() -> None:
    show("msrc/test", *(mean_f1(on_msrc(model)) for model in MODELS))
    for number, name in ((1, "objects"), (2, "rooms")):
        for masked, how in ((True, "out of fold"), (False, "without masks")):
            show(f"{name}, {how}", *(mean_f1(out_of_fold(m, number, masked)) for m in MODELS))
    overlapping = (mean_f1(out_of_fold(model, 2, False), OVERLAPPING) for model in MODELS)
    show("rooms' words that lie on others, without masks", *overlapping)


def corel() -> None:
    def right(model: str, word: str) -> float:
        paths = scenequery.search(indexed(DATA / "corel", model), f"{word} >5%", top=100).paths
        return np.mean([Path(path).parent.name.startswith(word) for path in paths])

    shares = np.array([[right(model, word) for model in MODELS] for word in COREL])
    for name, figures in [*zip(COREL, shares, strict=True), ("mean", shares.mean(axis=0))]:
        show(f"Corel's best 100, {name}", *figures)
    answers = (scenequery.search(indexed(DATA / "corel", model), "mostly sky") for model in MODELS)
    show("dinosaurs under `mostly sky`", *(sum("dinosaur" in p for p in a.paths) for a in answers))


def siglip() -> None:
    """Average precision for 5% or more. The last figure is whole-image SigLIP 2's."""
    course = distilled("fast").course
    vocabulary = course.labeller.vocabulary
    spelt = {other: name for name, word in vocabulary.words.items() for other in word.also}
    for title, dataset, ours in (
        ("msrc/test", unseen_msrc(), [on_msrc(model) for model in MODELS]),
        ("objects", course.datasets[1], [out_of_fold(model, 1, True) for model in MODELS]),
    ):
        wholes = np.array([s.whole for s in map_in_threads(sight_of, dataset.images, "", silent)])
        likeness, theirs = wholes @ course.labeller.text.numpy().T, []
        for name, interval, known, relevant in queries(dataset):
            column = vocabulary.columns[spelt.get(name, name)]
            theirs.append(
                (name, interval, 0, average_precision_score(relevant, likeness[known, column]))
            )
        precisions = ([q[3] for q in s if q[1] == WORD_INTERVALS[0]] for s in [*ours, theirs])
        show(f"{title}, average precision", *map(np.mean, precisions))


def second_look() -> None:
    fast, both, accurate = map(
        mean_f1, (on_msrc("fast"), on_msrc("fast", "accurate"), on_msrc("accurate"))
    )
    show(
        "msrc/test with a second look: F1, and share of the gain",
        both,
        (both - fast) / (accurate - fast),
    )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (word_f1, corel, siglip, second_look)}
    if not {*sys.argv[1:]} <= sections.keys():
        sys.exit(f"Sections: {', '.join(sections)}")
    print(f"| | {' | '.join(MODELS)} |\n|---|--:|--:|")
    for name in sys.argv[1:] or sections:
        sections[name]()
