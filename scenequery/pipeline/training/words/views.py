"""Mirrored and closer views of a photo. Where features are cheap, they multiply what it teaches."""

from typing import NamedTuple

import numpy as np

GRID = 10


class View(NamedTuple):
    """A square of `size` patches of the photo's grid."""

    top: int = 0
    left: int = 0
    size: int = GRID
    mirrored: bool = False

    def of(self, pixels: np.ndarray) -> np.ndarray:
        patch = len(pixels) // GRID
        down, across = (slice(at * patch, (at + self.size) * patch) for at in self[:2])
        return pixels[down, across][:, :: -1 if self.mirrored else 1]

    def to_photo(self) -> np.ndarray:
        """Averages the view's patches into the photo's. One that is out of view has a row of 0."""
        edges = np.arange(GRID + 1)

        def along(start: int) -> np.ndarray:
            own = start + edges * self.size / GRID
            return np.diff(own.clip(edges[:-1, None], edges[1:, None]))

        across = along(self.left)[:, :: -1 if self.mirrored else 1]
        return np.kron(along(self.top), across).astype(np.float32)


VIEWS = (
    View(),
    View(mirrored=True),
    View(0, 0, 8, True),
    View(2, 2, 8),
    View(2, 1, 7, True),
    View(0, 2, 7),
)
