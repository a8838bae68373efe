"""The default strategy's tunables. `tools/tune_feedback.py` measures each against others."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Scores are those of a regression on labels of 1 and -1, and noises are variances."""

    gist_share: float = 0.3
    """How much of two images' likeness is judged by their gists, if there are any."""
    prior_score: float = -1.0
    positive_noise: float = 0.15
    negative_noise: float = 0.6
    """A negative says less about its neighbours than a positive does."""

    asked_score: float = 0.15
    asked_width: float = 0.35
    variety: float = 4.0
    """How strongly a question is avoided when an earlier one would settle it."""

    # Once Nos outnumber Yeses, the matches left are few and lie among rejected images. So Nos
    # count for less, likeness to the Yeses for more, and questions go to what could still match.
    scarce_from: float = 2.0
    scarce_over: float = 8.0
    """Scarcity rises from 0 to 1 over this many further Nos, and scales the next five."""
    scarce_noise: float = 1.6
    scarce_pull: float = 0.5
    scarce_asked_score: float = 0.1
    scarce_variety: float = -1.0
    scarce_hope: float = 0.6
    """How much of its standard deviation is added to an image's score, in choosing questions."""

    doubt_noise: float = 0.6
    doubt_slope: float = 6.0
    """The log-odds that an image is relevant, for each unit of the score that the others give."""
    least_doubt: float = 0.25
    doubt_discount: float = 1.5
    """The noise added to a label that is surely wrong. It still counts, in case it is not."""
