"""The part of their errors that a query's images share, and what a user's answers say about it.

An image matches if a score is positive: its own luck, which is standard normal, plus a centre, plus
drift. Drift lifts every chance, tilts between too much and too little, or makes the detector too
sure. Each of the three has a part for the whole collection and a part for each group. The centre
is set so that, before any answer, an image's chance is the one that its belief gave.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scenequery.retrieval.calibrated.error_model import SharedErrors
from scenequery.retrieval.groups import MOST_GROUPS
from scenequery.retrieval.normal import density, normal_score, normal_share

WAYS = 3
CAUSES = WAYS * (1 + MOST_GROUPS)
SLIP = 0.035
"""How often a person gives the wrong answer about a clear case."""
NEWTON_STEPS = 20


class Risk(NamedTuple):
    """What makes drift likely. `support` counts the labelled images that bear on a query."""

    support: float
    lean: float
    strangeness: np.ndarray
    cohesion: np.ndarray


@dataclass(frozen=True)
class Cases:
    """Images, or kinds of image: the normal score of each chance, its `shortfall` and group."""

    score: np.ndarray
    shortfall: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, chance: np.ndarray, shortfall: np.ndarray, group: np.ndarray) -> "Cases":
        return cls(normal_score(chance).clip(-5, 5), shortfall, group)

    @property
    def exposure(self) -> np.ndarray:
        """To each of the WAYS, shape (cases, WAYS)."""
        return np.column_stack(
            [np.ones(len(self.score)), self.shortfall, self.score.clip(-3, 3) / 2]
        )


@dataclass(frozen=True)
class Drift:
    """CAUSES are normal, with a `mean` and the square `root` of a covariance.

    `reach` turns them into each group's drift, and has shape (groups, WAYS, CAUSES).
    """

    reach: np.ndarray
    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def expected(cls, errors: SharedErrors, risk: Risk) -> "Drift":
        whole = errors.whole + errors.whole_by_sampling / (risk.support + 3)
        whole += (
            errors.whole_by_lean * risk.lean**2 + errors.whole_by_strangeness * risk.strangeness**2
        )
        group = errors.group + errors.group_by_cohesion * risk.cohesion**4
        group += errors.group_by_strangeness * risk.strangeness**2
        parts = np.sqrt(np.column_stack([whole, np.diag(group)]))
        ways = np.diag(np.sqrt([1, errors.tilt, errors.gain]))
        reach = np.kron(parts, ways).reshape(MOST_GROUPS, WAYS, CAUSES)
        return cls(reach, np.zeros(CAUSES), np.eye(CAUSES))

    def scores(self, cases: Cases, draws: np.ndarray) -> np.ndarray:
        """Without the images' own luck, for standard normal `draws` of shape (CAUSES, worlds)."""
        centres, loadings = self._linear(cases)
        causes = (self.mean[:, None] + self.root @ draws).astype(np.float32)
        return centres[:, None].astype(np.float32) + loadings.astype(np.float32) @ causes

    def chances(self, cases: Cases) -> np.ndarray:
        exposure, spread = cases.exposure, self.reach @ self.root
        moved = (exposure * (self.reach @ self.mean)[cases.group]).sum(axis=1)
        centres = cases.score * np.sqrt(1 + _variance(exposure, self.reach, cases.group))
        return normal_share(
            (centres + moved) / np.sqrt(1 + _variance(exposure, spread, cases.group))
        )

    def given(self, cases: Cases, said: np.ndarray, slips: np.ndarray) -> "Drift":
        """Laplace's approximation to the posterior, found by Fisher scoring."""
        (centres, loadings), mean = self._linear(cases), np.zeros(CAUSES)
        for _ in range(NEWTON_STEPS):
            scores = centres + loadings @ mean
            yes = slips + (1 - 2 * slips) * normal_share(scores)
            slope = (1 - 2 * slips) * density(scores)
            weight = slope / (yes * (1 - yes))
            information = np.eye(CAUSES) + loadings.T * (slope * weight) @ loadings
            # Half steps, since slips make the likelihood flat far from its peak.
            mean += np.linalg.solve(information, loadings.T @ (weight * (said - yes)) - mean) / 2
        return replace(self, mean=mean, root=np.linalg.cholesky(np.linalg.inv(information)))

    def _linear(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        loadings = np.einsum("nw,nwc->nc", cases.exposure, self.reach[cases.group])
        return cases.score * np.sqrt(1 + np.square(loadings).sum(axis=1)), loadings


def heeding(chance: np.ndarray, said: np.ndarray, slips: np.ndarray) -> np.ndarray:
    """The chance that an image matches, given the answer about it."""
    chance = chance.clip(0.01, 0.99)  # A person's word outweighs the detector's certainty.
    if_match, if_not = np.where(said, 1 - slips, slips), np.where(said, slips, 1 - slips)
    return chance * if_match / (chance * if_match + (1 - chance) * if_not)


def _variance(exposure: np.ndarray, spread: np.ndarray, group: np.ndarray) -> np.ndarray:
    covariance = (spread @ spread.swapaxes(1, 2))[group]
    return np.einsum("nw,nwv,nv->n", exposure, covariance, exposure)
