"""The names that a query may use: concepts, their synonyms and their plurals."""

import difflib
import re
import unicodedata
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from scenequery.errors import SceneQueryError, UnknownConceptError

LONGEST_NAME = 500
MOST_LISTED = 40
CLOSE = 0.8
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))
# A name ends neither inside a word nor inside a number: `tree 2` does not begin `tree 20-40%`.
_NAME_END = re.compile(r"(?![^\W\d])(?!(?<=\d)[.,]?\d)")


def concept_name(text: str) -> str:
    """A name in the one spelling under which it is stored and matched."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


class Lexicon:
    """Looking a name up costs the same whatever the number of names."""

    def __init__(self, names: Iterable[str], synonyms: Mapping[str, str] | None = None) -> None:
        self._meanings = ChainMap({name: name for name in names}, dict(synonyms or {}))

    def with_names(self, names: Iterable[str]) -> "Lexicon":
        """A lexicon in which these names come before any synonym or plural."""
        wider = Lexicon(names)
        wider._meanings.maps += self._meanings.maps
        return wider

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self._meanings.values()))

    def meaning(self, spelling: str) -> str | None:
        singulars = (
            spelling.removesuffix(end) + stem for end, stem in _PLURALS if spelling.endswith(end)
        )
        return next(filter(None, map(self._meanings.get, [spelling, *singulars])), None)

    def lookup(self, text: str) -> str:
        if (name := self.meaning(concept_name(text))) is None:
            raise self.unknown(concept_name(text))
        return name

    def beginnings(self, text: str) -> Iterator[tuple[str, str]]:
        """Each concept whose name begins the text, with what follows it; the longest first."""
        for end in reversed(list(_NAME_END.finditer(text[: LONGEST_NAME + 2]))):
            if name := self.meaning(text[: end.start()]):
                yield name, text[end.start() :]

    def nearest(self, text: str, count: int, least: float = CLOSE) -> list[str]:
        """The concepts that have a spelling like this one, the closest first."""
        spellings = difflib.get_close_matches(text, self._meanings, 3 * count, least)
        return list(dict.fromkeys(self._meanings[spelling] for spelling in spellings))[:count]

    def unknown(self, name: str) -> SceneQueryError:
        advice = _suggestion(close := self.nearest(name, 1)) or (
            " To add it, paint it in `scenequery serve`, or train it by name with "
            f'`scenequery train FOLDER --words "{name}" -o MODEL`.'
        )
        message = f"Unknown concept {name!r}.{advice} {self.listing()}"
        return UnknownConceptError(message, name, *close)

    def listing(self) -> str:
        if len(self.names) > MOST_LISTED:
            return "`scenequery words` lists the model's words."
        return f"Concepts: {', '.join(self.names)}."


def unknown_concept(name: str, concepts: Sequence[str]) -> SceneQueryError:
    """For a name that had to be one of these, such as a dataset's classes."""
    advice = _suggestion(Lexicon(concepts).nearest(name, 1))
    return SceneQueryError(f"Unknown concept {name!r}.{advice} Concepts: {', '.join(concepts)}.")


def _suggestion(close: list[str]) -> str:
    return f" The nearest is {close[0]!r}." if close else ""
