"""How errors grow away from the calibration images. `tools/forecasts` fits every number."""

import json
from dataclasses import dataclass
from pathlib import Path

PATH = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class ImageErrors:
    """One image's error is like those on record, or a phantom, or a miss.

    Its strangeness is a weighted sum of the signs in `shift.py`.
    """

    by_own_novelty: float
    by_novelty: float
    by_hesitancy: float
    by_weakness: float
    """For a word without masks: by the log of how much less than usual its agreement is."""
    widening_by_strangeness: float
    """The log of the factor on recorded errors, for each unit of strangeness."""
    phantom: float
    """Sets the odds, which grow with strangeness, that much of what was detected is not there."""
    phantom_by_doubt: float
    phantom_absent: float
    """The share of phantoms in which none of it is there."""
    miss: float
    """Likewise, that much was overlooked."""
    miss_by_strangeness: float
    miss_size: float
    """Its mean, as an angle."""
    rarity: float
    """The power of a concept's detection rate with which it is present unnoticed."""
    peer_images: float
    """As how many images the other concepts' errors count."""


@dataclass(frozen=True)
class SharedErrors:
    """Variances of what images have in common, against a variance of 1 for each one's own luck."""

    whole: float
    whole_by_sampling: float
    whole_by_strangeness: float
    whole_by_lean: float
    """Another source brings other labelling habits, however plain its images are."""
    group: float
    group_by_strangeness: float
    group_by_cohesion: float
    tilt: float
    """The variance of a bias in coverage, relative to that of a change in every image's chance."""
    gain: float
    """Likewise, of being too sure or not sure enough."""


@dataclass(frozen=True)
class ErrorModel:
    image: ImageErrors
    shared: SharedErrors
    mean_drift: float
    """The variance of the drift in a mean coverage, relative to that in a query's chances."""
    scene_share: float
    """The correlation between the errors of two tiles of one scene."""


def _fitted() -> ErrorModel:
    numbers = json.loads(PATH.read_bytes())
    image, shared = ImageErrors(**numbers.pop("image")), SharedErrors(**numbers.pop("shared"))
    return ErrorModel(image, shared, **numbers)


FITTED = _fitted()
