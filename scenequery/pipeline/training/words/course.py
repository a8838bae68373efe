"""All that the built-in word heads learn from, and the trials in which some of it is held back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.detectors.word_head import WordHead
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.features.signature import has_copy
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.datasets.dataset import Dataset, read_datasets
from scenequery.pipeline.model_file import checksum
from scenequery.pipeline.training.unlabelled import photo_paths
from scenequery.pipeline.training.words.labeller import Labeller, Labels
from scenequery.pipeline.training.words.labeller_file import load_labeller
from scenequery.pipeline.training.words.masks import Masks, masks_of
from scenequery.pipeline.training.words.student import (
    Mentor,
    StudentSettings,
    Syllabus,
    fit_student,
)
from scenequery.pipeline.training.words.study import LOOKS, Study, cached, labels_of, study
from scenequery.pipeline.workers import Progress, map_in_threads, silent
from scenequery.retrieval.estimates import directions


@dataclass(frozen=True, eq=False)
class Trial:
    """Which photos and masked images a head learns from, and whose masks it may not see."""

    photos: np.ndarray
    masked: np.ndarray
    unmasked_words: np.ndarray


@dataclass(frozen=True, eq=False)
class Course:
    config: TrainConfig
    labeller: Labeller
    photos: Study
    labels: Labels
    datasets: list[Dataset]
    masked: Study
    masks: Masks

    @cached_property
    def whole(self) -> Trial:
        sizes = len(self.photos), len(self.masks), len(self.labeller.vocabulary)
        return Trial(np.ones(sizes[0], bool), np.ones(sizes[1], bool), np.zeros(sizes[2], bool))

    @cached_property
    def folds(self) -> list[Trial]:
        count = self.config.folds
        photos = photo_folds(self.photos.features[LOOKS].embeddings, count, self.config.seed)
        masked = _consecutive_folds(self.masks.dataset, self.masked.signatures, count)
        return [Trial(photos != n, masked != n, self.whole.unmasked_words) for n in range(count)]

    @cached_property
    def unmasked(self) -> Trial:
        """Without the datasets that are `left_out`, and without any other mask of their words."""
        left_out = [n for n, entry in enumerate(self.config.datasets) if entry.left_out]
        words = self.whole.unmasked_words.copy()
        for number in left_out:
            words[self.labeller.vocabulary.columns_of(self.datasets[number].concepts)] = True
        return Trial(self.whole.photos, ~np.isin(self.masks.dataset, left_out), words)

    def heads(
        self, extractor: Extractor, trials: Sequence[Trial], progress: Progress = silent
    ) -> list[WordHead]:
        """The heads train side by side. Each is cached, so an interrupted run resumes."""
        steps, name = dict.fromkeys(trials, 0), f"Training on {extractor.kind} features"

        def one(trial: Trial) -> WordHead:
            def report(done: int) -> None:
                steps[trial] = done
                progress(name, sum(steps.values()), len(trials) * self.config.steps)

            return self._head(extractor, trial, report)

        return map_in_threads(one, trials, "", silent)

    def _head(self, extractor: Extractor, trial: Trial, report: Callable[[int], None]) -> WordHead:
        settings, seed = StudentSettings(steps=self.config.steps), self.config.seed

        def fit() -> dict[str, np.ndarray]:
            mentor = None if extractor == LOOKS else self._mentor(trial, report)
            syllabus = Syllabus(
                self.photos.features[extractor][trial.photos],
                self.labels[trial.photos],
                self.masked.features[extractor][trial.masked],
                self.masks[trial.masked].without(trial.unmasked_words),
                mentor,
            )
            return fit_student(syllabus, self.labeller.text.numpy(), settings, seed, report)

        about = f"{self._key} {extractor.key} {settings} {seed}"
        arrays = cached(f"{checksum(vars(trial), about)}-head", fit)
        return WordHead(arrays | self.labeller.vocabulary.relations())

    def _mentor(self, trial: Trial, report: Callable[[int], None]) -> Mentor:
        """DINOv2's head places things better than the teacher does."""
        head, features = self._head(LOOKS, trial, report), self.photos.features[LOOKS]
        vectors = [
            head.vectors(batch.patches(), batch.embeddings)
            for batch in features[trial.photos].batches()
        ]
        directions = head.arrays["directions"].astype(np.float32)
        return Mentor(np.concatenate(vectors, dtype=np.float16), directions, head.arrays["offsets"])

    @cached_property
    def _key(self) -> str:
        seen = vars(self.labels) | vars(self.masks) | {"masked": self.masked.signatures}
        return checksum(seen, xxhash.xxh3_64_hexdigest(self.photos.signatures.tobytes()))


def prepare_course(config: TrainConfig, extractor: Extractor, progress: Progress) -> Course:
    labeller, extractors = load_labeller(), list(dict.fromkeys([extractor, LOOKS]))
    datasets = [read_datasets(entry, config.grid, progress=progress) for entry in config.datasets]
    masks = masks_of(datasets, labeller.vocabulary)
    masked = study([path for dataset in datasets for path in dataset.images], extractors, progress)
    for problem in masked.skipped:
        raise SceneQueryError(f"{problem.path} has a mask, and cannot be read: {problem.reason}.")
    photos = study(photo_paths(config.photos), extractors, progress)
    labels = labels_of(photos.paths, labeller, progress)
    return Course(config, labeller, photos, labels, datasets, masked, masks)


def photo_folds(embeddings: np.ndarray, count: int, seed: int) -> np.ndarray:
    groups = look_alike_groups(directions(embeddings), largest=max(1, len(embeddings) // count))
    return assign_folds(groups, count, seed)


def _consecutive_folds(dataset: np.ndarray, signatures: np.ndarray, count: int) -> np.ndarray:
    """Runs of each dataset, which keep a room's photos together. A copy joins its original."""
    folds = np.concatenate([np.arange(size) * count // size for size in np.bincount(dataset)])
    for number in range(1, dataset.max() + 1):
        for fold in range(count):
            originals = signatures[(dataset < number) & (folds == fold)]
            folds[(dataset == number) & has_copy(signatures, originals)] = fold
    return folds
