"""Fitting a word head to the teacher's labels, to people's masks, and to a better head."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from scenequery.detectors.maps import LEVELS
from scenequery.detectors.network import neighbourhood_means, positions
from scenequery.detectors.word_head import averaging, patch_vectors, segment
from scenequery.features.packing import EMBEDDING_SCALE, Features
from scenequery.pipeline.training.words.labeller import KEPT, Labels
from scenequery.pipeline.training.words.masks import Masks
from scenequery.pipeline.training.words.views import VIEWS
from scenequery.retrieval.estimates import even_sample

Arrays = dict[str, np.ndarray]
Report = Callable[[float], None]

HIDDEN, NARROW, WHOLE, WIDTH = 256, 64, 512, 112
TEXT_COMPONENTS = 256
SUSPECTS = 32
"""Each photo trains its own words, and this many that the student wrongly sees in it."""
FIRST_OFFSET = -7.0
SHARPNESS, BOLDNESS, BOLDNESS_BY_RARITY = 1.4, 0.25, 0.35
RARE, COMMON = 0.001, 0.05


@dataclass(frozen=True)
class StudentSettings:
    steps: int
    photos: int = 24
    masked: int = 6
    learning_rate: float = 0.004
    weight_decay: float = 0.1
    feature_dropout: float = 0.1
    hidden_dropout: float = 0.1
    mask_weight: float = 2
    trust_in_masked_words: float = 0.3
    """The weight of the teacher's labels for a word that masks teach too."""
    trust_in_mentor: float = 0.7
    rarity: float = 0.25
    segmented: float = 0.15
    """For this last share of the steps, patches are averaged over segments, as they are in use."""


@dataclass(frozen=True)
class Mentor:
    """A better head, with its vectors for the patches of each unlabelled photo."""

    vectors: np.ndarray
    directions: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Syllabus:
    """Photos that the teacher labelled and images that people did, each in the first few VIEWS."""

    photos: list[Features]
    labels: Labels
    masked: list[Features]
    masks: Masks
    mentor: Mentor | None = None


class Student:
    """A word's direction is a linear map of its text vector, plus a small part of its own."""

    def __init__(self, sample: Features, text: np.ndarray, seed: int) -> None:
        self.random = random = torch.Generator().manual_seed(seed)
        patches = sample.patches()
        deviation = patches.std(axis=(0, 1))
        self.mean, self.scale = (
            patches.mean(axis=(0, 1)),
            1 / (deviation + np.median(deviation)) * 2,
        )
        self.text, channels = torch.from_numpy(_whitened(text)), patches.shape[2]
        self.positions = torch.from_numpy(positions(patches.shape[1]))
        self.neighbours = torch.from_numpy(neighbourhood_means(patches.shape[1]))
        shapes = {
            "input": (channels, HIDDEN),
            "position": (3, HIDDEN),
            "look": (sample.embeddings.shape[1], WHOLE),
            "mean": (HIDDEN, WHOLE),
            "narrow": (HIDDEN, NARROW),
            "own": (HIDDEN, HIDDEN),
            "near": (NARROW, HIDDEN),
            "whole": (WHOLE, HIDDEN),
            "output": (HIDDEN, WIDTH),
            "shortcut": (WHOLE, WIDTH),
            "reading": (self.text.shape[1], WIDTH),
        }
        self.decaying = {
            name: torch.randn(shape, generator=random) / (3 * max(shape[0], 64)) ** 0.5
            for name, shape in shapes.items()
        } | {"quirks": torch.zeros(len(text), WIDTH)}
        sizes = {"input_bias": HIDDEN, "whole_bias": WHOLE, "offsets": len(text)}
        self.lasting = {name: torch.zeros(size) for name, size in sizes.items()}

    def network(self) -> dict[str, Tensor]:
        weights = self.decaying | self.lasting | {"neighbours": self.neighbours}
        weights["place"] = self.positions @ weights.pop("position") + weights.pop("input_bias")
        weights["look"] = weights["look"] * (len(weights["look"]) ** 0.5 / EMBEDDING_SCALE)
        return {n: w for n, w in weights.items() if n not in ("reading", "quirks", "offsets")}

    def words(self) -> tuple[Tensor, Tensor]:
        directions = self.text @ self.decaying["reading"] + self.decaying["quirks"]
        return directions / WIDTH**0.5 * 3, 3 * self.lasting["offsets"] + FIRST_OFFSET

    def vectors(self, features: Features, settings: StudentSettings) -> Tensor:
        def dropping(rate: float) -> Callable[[Tensor], Tensor]:
            # One mask for all of an image's patches; otherwise neighbours would fill in the gaps.
            return lambda x: (
                x
                * ((torch.rand(len(x), 1, x.shape[2], generator=self.random) >= rate) / (1 - rate))
            )

        drop = dropping(settings.feature_dropout)
        patches = drop(torch.from_numpy((features.patches() - self.mean) * self.scale))
        looks = drop(torch.from_numpy(features.embeddings).float()[:, None])[:, 0]
        return patch_vectors(self.network(), patches, looks, dropping(settings.hidden_dropout))

    @torch.no_grad()
    def arrays(self) -> Arrays:
        """What a WordHead needs, for features as they are stored."""
        arrays = {name: weight.detach().numpy() for name, weight in self.network().items()}
        arrays["input"] = arrays["input"] * self.scale[:, None]
        arrays["place"] = arrays["place"] - self.mean @ arrays["input"]
        directions, offsets = (array.numpy() for array in self.words())
        halved = {n: a.astype(np.float16) for n, a in (arrays | {"directions": directions}).items()}
        return halved | {"offsets": offsets, "place": arrays["place"]}


