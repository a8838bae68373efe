"""Coverage queries: `sky 20-40%, no building`."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenequery.errors import SceneQueryError

LONGEST_QUERY = 2000
MOST_TERMS = 20
# Coverage is stored to six places; an open end moves by less than one pixel's worth.
_OPEN = 1e-4


class Interval(NamedTuple):
    """A range of coverage in percent, ends included."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{round(self.low, 2):g}-{round(self.high, 2):g}%"

    def holds(self, coverage: np.ndarray) -> np.ndarray:
        """Which coverages, given from 0 to 1, lie inside."""
        return (coverage >= (self.low - _OPEN / 2) / 100) & (
            coverage <= (self.high + _OPEN / 2) / 100
        )


@dataclass(frozen=True)
class Term:
    """One condition, on the summed coverage of one or more concepts."""

    concepts: tuple[str, ...]
    interval: Interval

    @property
    def name(self) -> str:
        return " + ".join(self.concepts)

    def __str__(self) -> str:
        return f"{self.name} {self.interval}"


AMOUNTS = {
    **dict.fromkeys(("no", "without"), Interval(0, 1 - _OPEN)),
    **dict.fromkeys(("a little", "little", "a bit"), Interval(1, 20)),
    **dict.fromkeys(("some", "any", "with"), Interval(1, 100)),
    **dict.fromkeys(("half", "about half"), Interval(40, 60)),
    **dict.fromkeys(("a lot", "lots"), Interval(30, 100)),
    **dict.fromkeys(("mostly", "most"), Interval(50 + _OPEN, 100)),
}
_BOUNDS = {
    **dict.fromkeys((">=", "≥", "at least"), ">="),
    **dict.fromkeys(("<=", "≤", "at most", "up to"), "<="),
    **dict.fromkeys((">", "over", "above", "more than"), ">"),
    **dict.fromkeys(("<", "under", "below", "less than"), "<"),
}


def _either(words: Sequence[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_NUMBER = r"[0-9]+(?:[.,][0-9]+)?|\.[0-9]+"
_PERCENT = r"(?: ?%| percent)?"
_DASH = r"-|\N{EN DASH}|\N{EM DASH}|\N{MINUS SIGN}|\.\.|to"
_AMOUNT = re.compile(
    rf"(?:between )?(?P<low>{_NUMBER}){_PERCENT} ?(?:{_DASH}|and) ?(?P<high>{_NUMBER}){_PERCENT}"
    rf"|(?P<bound>{_either(list(_BOUNDS))}) ?(?P<limit>{_NUMBER}){_PERCENT}"
    rf"|(?P<word>{_either(list(AMOUNTS))})\b"
)
_JOINER = re.compile(r"(?: ?(?:[,;&]|and\b) ?)+| ?$")
_EXAMPLES = 'Write, for example, "sky 20-40%", "water >10%, no building" or "mostly tree + grass".'


def concept_name(text: str) -> str:
    """A name in the one spelling under which it is stored and matched."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def parse_query(text: str, concepts: Sequence[str]) -> list[Term]:
    """Read a query. Known names are matched whole, so they may hold any characters."""
    if len(text) > LONGEST_QUERY:
        raise SceneQueryError(f"The query is longer than {LONGEST_QUERY} characters.")
    rest = concept_name(text)
    if not rest:
        raise SceneQueryError(f"The query is empty. {_EXAMPLES}")
    intervals: dict[tuple[str, ...], Interval] = {}
    while rest:
        term, rest = _read_term(rest, concepts)
        same = next((key for key in intervals if {*key} == {*term.concepts}), term.concepts)
        low, high = intervals.get(same, term.interval)
        intervals[same] = Interval(max(low, term.interval.low), min(high, term.interval.high))
        if intervals[same].low > intervals[same].high:
            raise SceneQueryError(f"No image can meet the query's conditions on {term.name}.")
    if len(intervals) > MOST_TERMS:
        raise SceneQueryError(f"A query may have at most {MOST_TERMS} conditions.")
    return [Term(*entry) for entry in intervals.items()]


def parse_interval(text: str) -> Interval:
    if len(text) < LONGEST_QUERY and (match := _AMOUNT.fullmatch(concept_name(text))):
        return _interval(match)
    raise SceneQueryError(f"{text!r} is not a range of coverage such as 10-30.")


def unknown_concept(name: str, concepts: Sequence[str]) -> SceneQueryError:
    nearest = difflib.get_close_matches(name, concepts, n=1, cutoff=0)
    hint = f" The nearest is {nearest[0]!r}." if nearest else ""
    return SceneQueryError(f"Unknown concept {name!r}.{hint} Concepts: {', '.join(concepts)}.")


def _read_term(text: str, concepts: Sequence[str]) -> tuple[Term, str]:
    """The first term, whose amount comes before or after its concepts, and the text after it."""
    names, rest = _read_sum(text, concepts)
    amount = _AMOUNT.match(rest := rest.lstrip(" :="))
    if names and amount and (joiner := _JOINER.match(rest, amount.end())):
        return Term(names, _interval(amount)), rest[joiner.end() :]
    if names and (joiner := _JOINER.match(rest)):
        return Term(names, AMOUNTS["some"]), rest[joiner.end() :]
    if amount := _AMOUNT.match(text):
        names, rest = _read_sum(text[amount.end() :].removeprefix(" of ").lstrip(), concepts)
        if names and (joiner := _JOINER.match(rest)):
            return Term(names, _interval(amount)), rest[joiner.end() :]
    raise _explain(text, concepts)


def _read_sum(text: str, concepts: Sequence[str]) -> tuple[tuple[str, ...], str]:
    name = re.compile(rf"({_either(concepts)})(?![^\W\d])( ?\+ ?)?")
    names = []
    while match := name.match(text):
        names.append(match[1])
        text = text[match.end() :]
        if not match[2]:
            return tuple(dict.fromkeys(names)), text
    return (), text


def _interval(amount: re.Match[str]) -> Interval:
    if amount["word"]:
        return AMOUNTS[amount["word"]]
    numbers = [float(n.replace(",", ".")) for n in amount.group("low", "high", "limit") if n]
    if amount["bound"]:
        [limit], bound = numbers, _BOUNDS[amount["bound"]]
        margin = 0 if "=" in bound else _OPEN
        numbers = [limit + margin, 100] if ">" in bound else [0, limit - margin]
    if not 0 <= numbers[0] <= numbers[1] <= 100:
        raise SceneQueryError(f"{amount[0]!r} is not a range from low to high within 0-100%.")
    return Interval(*numbers)


def _explain(text: str, concepts: Sequence[str]) -> SceneQueryError:
    clause = re.split(r"[,;&]| and ", text)[0]
    for part in _AMOUNT.sub(lambda m: m[0] if m["word"] else "", clause).split("+"):
        name = re.sub(
            rf"^({_either(list(AMOUNTS))})\b( of)?| ({_either(list(AMOUNTS))})$", "", part.strip()
        )
        name = re.sub(r"[ :=<>%.,\d-]+$", "", name).strip()
        if name and not any(re.search(rf"\b{re.escape(known)}\b", name) for known in concepts):
            return unknown_concept(name, concepts)
    return SceneQueryError(f"Cannot read {clause.strip() or text!r}. {_EXAMPLES}")
