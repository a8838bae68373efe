"""The errors that a user can put right. The fronts print them without a traceback."""

GEO_EXTRA = 'the extra `geo`. In scenequery\'s folder, run `pip install ".[geo]"`'


class SceneQueryError(Exception):
    """Bad input or a missing resource; the message names the cause and the remedy."""


class UnreachableMinimumError(SceneQueryError):
    """No selection reaches the precision or recall that was asked for."""


class UnknownConceptError(SceneQueryError):
    """A name that is no word of the model's, and has not been taught. `nearest` may be a typo's."""

    def __init__(self, message: str, name: str = "", nearest: str | None = None) -> None:
        super().__init__(message)
        self.name, self.nearest = name, nearest


class UnreadableImageError(SceneQueryError):
    """A file is not an image that can be decoded within the limits."""


class UnavailableImageError(UnreadableImageError):
    """An image could not be read for a reason other than its content, so it may be read later."""
