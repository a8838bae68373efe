"""The fixed phrases of a query: amounts, regions and facts. The text is already in lower case."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from scenequery.errors import SceneQueryError
from scenequery.retrieval.facts import Fact, Folder, Format, Near, Period, Size
from scenequery.retrieval.query import OPEN, Interval

ROUGHLY = 5
"""A single figure stands for so many points either way."""
AMOUNTS = {
    **dict.fromkeys(("no", "without"), Interval(0, 1 - OPEN)),
    **dict.fromkeys(("a little", "little", "a bit"), Interval(1, 20)),
    **dict.fromkeys(("some", "any", "with", "a", "an"), Interval(1, 100)),
    **dict.fromkeys(("half", "about half"), Interval(40, 60)),
    **dict.fromkeys(("a lot", "lots"), Interval(30, 100)),
    **dict.fromkeys(("mostly", "most"), Interval(50 + OPEN, 100)),
}
_BOUNDS = {
    **dict.fromkeys((">=", "≥", "at least"), ">="),
    **dict.fromkeys(("<=", "≤", "at most", "up to"), "<="),
    **dict.fromkeys((">", "over", "above", "more than"), ">"),
    **dict.fromkeys(("<", "under", "below", "less than"), "<"),
}
_KILOMETRES = {"km": 1, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}
_SIDES = {"upper": "top", "lower": "bottom"}


def _either(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_NUMBER = r"[0-9]+(?:[.,][0-9]+)?|\.[0-9]+"
_PERCENT = r"(?: ?%| percent)"
_DASH = r"-|\N{EN DASH}|\N{EM DASH}|\N{MINUS SIGN}|\.\.|to"
_DECIMAL = r"[0-9]+(?:\.[0-9]+)?"
# After a percent sign, `and` joins two conditions, unless `between` came first.
AMOUNT = re.compile(
    rf"(?P<between>between )?(?P<low>{_NUMBER})"
    rf"(?:{_PERCENT}? ?(?:{_DASH})|(?(between){_PERCENT}?) ?and) ?(?P<high>{_NUMBER}){_PERCENT}?"
    rf"|(?P<bound>{_either(_BOUNDS)}) ?(?P<limit>{_NUMBER}){_PERCENT}?"
    rf"|(?:about |around |~ ?)?(?P<figure>{_NUMBER}){_PERCENT}"
    rf"|(?P<word>{_either(AMOUNTS)})\b"
)
REGION = re.compile(
    r" ?\b(?:in|at|on) (?:the )?(?:(?P<side>top|upper|bottom|lower|left|right)"
    r"(?: (?P<part>half|third))?|centre|center|middle)\b"
)
FACT = re.compile(
    r"(?:taken )?(?P<relation>after|before|in|on) (?P<date>[0-9]{4}(?:-[0-9]{1,2}){0,2})\b"
    rf"|near (?P<north>-?{_DECIMAL}) ?, ?(?P<east>-?{_DECIMAL})"
    rf"(?: within (?P<distance>{_NUMBER}) ?(?P<unit>{_either(_KILOMETRES)})\b)?"
    r"|(?:in )?(?P<shape>portrait|landscape|square) (?:format|orientation)\b"
    r"|(?P<comparison>wider|narrower|taller|shorter) than (?P<pixels>[0-9]{1,9})\b ?(?:px|pixels)?"
    r"|(?:in (?:the )?(?:sub-?)?folder |folder: ?)"
    r'(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<folder>[^ ,;()"]+))'
)


def interval_of(amount: re.Match[str]) -> Interval:
    if amount["word"]:
        return AMOUNTS[amount["word"]]
    numbers = [_number(n) for n in amount.group("low", "high", "limit", "figure") if n]
    if any(0 < number < 1 for number in numbers) and not re.search(_PERCENT, amount[0]):
        scaled = re.sub(_NUMBER, lambda number: f"{100 * _number(number[0]):g}", amount[0])
        raise SceneQueryError(
            f"{amount[0]!r} could be in percent or in fractions of the image. "
            f'Write "{amount[0]}%" or "{scaled}%".'
        )
    numbers = [round(number, 3) for number in numbers]
    if amount["bound"]:
        [limit], bound = numbers, _BOUNDS[amount["bound"]]
        margin = 0 if "=" in bound else OPEN
        numbers = [limit + margin, 100] if ">" in bound else [0, limit - margin]
    elif amount["figure"]:
        [figure] = numbers
        ends = figure - ROUGHLY, figure + ROUGHLY * (figure <= 100)
        numbers = [round(max(ends[0], 0), 3), round(max(min(ends[1], 100), figure), 3)]
    if not 0 <= numbers[0] <= numbers[1] <= 100:
        raise SceneQueryError(f"{amount[0]!r} is not a range from low to high within 0-100%.")
    return Interval(*numbers)


def region_of(region: re.Match[str]) -> str:
    side = _SIDES.get(region["side"], region["side"])
    return f"{side} {region['part'] or 'half'}" if side else "centre"


def fact_of(fact: re.Match[Any]) -> Fact:
    if fact["date"]:
        date = "-".join(part.zfill(2) for part in fact["date"].split("-"))
        try:
            np.datetime64(date)
        except ValueError:
            raise SceneQueryError(f"{fact['date']!r} is not a date such as 2021-06-30.") from None
        return Period("in" if fact["relation"] == "on" else fact["relation"], date)
    if fact["north"]:
        north, east = float(fact["north"]), float(fact["east"])
        if abs(north) > 90 or abs(east) > 180:
            raise SceneQueryError(f"{fact[0]!r} needs a latitude and then a longitude, in degrees.")
        distance = _number(fact["distance"] or "1") * _KILOMETRES[fact["unit"] or "km"]
        if re.fullmatch(r"[0-9]+,[0-9]{3}", fact["distance"] or ""):
            raise SceneQueryError(
                f"The comma in {fact['distance']!r} could mark decimals or thousands."
            )
        return Near(*(round(number, 6) for number in (north, east, min(distance, 40_000))))
    if fact["shape"]:
        return Format(fact["shape"])
    if fact["pixels"]:
        return Size(fact["comparison"], int(fact["pixels"]))
    name = fact["folder"] or fact["quoted"].replace('""', '"')
    return Folder(name.replace("\\", "/").removeprefix("./").strip("/") or "/")


def _number(text: str) -> float:
    return float(text.replace(",", "."))