def fit_student(
    syllabus: Syllabus,
    text: np.ndarray,
    settings: StudentSettings,
    seed: int,
    report: Report,
) -> Arrays:
    """Minimise cross-entropy against each patch's shares, with AdamW."""
    photos, masks, random = syllabus.photos[0], syllabus.masks, np.random.default_rng(seed)
    student = Student(photos[even_sample(len(photos), 256)], text, seed)
    groups = [
        {"params": [w.requires_grad_() for w in weights.values()], "weight_decay": decay}
        for weights, decay in ((student.decaying, settings.weight_decay), (student.lasting, 0))
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, settings.learning_rate, settings.steps, pct_start=0.08, cycle_momentum=False
    )
    amounts = syllabus.labels.coverage(len(text)).sum(axis=0)
    emphasis = torch.from_numpy((30 / (amounts + 2)) ** settings.rarity).float()
    trust = np.where(masks.labelled.any(axis=0), settings.trust_in_masked_words, 1)
    trust = emphasis * torch.from_numpy(trust if syllabus.mentor is None else trust**0).float()
    batches = zip(
        _batches(len(photos), settings.photos, settings.steps, random),
        _batches(len(masks), settings.masked, settings.steps, random),
        strict=True,
    )
    for step, (rows, masked_rows) in enumerate(batches):
        view = step % len(syllabus.photos)
        features = Features.joined(
            [syllabus.photos[view][rows], syllabus.masked[view][masked_rows]]
        )
        vectors, words = student.vectors(features, settings), student.words()
        if step >= (1 - settings.segmented) * settings.steps:
            shares = torch.from_numpy(averaging(segment(vectors.detach().numpy())))
            vectors = shares.sign().mT @ (shares @ vectors)
        to_photo = torch.from_numpy(VIEWS[view].to_photo())
        vectors, in_view = to_photo @ vectors if view else vectors, to_photo.sum(dim=1)
        suspicion = _suspicion(vectors, *words, random)
        taught = _taught(syllabus, rows, suspicion[: len(rows)], settings)
        columns, present, known = _masked(masks, masked_rows, suspicion[len(rows) :])
        loss = _loss(vectors[: len(rows)], words, *taught, trust[taught[0]][:, :, None] * in_view)
        weights = settings.mask_weight * known * in_view * emphasis[columns][:, :, None]
        loss += _loss(vectors[len(rows) :], words, columns, present / known.clip(min=1e-6), weights)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_((student.decaying | student.lasting).values(), 1)
        optimiser.step()
        schedule.step()
        report((step + 1) / settings.steps)
    return student.arrays()


