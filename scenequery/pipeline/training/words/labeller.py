"""From the teacher's similarities to each word's share of each patch.

The teacher names things well and places them badly. A tiny network, which never learns which word
it is looking at, weighs several kinds of evidence for each word; the surface words then compete for
each patch. Being blind to the word, it carries what masks teach over to words that have none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from scenequery.detectors.maps import as_levels
from scenequery.pipeline.model_file import checksum
from scenequery.pipeline.training.words.vocabulary import Layer, Vocabulary

Arrays = dict[str, np.ndarray]

SCALE = 100
"""About the teacher's own factor from a cosine to a logit."""
CANDIDATES = 80
KEPT = 64
SHARPNESSES = (12, 4)
HIDDEN = 32
BALANCE = 0.25
DECISIVENESS = 1.3
# How far, in logits, a word may trail the best word of any layer and still be believed.
HANDICAPS: dict[Layer, float] = {"part": 3.5, "scene": 3.5, "mood": 2.5, "medium": 1.5}
NEAR_TIE = 1.5


@dataclass(frozen=True)
class Sight:
    """One photo: the teacher's vector for all of it and for each patch, and DINOv2's patches."""

    whole: np.ndarray
    patches: np.ndarray
    looks: np.ndarray

    @cached_property
    def smoothers(self) -> Tensor:
        """Matrices that average over patches that look alike, (SHARPNESSES, patches, patches)."""
        looks = torch.from_numpy(self.looks - 0.5 * self.looks.mean(axis=0))
        looks = torch.nn.functional.normalize(looks, dim=1)
        return (torch.tensor(SHARPNESSES)[:, None, None] * (looks @ looks.T)).softmax(dim=2)


@dataclass(frozen=True)
class Labels:
    """The KEPT largest words of each photo, with (photos, KEPT, patches) levels. Others are 0."""

    words: np.ndarray
    levels: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(self.words[rows], self.levels[rows])

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def coverage(self, words: int) -> np.ndarray:
        """Shape (photos, words), from 0 to 1."""
        coverage = np.zeros((len(self.words), words), np.float32)
        np.put_along_axis(coverage, self.words, self.levels.mean(axis=2) / 255, axis=1)
        return coverage


