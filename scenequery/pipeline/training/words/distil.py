"""Making a model of a whole vocabulary, as the built-in ones are made."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from scenequery.detectors.families import Curves
from scenequery.detectors.word_head import WordHead
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.model import Model
from scenequery.pipeline.training.cross_fit import OutOfFold, assemble, landmarks_of
from scenequery.pipeline.training.fit import source_names
from scenequery.pipeline.training.plan import Trained
from scenequery.pipeline.training.words.course import Course, Trial, prepare_course
from scenequery.pipeline.training.words.exams import (
    Agreement,
    agreement_with,
    coverage_of,
    sit_masks,
)
from scenequery.pipeline.words import GOOD
from scenequery.pipeline.workers import Progress, map_in_threads, silent
from scenequery.retrieval.calibrated.calibration import Calibration
from scenequery.retrieval.estimates import directions, novelty

LEAST_MASKED = 5
"""With this many images in which a word fills a patch, masks judge it and not the teacher."""


def distil(config: TrainConfig, progress: Progress = silent) -> Trained:
    result = run_distillation(config, progress)
    model, course = result.model(), result.course
    note = f"{len(model.concepts):,} of {len(course.labeller.vocabulary):,} words were learned."
    return Trained(model, model.card["images"], course.photos.skipped, [note])


def run_distillation(config: TrainConfig, progress: Progress = silent) -> "Distillation":
    if not config.photos or not any(dataset.left_out for dataset in config.datasets):
        raise SceneQueryError('The "words" detector needs `photos`, and a `left_out` dataset.')
    extractor = Extractor(config.feature_kind, config.grid)
    course = prepare_course(config, extractor, progress)
    trials = [course.whole, course.unmasked, *course.folds]
    heads = dict(zip(trials, course.heads(trials, progress), strict=True))
    return Distillation(course, heads)


@dataclass(frozen=True, eq=False)
class Distillation:
    """Words are given as columns of the vocabulary."""

    course: Course
    heads: dict[Trial, WordHead]

    @property
    def extractor(self) -> Extractor:
        return self.course.extractor

    @cached_property
    def agreement(self) -> Agreement:
        course, words = self.course, range(len(self.course.labeller.vocabulary))
        features = course.photos.features[self.extractor]
        coverage = np.zeros((len(features), len(words)), np.float32)

        def sit(fold: Trial) -> None:
            coverage[~fold.photos] = coverage_of(self.heads[fold], features[~fold.photos], words)

        map_in_threads(sit, course.folds, "", silent)
        return agreement_with(course.labels, words, coverage)

    @cached_property
    def admitted(self) -> tuple[list[int], list[int]]:
        """Those that masks can measure, the featured ones first, and those that they cannot."""
        course, vocabulary = self.course, self.course.labeller.vocabulary
        labelled = np.flatnonzero(course.masks.labelled.any(axis=0))
        held_out = self.held_out(course.folds, labelled.tolist(), list(range(len(vocabulary))))
        judged = (held_out.positive > 0).sum(axis=0) >= LEAST_MASKED
        good = Curves.of(np.asarray(held_out.tally)).plain_f1 >= GOOD
        learned = judged & (good | self.agreement.passed[labelled])
        featured = vocabulary.columns_of(course.config.concepts)
        by_masks = list(dict.fromkeys([*featured, *labelled[learned].tolist()]))
        by_teacher = np.setdiff1d(
            np.flatnonzero(self.agreement.passed), [*labelled[judged], *featured]
        )
        return by_masks, by_teacher.tolist()

    def held_out(self, trials: list[Trial], words: list[int], among: list[int]) -> OutOfFold:
        """Each trial's head, cut down to the words `among`, on the masked images that it lacked."""
        course, columns = self.course, [among.index(word) for word in words]
        features = course.masked.features[self.extractor]
        held_out = OutOfFold.empty(features.embeddings, len(words))
        for trial in trials:
            head, rows = self.heads[trial].with_words(among), np.flatnonzero(~trial.masked)
            sit_masks(held_out, head, columns, features, course.masks, rows, np.array(words))
            landmarks = directions(self._landmarks(trial))
            held_out.novelty[rows] = novelty(features.embeddings[rows], landmarks)
        return held_out

    def model(self) -> Model:
        course, vocabulary = self.course, self.course.labeller.vocabulary
        measured, others = self.admitted
        words, truth = [*measured, *others], course.masks.truth()
        names = [vocabulary.names[word] for word in words]
        held_out = self.held_out(course.folds, measured, words)
        head = self.heads[course.whole].with_words(words)
        model = assemble(names[: len(measured)], self.extractor, head, held_out, truth[:, measured])
        by_masks = model.card["quality"]
        quality = {
            n: self.agreement.quality(w) | by_masks.get(n, {})
            for n, w in zip(names, words, strict=True)
        }
        studies = filter(None, [course.masked, course.photos, course.extra])
        signatures = np.concatenate([each.signatures for each in studies])
        card = {
            "about": course.config.card.strip(),
            "sources": source_names([*course.config.datasets, *course.config.photos]),
            "images": len(signatures),
            "model_labelled_images": len(signatures) - len(course.masks),
            "left_out": [vocabulary.names[word] for word in self.left_out],
            "quality": quality,
        }
        return replace(
            model,
            concepts=names,
            featured=list(course.config.concepts),
            landmarks=self._landmarks(course.whole),
            signatures=signatures,
            pools={"with": model.calibration.pooled(), "without": self.unmasked()},
            synonyms={other: name for name in names for other in vocabulary.words[name].also},
            card=card,
        )

    @property
    def left_out(self) -> list[int]:
        return [w for w in sorted(chain(*self.admitted)) if self.course.unmasked.unmasked_words[w]]

    def unmasked(self) -> Calibration:
        """How the `left_out` words err without their masks."""
        trial, among = self.course.unmasked, [*self.admitted[0], *self.admitted[1]]
        words, rows = self.left_out, ~trial.masked
        truth = np.where(rows[:, None], self.course.masks.truth()[:, words], np.nan)
        calibration = self.held_out([trial], words, among).calibration(truth)
        return calibration.images(np.isfinite(calibration.truth).any(axis=0))

    def _landmarks(self, trial: Trial) -> np.ndarray:
        parts = (self.course.masked, trial.masked), (self.course.photos, trial.photos)
        looks = [seen.features[self.extractor].embeddings[rows] for seen, rows in parts]
        return landmarks_of(np.concatenate(looks))
