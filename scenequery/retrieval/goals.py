"""What a selection should achieve, shared by the paper's optimiser and the calibrated method."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from scenequery.errors import SceneQueryError, UnreachableMinimumError

Aim = Literal["joint", "precision", "recall"]

OTHER_FIGURE_MINIMUM = 0.5
_SLACK = 1e-9


@dataclass(frozen=True)
class Goal:
    """Maximise precision, recall or both, subject to optional minimums from 0 to 1."""

    aim: Aim = "joint"
    min_precision: float | None = None
    min_recall: float | None = None

    def __post_init__(self) -> None:
        if self.aim not in get_args(Aim):
            raise SceneQueryError(f"The goal must be joint, precision or recall, not {self.aim!r}.")
        for name, value in (("precision", self.min_precision), ("recall", self.min_recall)):
            if value is not None and not 0 <= value <= 1:
                raise SceneQueryError(f"The minimum {name} must be from 0 to 1, not {value:g}.")

    @property
    def minimums(self) -> tuple[float, float]:
        """The least precision and recall. Maximising one figure puts a floor under the other."""
        floor = OTHER_FIGURE_MINIMUM
        precision = floor * (self.aim == "recall")
        recall = floor * (self.aim == "precision")
        return (
            precision if self.min_precision is None else self.min_precision,
            recall if self.min_recall is None else self.min_recall,
        )

    def allowed(self, precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
        least_precision, least_recall = self.minimums
        return (precision >= least_precision - _SLACK) & (recall >= least_recall - _SLACK)

    def merit(self, precision: np.ndarray, recall: np.ndarray, joint: np.ndarray) -> np.ndarray:
        """The figure to maximise. The joint figure settles near-ties, such as two recalls of 1."""
        if self.aim == "joint":
            return joint
        return (precision if self.aim == "precision" else recall) + 1e-6 * joint

    def choose(self, merit: np.ndarray, precision: np.ndarray, recall: np.ndarray) -> int:
        """The flat index of the best option whose precision and recall meet the minimums."""
        allowed = self.allowed(precision, recall)
        if not allowed.any():
            raise UnreachableMinimumError(self._shortfall(precision, recall))
        return int(np.where(allowed, merit, -np.inf).argmax())

    def _shortfall(self, precision: np.ndarray, recall: np.ndarray) -> str:
        least_precision, least_recall = self.minimums
        figures = [
            ("precision", least_precision, precision, "recall", recall >= least_recall),
            ("recall", least_recall, recall, "precision", precision >= least_precision),
        ]
        wanted = " with ".join(f"{name} {least:g}" for name, least, *_ in figures if least)
        offers = [
            f"{name} {np.floor(100 * values[other_met].max()) / 100:.2f}"
            + (f" at that {other}" if least_precision and least_recall else "")
            for name, least, values, other, other_met in figures
            if least and other_met.any()
        ]
        best = (
            " or ".join(offers) or f"precision {precision.max():.2f} or recall {recall.max():.2f}"
        )
        return f"Cannot reach {wanted}. The best that can be met is {best}."
