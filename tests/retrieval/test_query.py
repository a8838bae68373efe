import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenequery import SceneQueryError
from scenequery.retrieval.lexicon import Lexicon
from scenequery.retrieval.query import parse_query, parse_sums

CONCEPTS = [
    "sky",
    "sky line",
    "water",
    "tree",
    "grass",
    "building",
    "sand and gravel",
    "no entry",
    "=1+1",
    "<b>",
]


def read(text):
    return [str(term) for term in parse_query(text, Lexicon(CONCEPTS))]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("sky 20-40%", ["sky 20-40%"]),
        ("sky:20-40", ["sky 20-40%"]),
        ("  SKY  20 % \N{EN DASH} 40 % ", ["sky 20-40%"]),
        ("sky between 20 and 40%", ["sky 20-40%"]),
        ("20-40% sky", ["sky 20-40%"]),
        ("sky 2,5-7.5%", ["sky 2.5-7.5%"]),
        ("water >10%", ["water 10-100%"]),
        ("water<=10", ["water 0-10%"]),
        ("No Building", ["building 0-1%"]),
        ("tree + grass >30%", ["tree + grass 30-100%"]),
        (
            "a little water, half sky AND mostly tree+grass",
            ["water 1-20%", "sky 40-60%", "tree + grass 50-100%"],
        ),
        ("sky line 5-9 and sand and gravel >5", ["sky line 5-9%", "sand and gravel 5-100%"]),
        ("no entry >5%", ["no entry 5-100%"]),
        ("no no entry", ["no entry 0-1%"]),
        ("=1+1 >5%, <b> <5%", ["=1+1 5-100%", "<b> 0-5%"]),
        ("sky >20%, sky <40%", ["sky 20-40%"]),
        ("sky", ["sky 1-100%"]),
        ("sky >0.5%", ["sky 0.5-100%"]),
        ("trees without buildings", ["tree 1-100%", "building 0-1%"]),
        ("water with no trees", ["water 1-100%", "tree 0-1%"]),
    ],
)
def test_forms(text, terms):
    assert read(text) == terms


def test_ranges_include_their_ends_and_strict_bounds_do_not():
    def holds(text, percent):
        return parse_query(text, Lexicon(CONCEPTS))[0].interval.holds(np.float32(percent / 100))

    assert holds("sky 20-40", 20) and holds("sky 20-40", 40) and holds("sky >=50", 50)
    assert not holds("mostly sky", 50) and not holds("no sky", 1) and holds("no sky", 0.99)


@pytest.mark.parametrize(
    "text", ["skye 20-40%", "no skye", "tree + skye >5%", "water >5, mostly skye"]
)
def test_an_unknown_concept_gets_the_nearest_name_and_the_list(text):
    with pytest.raises(SceneQueryError, match=r"'skye'.*nearest is 'sky'.*water, tree"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "sky 40-20%",
        "sky 20-140%",
        "sky 20%",
        "sky >100",
        "sky -5-10",
        "sky >60, no sky",
        "sky +",
        "sky or water",
        "x" * 5000,
    ],
)
def test_nonsense_is_refused(text):
    with pytest.raises(SceneQueryError):
        read(text)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("without building and water", ["without building, no water", "building, some water"]),
        ("mostly tree and grass", ["mostly tree + grass", "mostly tree, some grass"]),
        ("sky 0.2-0.4", ["0.2-0.4%", "20-40%"]),
        ("sky >0,5", [">0,5%", ">50%"]),
    ],
)
def test_what_is_ambiguous_is_refused_with_both_readings(text, readings):
    with pytest.raises(SceneQueryError) as refusal:
        read(text)
    assert all(reading in str(refusal.value) for reading in readings)


def test_a_name_that_ends_in_a_number_takes_no_digit_from_an_amount():
    lexicon = Lexicon(["tree", "tree 2"])
    for text, name in (("tree 20-40%", "tree"), ("tree 2 20-40%", "tree 2")):
        assert list(map(str, parse_query(text, lexicon))) == [f"{name} 20-40%"]


def test_plurals_and_synonyms_yield_to_exact_names():
    lexicon = Lexicon(["person", "glass", "glasses", "bus", "puppy"], {"people": "person"})
    spellings = ["People", "persons", "glasses", "buses", "puppies"]
    assert list(map(lexicon.lookup, spellings)) == ["person", "person", "glasses", "bus", "puppy"]
    assert lexicon.with_names(["people"]).lookup("people") == "people"
    assert parse_sums("bus, people + puppies,", lexicon) == [("bus",), ("person", "puppy")]


def test_a_word_that_is_near_none_gets_the_two_ways_to_add_it():
    with pytest.raises(SceneQueryError, match=r'paint it.*--words "food"') as refusal:
        parse_query("food >10%", Lexicon(["road", "sky"]))
    assert "nearest" not in str(refusal.value)


PIECES = [*CONCEPTS, *"+-,:<>=%. ", "and", "no", "half", "20", "5.5", "1e9", "\N{SUPERSCRIPT TWO}"]


@settings(max_examples=500)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES)).map(" ".join)
    | st.lists(st.sampled_from(PIECES)).map("".join)
)
def test_any_text_gives_terms_or_a_message(text):
    try:
        terms = parse_query(text, Lexicon(CONCEPTS))
    except SceneQueryError as error:
        assert str(error)
    else:
        assert terms and all(0 <= t.interval.low <= t.interval.high <= 100 for t in terms)
