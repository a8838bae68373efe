"""Pairs of a model and a labelled collection that it has not seen. None uses a `test` folder."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from scenequery import Model
from scenequery.experiments.stages import name_prefix
from scenequery.features.extractor import Extractor
from scenequery.files import data_sets_folder, write_atomically
from scenequery.pipeline.config import DatasetConfig, TrainConfig
from scenequery.pipeline.datasets.dataset import Dataset, read_datasets
from scenequery.pipeline.datasets.source import files_under
from scenequery.pipeline.training.described import Described, describe
from scenequery.pipeline.training.evaluate import STANDARD_INTERVALS
from scenequery.pipeline.training.fit import fit_model
from scenequery.pipeline.training.held_out import in_words_of, opinion_of, without_training_images
from scenequery.pipeline.training.trial import LEAST_RELEVANT
from scenequery.retrieval.calibrated.belief import Belief, belief_from
from scenequery.retrieval.calibrated.calibration import Calibration, TrackRecord
from scenequery.retrieval.calibrated.error_model import ErrorModel
from scenequery.retrieval.estimates import Estimates
from scenequery.retrieval.groups import look_alikes
from scenequery.retrieval.query import Interval

DATA, WORK = data_sets_folder(), Path("runs/forecasts")
TILE = 256
INTERVALS = [*STANDARD_INTERVALS, Interval(5, 100), Interval(30, 100)]
SOURCES = {
    "stanford": {"path": DATA / "stanford/train", "background": "foreground"},
    "msrc": {"path": DATA / "msrc/train", "rename": {"face": "person", "body": "person"}},
    "camvid": {
        "path": DATA / "camvid/train",
        "rename": {"pavement": "road", "pedestrian": "person", "bicyclist": "person"},
    },
    "everyday": {"path": DATA / "everyday"},
    "objects": {"path": DATA / "objects"},
    "rooms": {"path": DATA / "rooms"},
    "aerial": {"path": DATA / "aerial"},
}


@dataclass(frozen=True, eq=False)
class Subject:
    """One concept of a pair, in the images that measure it."""

    name: str
    record: TrackRecord
    images: Estimates
    truth: np.ndarray
    scenes: np.ndarray | None = None

    @cached_property
    def _belief(self) -> Belief:
        return belief_from([self.record], [self.images])

    def belief(self, errors: ErrorModel) -> Belief:
        return replace(self._belief, errors=errors)

    @property
    def intervals(self) -> list[Interval]:
        return [ends for ends in INTERVALS if ends.holds(self.truth).sum() >= LEAST_RELEVANT]


@dataclass(frozen=True, eq=False)
class Pair:
    """`source` is where the searched images come from."""

    name: str
    kind: str
    source: str
    subjects: list[Subject]


def all_pairs() -> list[Pair]:
    fast = Model.load("fast")
    return _kept("trained", _trained) + _kept(fast.maps_key, lambda: _built_in(fast))


def _kept(name: str, make: Callable[[], Iterator[Pair]]) -> list[Pair]:
    if not (path := WORK / f"{name}.pickle").exists():
        write_atomically(path, pickle.dumps(list(make())))
    return pickle.loads(path.read_bytes())


def _trained() -> Iterator[Pair]:
    models = {}
    for source in ("stanford", "msrc", "everyday", "objects", "rooms"):
        images = _described(source)
        order = np.random.default_rng(0).permutation(len(images))
        held = (np.arange(len(images)) if source == "rooms" else order) % len(images) < len(
            order
        ) / 2
        models[source] = _fit(images.subset(~held))
        yield _pair(f"{source}, halves", "home", source, models[source], images.subset(held))

    for source, kind, parts in (
        ("msrc", "elsewhere", 2),
        ("camvid", "video", 3),
        ("aerial", "tiles", 3),
    ):
        images = _described(source)
        scenes = np.unique(
            [name_prefix(Path(scene)) for scene in images.dataset.scenes], return_inverse=True
        )[1]
        for part in range(2):
            held = scenes % parts == part
            model = models[f"{source} {part}"] = _fit(images.subset(~held))
            yield _pair(
                f"{source}, held-out scenes {part}", kind, source, model, images.subset(held)
            )

    journeys = {
        "stanford": ("msrc", "camvid", "everyday"),
        "msrc": ("stanford", "everyday", "objects"),
        "everyday": ("stanford", "msrc", "camvid"),
        "camvid 0": ("stanford",),
    }
    for origin, sources in journeys.items():
        for source in sources:
            kind = "video" if source == "camvid" else "elsewhere"
            yield _pair(f"{origin} to {source}", kind, source, models[origin], _described(source))

    for source, share in (("stanford", 0.05), ("stanford", 0.2), ("stanford", 0.5), ("msrc", 0.3)):
        own, _ = without_training_images(_described(source), models[source])
        mixed = _with_strangers(own, round(len(own) * share / (1 - share)))
        yield _pair(f"{source} with {share:.0%} strangers", "mixed", source, models[source], mixed)


def _built_in(model: Model) -> Iterator[Pair]:
    yield _pair("built-in to msrc", "elsewhere", "msrc", model, _described("msrc"))
    yield _pair("built-in to camvid", "video", "camvid", model, _described("camvid"))
    if not model.pools:
        return
    # A model's calibration is out of fold, so one half of its images can stand for a collection.
    masked, unmasked = model.calibration, model.pools["without"]
    for source in ("stanford", "everyday", "objects", "rooms"):
        looks = {bytes(look) for look in _described(source).features.embeddings}
        rows, own = (
            np.array([bytes(e) in looks for e in c.embeddings]) for c in (masked, unmasked)
        )
        places = np.flatnonzero(rows)
        rows[places[: len(places) // 3]] = False
        rest, searched = masked.images(~rows), masked.images(rows)
        pool = rest.pooled()
        records = [TrackRecord(rest.concepts([row]), pool) for row in range(len(model.measured))]
        yield Pair(f"built-in on {source}", "home", source, _subjects(records, searched))
        if own.any():
            borrowed = TrackRecord(pool.concepts([0]), unmasked.images(~own), borrowed=True)
            agreements = (
                model.card["quality"][name]["agreement"] for name in model.card["left_out"]
            )
            records = [replace(borrowed, agreement=max(each, 0.01)) for each in agreements]
            subjects = _subjects(records, unmasked.images(own))
            yield Pair(f"{source}, words without masks", "words", source, subjects)


def _subjects(records: list[TrackRecord], searched: Calibration) -> list[Subject]:
    subjects = []
    for row, record in enumerate(records):
        if (known := np.isfinite(searched.truth[row])).sum() >= 50:
            own = searched.concepts([row]).images(known)
            looks = own.embeddings, look_alikes(own.embeddings)
            images = Estimates(own.coverage[0], own.doubt[0], own.novelty, *looks)
            subjects.append(Subject(str(row), record, images, own.truth[0]))
    return subjects


def _pair(name: str, kind: str, source: str, model: Model, images: Described) -> Pair:
    unseen, _ = without_training_images(in_words_of(images, model), model)
    opinion, truth, subjects = opinion_of(unseen, model), unseen.dataset.truth, []
    scenes = np.unique(unseen.dataset.scenes, return_inverse=True)[1]
    for column, concept in enumerate(unseen.dataset.concepts):
        if (known := np.isfinite(truth[:, column])).any():
            estimates = opinion.estimates(column).subset(known)
            own = truth[known, column], scenes[known] if kind == "tiles" else None
            subjects.append(Subject(concept, model.record([concept]), estimates, *own))
    return Pair(name, kind, source, subjects)


def _fit(images: Described) -> Model:
    shown = images.dataset.present.any(axis=(0, 1))
    concepts = np.compress(shown, images.dataset.concepts).tolist()
    # The word head has seen the masks of most of these sources.
    return fit_model(images.with_concepts(concepts), TrainConfig(folds=3, start_from_words=False))[
        0
    ]


@cache
def _described(source: str) -> Described:
    tile = TILE if source == "aerial" else None
    return describe(
        read_datasets(DatasetConfig(**SOURCES[source]), tile=tile), Extractor("mobilenet")
    )


def _with_strangers(images: Described, count: int) -> Described:
    """Documents and catalogue shots, which are taken to show none of the outdoor concepts."""
    paths = [
        p for kind in ("documents", "products") for p in files_under(DATA / "unlabelled" / kind)
    ]
    chosen = [paths[row] for row in np.random.default_rng(0).permutation(len(paths))[:count]]
    outdoor = ("sky", "tree", "grass", "water", "building", "road", "mountain")
    own = images.dataset.with_concepts(
        [name for name in outdoor if name in images.dataset.concepts]
    )
    nothing = np.zeros((len(chosen), *own.present.shape[1:]), np.float32)
    present, known = np.vstack([own.present, nothing]), np.vstack([own.known, nothing + 1])
    return describe(
        Dataset(own.images + chosen, own.concepts, present, known, []), images.extractor
    )