def emboldened(arrays: Arrays, amounts: np.ndarray) -> Arrays:
    """A student spreads its belief over look-alike words, and so draws each too faint: the more,
    the rarer the word. `amounts` is each word's mean coverage."""
    lift = BOLDNESS + BOLDNESS_BY_RARITY * np.log(COMMON / amounts.clip(RARE, COMMON))
    offsets = (SHARPNESS * (arrays["offsets"] + lift)).astype(np.float32)
    return arrays | {"directions": SHARPNESS * arrays["directions"], "offsets": offsets}


def _taught(
    syllabus: Syllabus, rows: np.ndarray, suspicion: Tensor, settings: StudentSettings
) -> tuple[Tensor, Tensor]:
    """Some words for each photo, and their shares, of shape (photos, words, patches)."""
    labels = syllabus.labels[rows]
    columns = _with_suspects(torch.from_numpy(labels.words), suspicion)
    shares = torch.nn.functional.pad(torch.from_numpy(labels.levels) / LEVELS, (0, 0, 0, SUSPECTS))
    if mentor := syllabus.mentor:
        logits = mentor.directions[columns] @ mentor.vectors[rows].astype(np.float32).swapaxes(1, 2)
        advice = torch.from_numpy(logits + mentor.offsets[columns][:, :, None]).sigmoid()
        masked = torch.from_numpy(syllabus.masks.labelled.any(axis=0))[columns][:, :, None]
        shares = shares.lerp(advice, torch.where(masked, 0.9, settings.trust_in_mentor))
    return columns, shares


def _masked(masks: Masks, rows: np.ndarray, suspicion: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Some words for each image, and their present and known shares."""
    totals = masks.shares[rows].mean(axis=1)
    shown = [total @ masks.shows[d] for total, d in zip(totals, masks.dataset[rows], strict=True)]
    surface = torch.from_numpy(masks.settles.any(axis=(0, 1)))
    urgency = torch.where(surface, suspicion, -torch.inf) + 1000 * torch.from_numpy(np.sign(shown))
    columns = urgency.topk(min(KEPT, urgency.shape[1])).indices
    pairs = [masks.patches(row, words) for row, words in zip(rows, columns.numpy(), strict=True)]
    present, known = torch.from_numpy(np.array(pairs)).permute(1, 0, 3, 2)
    return columns, present, known


@torch.no_grad()
def _suspicion(
    vectors: Tensor, directions: Tensor, offsets: Tensor, random: np.random.Generator
) -> Tensor:
    """Each word's highest logit over a few of each image's patches."""
    side = isqrt(vectors.shape[1])
    patches = torch.from_numpy(np.arange(side) * side + random.permutation(side))
    return (vectors[:, patches] @ directions.T).amax(dim=1) + offsets


def _with_suspects(own: Tensor, suspicion: Tensor) -> Tensor:
    return torch.cat([own, suspicion.scatter(1, own, -torch.inf).topk(SUSPECTS).indices], dim=1)


def _loss(
    vectors: Tensor, words: tuple[Tensor, Tensor], columns: Tensor, shares: Tensor, weights: Tensor
) -> Tensor:
    directions, offsets = words
    logits = torch.baddbmm(offsets[columns][:, :, None], embedding(columns, directions), vectors.mT)
    return binary_cross_entropy_with_logits(logits, shares, weights, reduction="sum") / 3000


def _batches(count: int, size: int, steps: int, random: np.random.Generator) -> np.ndarray:
    passes = [random.permutation(count) for _ in range(-(-steps * size // count))]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)


def _whitened(text: np.ndarray) -> np.ndarray:
    """Halfway to white, so that fine differences between words count but noise is not amplified."""
    axes, sizes, _ = np.linalg.svd(text - text.mean(axis=0), full_matrices=False)
    whitened = (axes * np.sqrt(sizes))[:, :TEXT_COMPONENTS]
    return (whitened / whitened.std()).astype(np.float32)
