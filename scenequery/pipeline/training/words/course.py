"""All that the built-in word heads learn from, and the trials in which some of it is held back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xxhash

from scenequery.detectors.folds import assign_folds, look_alike_groups
from scenequery.detectors.word_head import WordHead
from scenequery.errors import SceneQueryError
from scenequery.features.extractor import Extractor
from scenequery.features.packing import Features
from scenequery.features.signature import has_copy
from scenequery.pipeline.config import TrainConfig
from scenequery.pipeline.datasets.dataset import Dataset, read_datasets
from scenequery.pipeline.model_file import checksum
from scenequery.pipeline.training.unlabelled import photo_paths
from scenequery.pipeline.training.words.exams import maps_of
from scenequery.pipeline.training.words.labeller import KEPT, Labeller, Labels
from scenequery.pipeline.training.words.labeller_file import load_labeller
from scenequery.pipeline.training.words.masks import Masks, masks_of
from scenequery.pipeline.training.words.student import (
    Mentor,
    Report,
    StudentSettings,
    Syllabus,
    emboldened,
    fit_student,
)
from scenequery.pipeline.training.words.study import (
    LOOKS,
    Study,
    cached,
    labels_of,
    other_views,
    study,
)
from scenequery.pipeline.workers import Progress, silent, thread_pool
from scenequery.retrieval.estimates import directions


@dataclass(frozen=True, eq=False)
class Trial:
    """Which photos and masked images a head learns from, and whose masks it may not see."""

    photos: np.ndarray
    masked: np.ndarray
    unmasked_words: np.ndarray


@dataclass(frozen=True, eq=False)
class Course:
    """`extra` photos have no labels but the mentor's. `views` are of the photos followed by those,
    and of the masked images."""

    config: TrainConfig
    extractor: Extractor
    labeller: Labeller
    photos: Study
    labels: Labels
    datasets: list[Dataset]
    masked: Study
    masks: Masks
    extra: Study | None = None
    views: Sequence[list[Features]] = ()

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

    def heads(self, trials: Sequence[Trial], progress: Progress = silent) -> list[WordHead]:
        """The heads train side by side. Each is cached, so an interrupted run resumes."""
        done = dict.fromkeys(trials, 0.0)

        def one(trial: Trial) -> WordHead:
            def report(share: float) -> None:
                done[trial] = share
                progress("Training", int(100 * sum(done.values())), 100 * len(trials))

            return self._head(self.extractor, trial, report)

        with thread_pool(len(trials)) as pool:  # All at once, or the last would leave cores idle.
            return list(pool.map(one, trials))

    def _head(self, extractor: Extractor, trial: Trial, report: Report) -> WordHead:
        mentored, seed = extractor != LOOKS, self.config.seed
        # It has several views of each photo to get through.
        settings = StudentSettings(steps=self.config.steps * (1 + mentored))

        def fit() -> dict[str, np.ndarray]:
            syllabus = Syllabus(
                [self.photos.features[extractor][trial.photos]],
                self.labels[trial.photos],
                [self.masked.features[extractor][trial.masked]],
                self.masks[trial.masked].without(trial.unmasked_words),
            )
            syllabus = self._mentored(syllabus, trial, report) if mentored else syllabus
            return fit_student(syllabus, self.labeller.text.numpy(), settings, seed, report)

        extra = self.extra.signatures.tobytes() if mentored and self.extra else b""
        about = f"{self._key} {extractor.key} {settings} {seed} {xxhash.xxh3_64_hexdigest(extra)}"
        arrays = cached(f"{checksum(vars(trial), about)}-head", fit)
        amounts = self.labels.coverage(len(self.labeller.vocabulary)).mean(axis=0)
        return WordHead(emboldened(arrays, amounts) | self.labeller.vocabulary.relations())

    def _mentored(self, plain: Syllabus, trial: Trial, report: Report) -> Syllabus:
        """DINOv2's head places things better than the teacher does, and is quicker to ask."""
        head, (photos, masked) = self._head(LOOKS, trial, report), self.views
        looks, labels, rows = self.photos.features[LOOKS][trial.photos], plain.labels, trial.photos
        if self.extra:
            looks = Features.joined([looks, more := self.extra.features[LOOKS]])
            labels = Labels.joined([labels, *(_labels_by(head, b) for b in more.batches(16))])
            rows = np.append(rows, np.ones(len(more), bool))
        vectors = [
            head.vectors(b.patches(), b.embeddings).astype(np.float16) for b in looks.batches()
        ]
        directions = head.arrays["directions"].astype(np.float32)
        return Syllabus(
            [view[rows] for view in photos],
            labels,
            [view[trial.masked] for view in masked],
            plain.masks,
            Mentor(np.concatenate(vectors), directions, head.arrays["offsets"]),
        )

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
    course = Course(config, extractor, labeller, photos, labels, datasets, masked, masks)
    if extractor == LOOKS:
        return course

    def views(*studies: Study) -> list[Features]:
        plain = Features.joined([each.features[extractor] for each in studies])
        paths = [path for each in studies for path in each.paths]
        return [plain, *other_views(paths, extractor, progress)]

    taught = {*photos.paths}
    paths = [path for path in photo_paths(config.mentored_photos) if path not in taught]
    extra = study(paths, extractors, progress) if paths else None
    return replace(
        course, extra=extra, views=[views(photos, *filter(None, [extra])), views(masked)]
    )


def _labels_by(head: WordHead, features: Features) -> Labels:
    levels = maps_of(head, features, range(len(head.arrays["offsets"])))
    words = np.argsort(-levels.sum(axis=2, dtype=int), axis=1)[:, :KEPT]
    return Labels(words, np.take_along_axis(levels, words[:, :, None], axis=1))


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
