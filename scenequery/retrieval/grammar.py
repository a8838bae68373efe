"""Reading a query.

    query   = either { "," either }
    either  = all { "or" all }
    all     = part { [ "and" ] part }       "and" may go before "with", "without" and a fact
    part    = term | fact | "not" part | "(" query ")"
    term    = sum [ amount ] [ region ] | sum region amount | amount sum [ region ]
    sum     = concept { "+" concept }

A concept's name is matched whole and first, so it may hold any characters, and any of these words.
"""

import re
from collections.abc import Iterator, Sequence

from scenequery.errors import SceneQueryError
from scenequery.retrieval.lexicon import Lexicon, concept_name
from scenequery.retrieval.phrases import (
    AMOUNT,
    AMOUNTS,
    FACT,
    REGION,
    fact_of,
    interval_of,
    region_of,
)
from scenequery.retrieval.query import All, Either, Interval, Not, Query, Term, joined, printed

LONGEST_QUERY = 2000
MOST_TERMS = 20
MOST_NESTING = 20

_COMMA = re.compile(r"(?: ?[,;])+(?: ?(?:and\b|&))? ?")
_OR = re.compile(r" ?(?:\bor\b|\|\|?) ?")
_AND = re.compile(r" ?(?:\band\b|\bbut\b|&&?) ?")
_UNSAID_AND = re.compile(rf" with\b ?| (?=without\b|{FACT.pattern})")
_NOT = re.compile(r"(?:not\b|(?:no|without)(?= ?\()) ?")
_OPEN, _CLOSE, _END, _PLUS = map(re.compile, (r"\( ?", r" ?\)", r" ?$", r" ?\+ ?"))
_AFTER_A_PART = (_COMMA, _OR, _AND, _UNSAID_AND, _CLOSE, _END)
_EXAMPLES = 'Write, for example, "sky 20-40%", "dog or cat, no people" or "beach in 2019".'


def parse_query(text: str, lexicon: Lexicon) -> Query:
    if len(text) > LONGEST_QUERY:
        raise SceneQueryError(f"The query is longer than {LONGEST_QUERY} characters.")
    if not (reader := _Reader(concept_name(text), lexicon)).rest:
        raise SceneQueryError(f"The query is empty. {_EXAMPLES}")
    query = reader.query(depth=0)
    if reader.rest:
        raise reader.unreadable(reader.rest)
    return query


def parse_sums(text: str | Sequence[str], lexicon: Lexicon) -> list[tuple[str, ...]]:
    """Read a list of concepts and sums, as in `dog, tree + grass`."""
    text = text if isinstance(text, str) else ", ".join(text)
    rest, sums = concept_name(text).strip(" ,"), list[tuple[str, ...]]()
    while rest or not sums:
        readings = (r for r in _sums(rest, lexicon) if r[1].lstrip()[:1] in ("", ","))
        if (reading := next(readings, None)) is None:
            names = (name.strip() for name in rest.partition(",")[0].split("+"))
            unknown = next((n for n in names if n and not lexicon.meaning(n)), "")
            bare = _without_amount(REGION.sub("", unknown))
            if unknown and not lexicon.meaning(bare):
                raise lexicon.unknown(unknown)
            raise SceneQueryError(
                f'{text!r} is not a list of concepts such as "dog, tree + grass". It takes no '
                "amounts or regions."
            )
        sums.append(reading[0])
        rest = reading[1].lstrip(" ,")
    return list(dict.fromkeys(sums))


def parse_interval(text: str) -> Interval:
    if len(text) < LONGEST_QUERY and (match := AMOUNT.fullmatch(concept_name(text))):
        return interval_of(match)
    raise SceneQueryError(f"{text!r} is not a range of coverage such as 10-30.")


