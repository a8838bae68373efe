"""Coverage queries: `sky 20-40%, no building`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.retrieval.lexicon import Lexicon, concept_name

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
    **dict.fromkeys(("some", "any", "with", "a", "an"), Interval(1, 100)),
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
_JOINER = re.compile(r"(?: ?(?:[,;&]|and\b) ?)+| with\b ?| (?=without\b)| ?$")
_PLUS = re.compile(r" ?\+ ?")
_EXAMPLES = 'Write, for example, "sky 20-40%", "water >10%, no building" or "mostly tree + grass".'


class _Clause(NamedTuple):
    """A term as it was written: the amount before it, if any, and the joiner after it."""

    term: Term
    before: str
    bare: bool
    joiner: str


def parse_query(text: str, lexicon: Lexicon) -> list[Term]:
    """Read a query. Known names are matched whole, so they may hold any characters."""
    if len(text) > LONGEST_QUERY:
        raise SceneQueryError(f"The query is longer than {LONGEST_QUERY} characters.")
    rest, clauses = concept_name(text), []
    if not rest:
        raise SceneQueryError(f"The query is empty. {_EXAMPLES}")
    while rest:
        clause, rest = _read_clause(rest, lexicon)
        clauses.append(clause)
    for first, second in pairwise(clauses):
        _check_reach(first, second)
    intervals: dict[tuple[str, ...], Interval] = {}
    for term, *_ in clauses:
        same = next((key for key in intervals if {*key} == {*term.concepts}), term.concepts)
        low, high = intervals.get(same, term.interval)
        intervals[same] = Interval(max(low, term.interval.low), min(high, term.interval.high))
        if intervals[same].low > intervals[same].high:
            raise SceneQueryError(f"No image can meet the query's conditions on {term.name}.")
    if len(intervals) > MOST_TERMS:
        raise SceneQueryError(f"A query may have at most {MOST_TERMS} conditions.")
    return [Term(*entry) for entry in intervals.items()]


def parse_sums(text: str, lexicon: Lexicon) -> list[tuple[str, ...]]:
    """Read a list of concepts and sums, as in `dog, tree + grass`."""
    rest, sums = concept_name(text).strip(" ,"), list[tuple[str, ...]]()
    while rest or not sums:
        readings = (r for r in _read_sum(rest, lexicon) if r[1].lstrip()[:1] in ("", ","))
        if (reading := next(readings, None)) is None:
            names = (name.strip() for name in rest.partition(",")[0].split("+"))
            if unknown := next((n for n in names if n and not lexicon.meaning(n)), None):
                raise lexicon.unknown(unknown)
            raise SceneQueryError(
                f'{text!r} is not a list of concepts such as "dog, tree + grass".'
            )
        sums.append(reading[0])
        rest = reading[1].lstrip(" ,")
    return list(dict.fromkeys(sums))


def parse_interval(text: str) -> Interval:
    if len(text) < LONGEST_QUERY and (match := _AMOUNT.fullmatch(concept_name(text))):
        return _interval(match)
    raise SceneQueryError(f"{text!r} is not a range of coverage such as 10-30.")


def _read_clause(text: str, lexicon: Lexicon) -> tuple[_Clause, str]:
    """The first term, whose amount comes before or after its concepts, and the text after it."""
    for names, rest in _read_sum(text, lexicon):
        amount = _AMOUNT.match(after := rest.lstrip(" :="))
        if amount and (joiner := _JOINER.match(after, amount.end())):
            term = Term(names, _interval(amount))
            return _Clause(term, "", False, joiner[0]), after[joiner.end() :]
        if joiner := _JOINER.match(rest):
            return _Clause(Term(names, AMOUNTS["some"]), "", True, joiner[0]), rest[joiner.end() :]
    if amount := _AMOUNT.match(text):
        for names, rest in _read_sum(text[amount.end() :].removeprefix(" of ").lstrip(), lexicon):
            if joiner := _JOINER.match(rest):
                term = Term(names, _interval(amount))
                return _Clause(term, amount[0], False, joiner[0]), rest[joiner.end() :]
    raise _explain(text, lexicon)


def _read_sum(text: str, lexicon: Lexicon) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each way in which the text begins with concepts joined by +, and what follows them."""
    names: list[str] = []
    while beginnings := list(lexicon.beginnings(text)):
        if not (plus := _PLUS.match(beginnings[0][1])):
            yield from ((tuple(dict.fromkeys([*names, last])), rest) for last, rest in beginnings)
            return
        names.append(beginnings[0][0])
        text = beginnings[0][1][plus.end() :]


def _check_reach(first: _Clause, second: _Clause) -> None:
    """In `without building and road`, the amount may or may not reach the second concept."""
    amount, one, other = first.before, first.term, second.term
    joined = first.joiner.strip() in ("and", "&")
    if amount in AMOUNTS and one.interval != AMOUNTS["some"] and joined and second.bare:
        both = (
            f"{one.name}, no {other.name}" if not one.interval.low else f"{one.name} + {other.name}"
        )
        raise SceneQueryError(
            f'Does {amount!r} apply to {other.name} too? If so, write "{amount} {both}"; '
            f'if not, "{amount} {one.name}, some {other.name}".'
        )


def _interval(amount: re.Match[str]) -> Interval:
    if amount["word"]:
        return AMOUNTS[amount["word"]]
    numbers = [float(n.replace(",", ".")) for n in amount.group("low", "high", "limit") if n]
    if any(0 < number < 1 for number in numbers) and not re.search("%|percent", amount[0]):
        scaled = re.sub(_NUMBER, lambda n: f"{100 * float(n[0].replace(',', '.')):g}", amount[0])
        raise SceneQueryError(
            f"{amount[0]!r} could be in percent or in fractions of the image. "
            f'Write "{amount[0]}%" or "{scaled}%".'
        )
    if amount["bound"]:
        [limit], bound = numbers, _BOUNDS[amount["bound"]]
        margin = 0 if "=" in bound else _OPEN
        numbers = [limit + margin, 100] if ">" in bound else [0, limit - margin]
    if not 0 <= numbers[0] <= numbers[1] <= 100:
        raise SceneQueryError(f"{amount[0]!r} is not a range from low to high within 0-100%.")
    return Interval(*numbers)


def _explain(text: str, lexicon: Lexicon) -> SceneQueryError:
    clause = re.split(r"[,;&]| and | with(?:out)? ", text)[0]
    for part in _AMOUNT.sub(lambda m: m[0] if m["word"] else "", clause).split("+"):
        name = re.sub(
            rf"^({_either(list(AMOUNTS))})\b( of)?| ({_either(list(AMOUNTS))})$", "", part.strip()
        )
        name = re.sub(r"[ :=<>%.,\d-]+$", "", name).strip()
        if name and not lexicon.meaning(name) and not re.search(r"\b(or|not)\b", name):
            return lexicon.unknown(name)
    return SceneQueryError(f"Cannot read {clause.strip() or text!r}. {_EXAMPLES}")