class Labeller:
    """`text` has the teacher's vector for each word. `weights` are from `fit_labeller`."""

    def __init__(self, vocabulary: Vocabulary, text: np.ndarray, weights: Arrays) -> None:
        self.vocabulary, self.text = vocabulary, torch.from_numpy(SCALE * text)
        self.key = checksum(weights | {"text": text}, f"{vocabulary} {HANDICAPS} {DECISIVENESS}")
        self.weights = {name: torch.tensor(array) for name, array in weights.items()}
        self.within = torch.from_numpy(vocabulary.within).float()
        self.layers = {
            layer: torch.from_numpy(vocabulary.asked_in(layer)) for layer in ("surface", *HANDICAPS)
        }
        # Some words are near everything, and a large family would win by numbers alone.
        kin = (vocabulary.within * (vocabulary.within.sum(axis=0) * vocabulary.asked)).max(axis=1)
        self.usual = self.weights["usual"] @ self.text.T
        self.crowding = torch.from_numpy(np.log(kin.clip(min=1))).float()
        self.hosts = torch.zeros_like(self.within)
        for column, word in enumerate(vocabulary.words.values()):
            self.hosts[column] = (
                self.within[:, vocabulary.columns_of(word.on)].sum(1).clip(max=1) if word.on else 1
            )

    def evidence(self, sight: Sight) -> tuple[Tensor, Tensor]:
        """The likeliest surface words and parts, and (patches, words, kinds of evidence)."""
        whole = self.text @ torch.from_numpy(sight.whole)
        raw = torch.from_numpy(sight.patches) @ self.text.T
        near, surface = sight.smoothers[0] @ raw, self.layers["surface"]
        merit = near + 0.3 * whole - 0.5 * self.usual[1]
        merit = (merit - merit[:, surface].amax(dim=1, keepdim=True)).amax(dim=0)
        words = torch.cat(
            [_best(merit, surface, CANDIDATES), _best(merit, self.layers["part"], KEPT // 4)]
        )
        raw, near, whole = raw[:, words], near[:, words], whole[words]
        wide, top = sight.smoothers[1] @ raw, near[:, :CANDIDATES].amax(dim=1, keepdim=True)
        kinds = [
            *(values - top for values in (raw, near, wide)),
            *(values - near for values in (near.mean(dim=0), near.amax(dim=0))),
            whole - whole[:CANDIDATES].max(),
            *(usual[words] - usual[surface].mean() for usual in self.usual),
            self.crowding[words],
            top - top.mean(),
        ]
        return words, torch.stack(torch.broadcast_tensors(*kinds), dim=2) / 3

    @torch.no_grad()
    def label(self, sight: Sight) -> Labels:
        """One photo's labels, without the first axis."""
        words, evidence = self.evidence(sight)
        scores = _scores(self.weights, evidence, sight.smoothers)
        surface, parts = words[:CANDIDATES], words[CANDIDATES:]
        shares = (DECISIVENESS * scores[:, :CANDIDATES]).softmax(dim=1)
        hosted = shares @ self.hosts[:, surface].T
        levels = shares @ self.within[surface]

        best = scores[:, :CANDIDATES].logsumexp(dim=1, keepdim=True)
        beside = _believed(scores[:, CANDIDATES:], best - HANDICAPS["part"] * hosted[:, parts])
        whole = self.text @ torch.from_numpy(sight.whole) - 0.5 * self.usual[0]
        # A part stays on its host, unless it is the whole subject, as a shoe in a catalogue is.
        alone = (1 - hosted[:, parts].amax(dim=0)) * (whole[parts] > whole[surface].max())
        found = [(parts, beside * (hosted[:, parts] + alone).clip(max=1))]
        for layer in ("scene", "mood", "medium"):
            rivals = _best(whole, self.layers[layer], 6)
            chance = _believed(whole[rivals], whole[surface].max() - HANDICAPS[layer])
            found.append((rivals, chance * hosted[:, rivals]))
        for rivals, chance in found:
            wider = self.within[rivals].any(dim=0).nonzero()[:, 0]
            if len(rivals):
                levels[:, wider] = (chance[:, :, None] * self.within[rivals][:, wider]).amax(dim=1)
        kept = levels.square().sum(dim=0).topk(KEPT).indices
        return Labels(kept.numpy(), as_levels(levels[:, kept].T.clip(max=1).numpy()))


def usual_sight(sights: Sequence[Sight]) -> np.ndarray:
    """The mean vector of a whole photo, and of a patch."""
    return np.mean([[sight.whole, sight.patches.mean(axis=0)] for sight in sights], axis=0)


def fit_labeller(
    vocabulary: Vocabulary,
    text: np.ndarray,
    usual: np.ndarray,
    sights: Sequence[Sight],
    shares: np.ndarray,
    classes: np.ndarray,
    steps: int = 800,
) -> Arrays:
    """`shares` is each mask class's share of each patch, and `classes` the words that they are.

    A labelled pixel may be its class's word or any kind of it, so their chances are added.
    """
    labeller, random = (
        Labeller(vocabulary, text, {"usual": usual}),
        torch.Generator().manual_seed(0),
    )
    words, evidence = map(torch.stack, zip(*map(labeller.evidence, sights), strict=True))
    evidence, smoothers = evidence[:, :, :CANDIDATES], torch.stack([s.smoothers for s in sights])
    meant, truth = labeller.within[:, classes][words[:, :CANDIDATES]], torch.from_numpy(shares)
    # Otherwise walls, floors and people would be all that it learns about.
    truth = truth / (truth.sum(dim=(0, 1)) + 100) ** BALANCE * meant.amax(dim=1, keepdim=True)
    kinds = evidence.shape[-1]
    weights = {
        "direct": torch.eye(kinds)[1] * 3,
        "hidden": torch.randn(kinds, HIDDEN, generator=random) / kinds**0.5,
        "bias": torch.zeros(HIDDEN),
        "output": torch.zeros(HIDDEN),
        "agreement": torch.zeros(len(SHARPNESSES)),
    }
    optimiser = torch.optim.Adam([weight.requires_grad_() for weight in weights.values()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.03, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(sights), (8,), generator=random)
        chance = _scores(weights, evidence[rows], smoothers[rows]).softmax(dim=2) @ meant[rows]
        optimiser.zero_grad()
        (-(truth[rows] * (chance + 0.01).log()).sum()).backward()
        optimiser.step()
        schedule.step()
    return {"usual": usual} | {name: weight.detach().numpy() for name, weight in weights.items()}


def _scores(weights: dict[str, Tensor], evidence: Tensor, smoothers: Tensor) -> Tensor:
    """Logits of shape (..., patches, words). A word gains from winning the patches' look-alikes."""
    hidden = (evidence @ weights["hidden"] + weights["bias"]).relu()
    scores = evidence @ weights["direct"] + hidden @ weights["output"]
    chance = (scores - scores[..., :CANDIDATES].logsumexp(dim=-1, keepdim=True)).clip(max=0).exp()
    agreed = (smoothers @ chance.unsqueeze(-3) + 0.01).log()
    return scores + (weights["agreement"][:, None, None] * agreed).sum(dim=-3)


def _believed(scores: Tensor, floor: Tensor) -> Tensor:
    """Words that overlap, as coat and jacket do, are all believed if they are near the best."""
    bar = torch.maximum(scores.amax(dim=-1, keepdim=True) - NEAR_TIE, floor)
    return (2 * (scores - bar)).sigmoid()


def _best(merit: Tensor, among: Tensor, count: int) -> Tensor:
    return among[merit[among].topk(min(count, len(among))).indices]