class _Reader:
    """One method for each rule. `rest` is the text that is still to be read."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.rest, self.lexicon = text, text, lexicon
        self._conditions = 0
        self._reaching: tuple[str, Term, str] | None = None

    def query(self, depth: int) -> Query:
        parts = [self._either(depth)]
        while self._take(_COMMA) and self.rest:
            parts.append(self._either(depth))
        return joined(All, parts)

    def unreadable(self, rest: str) -> SceneQueryError:
        place = len(self.text) - len(rest := rest.lstrip())
        if not rest:
            return SceneQueryError(
                f"The query ends too soon, after {self.text[-30:]!r}. {_EXAMPLES}"
            )
        marked = f"{self.text[:place][-30:]}»{rest[:30]}"
        return SceneQueryError(f"Cannot read {rest.split()[0]!r} in {marked!r}. {_EXAMPLES}")

    def _either(self, depth: int) -> Query:
        choices = [self._all(depth)]
        while self._take(_OR):
            choices.append(self._all(depth))
        query = joined(Either, [choice for choice, _ in choices])
        if len(choices) > 1 and any(unsaid for _, unsaid in choices):
            raise SceneQueryError(
                f'How far does "or" reach? Write "{printed(query)}" if that is meant. If not, '
                'put a comma before what applies to every choice, as in "dog or cat, in 2019".'
            )
        return query

    def _all(self, depth: int) -> tuple[Query, bool]:
        """Also says whether an `and` went unsaid."""
        parts, unsaid = [self._part(depth)], False
        while (said := self._take(_AND)) or self._take(_UNSAID_AND):
            parts.append(self._part(depth))
            unsaid |= not said
        return joined(All, parts), unsaid

    def _part(self, depth: int) -> Query:
        if depth > MOST_NESTING:
            raise SceneQueryError(f"Brackets and `not` may nest {MOST_NESTING} deep.")
        if (condition := self._term() or self._fact()) is not None:
            self._conditions += 1
            if self._conditions > MOST_TERMS:
                raise SceneQueryError(f"A query may have at most {MOST_TERMS} conditions.")
            return condition
        if self._take(_NOT):
            return Not(self._part(depth + (not self.rest.startswith("("))))
        if not self._take(_OPEN):
            raise self._explain()
        query = self.query(depth + 1)
        if not self._take(_CLOSE):
            raise self.unreadable(self.rest)
        return query

    def _fact(self) -> Query | None:
        fact = self._take(FACT)
        return fact_of(fact) if fact else None

    def _term(self) -> Term | None:
        for names, amount, region, rest, leads in self._readings():
            if any(pattern.match(rest) for pattern in _AFTER_A_PART):
                interval = interval_of(amount) if amount else AMOUNTS["some"]
                term = Term(names, interval, region_of(region) if region else None)
                if not amount:
                    self._check_reach(term)
                reaches = leads and amount and amount["word"] and interval != AMOUNTS["some"]
                self._reaching = (amount[0], term, rest) if amount and reaches else None
                self.rest = rest
                return term
        return None

    def _readings(self) -> Iterator[tuple]:
        """Each way to begin with a term: its concepts, amount and region, the text after it, and
        whether the amount came first."""
        for names, after in _sums(self.rest, self.lexicon):
            for amount, rest in _optional(AMOUNT, after, " :="):
                yield from ((names, amount, *end, False) for end in _optional(REGION, rest))
            if region := REGION.match(after):
                for amount, rest in _optional(AMOUNT, after[region.end() :], " :="):
                    yield names, amount, region, rest, False
        if leading := AMOUNT.match(self.rest):
            text = self.rest[leading.end() :].removeprefix(" of ").lstrip()
            for names, after in _sums(text, self.lexicon):
                yield from ((names, leading, *end, True) for end in _optional(REGION, after))

    def _check_reach(self, other: Term) -> None:
        """In `without building and road`, the amount may or may not reach the second concept."""
        if self._reaching is None:
            return
        amount, one, after = self._reaching
        if (joiner := after.removesuffix(self.rest).strip()) in ("and", "&", "or"):
            first, link = f"{amount} {one.name}", " or" if joiner == "or" else ","
            more = f" or {amount}" if joiner == "or" else " +"
            raise SceneQueryError(
                f"Does {amount!r} apply to {other.name} too? If so, write "
                f'"{first}{more if one.interval.low else ", no"} {other.name}"; '
                f'if not, "{first}{link} some {other.name}".'
            )

    def _explain(self) -> SceneQueryError:
        """Name an unknown concept if there is one, or else the first word that fits no rule."""
        stops = (*_AFTER_A_PART, REGION)
        end = min((found.start() for p in stops if (found := p.search(self.rest, 1))), default=0)
        stuck = min((reading[3] for reading in self._readings()), key=len, default=self.rest)
        if not re.match(r"(after|before|in|near|taken|wider|taller)\b", self.rest):
            for part in self.rest[:end].split("+"):
                if (name := _without_amount(part)) and not self.lexicon.meaning(name):
                    known = self.rest[: len(self.rest) - len(stuck)]
                    if name[0].isalpha() and not re.search(r"[\d%]", known + name):
                        return self.lexicon.unknown(name)
        return self.unreadable(stuck)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.rest):
            self.rest = self.rest[match.end() :]
        return match


def _optional(
    pattern: re.Pattern[str], text: str, skipped: str = ""
) -> Iterator[tuple[re.Match[str] | None, str]]:
    if match := pattern.match(stripped := text.lstrip(skipped)):
        yield match, stripped[match.end() :]
    yield None, text


def _sums(text: str, lexicon: Lexicon) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each way in which the text begins with concepts joined by +, and what follows them."""
    names: list[str] = []
    while beginnings := list(lexicon.beginnings(text)):
        if not (plus := _PLUS.match(beginnings[0][1])):
            yield from ((tuple(dict.fromkeys([*names, last])), rest) for last, rest in beginnings)
            return
        names.append(beginnings[0][0])
        text = beginnings[0][1][plus.end() :]


def _without_amount(text: str) -> str:
    text = AMOUNT.sub(lambda amount: amount[0] if amount["word"] else "", text).strip()
    if leading := AMOUNT.match(text):
        text = text[leading.end() :].removeprefix(" of ")
    return re.sub(r"[ :=<>%.,\d-]+$", "", text).strip()
