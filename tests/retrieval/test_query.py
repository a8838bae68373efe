import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenequery import SceneQueryError
from scenequery.pipeline.search.coverage_search import read_query
from scenequery.retrieval.decisions import Decision, diagram_of
from scenequery.retrieval.facts import NO, YES, Folder, Format, Near, Period, Size
from scenequery.retrieval.grammar import parse_query, parse_sums
from scenequery.retrieval.lexicon import Lexicon
from scenequery.retrieval.query import (
    OPEN,
    All,
    Either,
    Interval,
    Not,
    Term,
    conjuncts,
    joined,
    leaves,
    printed,
)
from scenequery.retrieval.regions import REGIONS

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
    return [printed(part) for part in conjuncts(read_query(text, Lexicon(CONCEPTS))[0])]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("sky 20-40%", ["sky 20-40%"]),
        ("sky:20-40", ["sky 20-40%"]),
        ("  SKY  20 % \N{EN DASH} 40 % ", ["sky 20-40%"]),
        ("sky between 20 and 40%", ["sky 20-40%"]),
        ("20-40% sky", ["sky 20-40%"]),
        ("sky 2,5-7.5%", ["sky 2.5-7.5%"]),
        ("water >10%", ["water >10%"]),
        ("water<=10", ["water 0-10%"]),
        ("No Building", ["building <1%"]),
        ("tree + grass >30%", ["tree + grass >30%"]),
        (
            "a little water, half sky AND mostly tree+grass",
            ["water 1-20%", "sky 40-60%", "tree + grass >50%"],
        ),
        ("sky line 5-9 and sand and gravel >5", ["sky line 5-9%", "sand and gravel >5%"]),
        ("no entry >5%", ["no entry >5%"]),
        ("no no entry", ["no entry <1%"]),
        ("=1+1 >5%, <b> <5%", ["=1+1 >5%", "<b> <5%"]),
        ("sky 30%", ["sky 25-35%"]),
        ("2% sky and 98% water", ["sky 0-7%", "water 93-100%"]),
        ("sky between 20% and 40%", ["sky 20-40%"]),
        (
            "sky >5 or water >5 and not tree, grass",
            ["sky >5% or water >5% and not (tree 1-100%)", "grass 1-100%"],
        ),
        (
            "(sky or water) and no (tree or grass)",
            ["sky 1-100% or water 1-100%", "not (tree 1-100% or grass 1-100%)"],
        ),
        ("sky >80% in the Top Third", ["sky >80% in the top third"]),
        (
            "sky at the top >80, no tree in the center",
            ["sky >80% in the top half", "tree <1% in the centre"],
        ),
        ("sky after 2020 before 2021-6", ["sky 1-100%", "after 2020", "before 2021-06"]),
        ("near 48.85,2.35 within 500 m, sky", ["near 48.85,2.35 within 0.5 km", "sky 1-100%"]),
        ("Portrait format or wider than 3000 px", ["portrait format or wider than 3000 px"]),
        ('sky in folder "My Trips\\2019/"', ["sky 1-100%", 'in folder "my trips/2019"']),
        ("sky", ["sky 1-100%"]),
        ("sky >0.5%", ["sky >0.5%"]),
        ("trees without buildings", ["tree 1-100%", "building <1%"]),
        ("water with no trees", ["water 1-100%", "tree <1%"]),
    ],
)
def test_forms(text, terms):
    assert read(text) == terms


def test_ranges_include_their_ends_and_strict_bounds_do_not():
    def holds(text, percent):
        return parse_query(text, Lexicon(CONCEPTS)).interval.holds(np.float32(percent / 100))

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
        "sky 20",
        "sky 120%",
        "sky >100",
        "sky -5-10",
        "sky >60, no sky",
        "sky +",
        "sky or",
        "(sky",
        "sky)",
        "in 2019-13",
        "near 91,0",
        "(" * 30 + "sky" + ")" * 30,
        "not " * 400 + "sky",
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
        ("no tree or grass", ["no tree, no grass", "no tree or some grass"]),
        ("sky or water in 2019", ["sky 1-100% or water 1-100% and in 2019", "a comma"]),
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
        assert parse_query(text, lexicon) == Term((name,), Interval(20, 40))


def test_plurals_and_synonyms_yield_to_exact_names():
    lexicon = Lexicon(["person", "glass", "glasses", "bus", "puppy"], {"people": "person"})
    spellings = ["People", "persons", "glasses", "buses", "puppies"]
    assert list(map(lexicon.lookup, spellings)) == ["person", "person", "glasses", "bus", "puppy"]
    assert lexicon.with_names(["people"]).lookup("people") == "people"
    assert parse_sums("bus, people + puppies,", lexicon) == [("bus",), ("person", "puppy")]
    for text in ("bus >30%", "no people", "bus in the top half"):
        with pytest.raises(SceneQueryError, match="no amounts or regions"):
            parse_sums(text, lexicon)


def test_a_word_that_is_near_none_gets_the_two_ways_to_add_it():
    with pytest.raises(SceneQueryError, match=r'paint it.*--words "food"') as refusal:
        parse_query("food >10%", Lexicon(["road", "sky"]))
    assert "nearest" not in str(refusal.value)


PIECES = [
    *CONCEPTS,
    *"+-,:<>=%. ()",
    "or",
    "not",
    "in",
    "top",
    "2019",
    "near",
    "and",
    "no",
    "half",
    "20",
    "5.5",
    "1e9",
    "\N{SUPERSCRIPT TWO}",
]


@settings(max_examples=500)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES)).map(" ".join)
    | st.lists(st.sampled_from(PIECES)).map("".join)
)
def test_any_text_gives_terms_or_a_message(text):
    try:
        query, _ = read_query(text, Lexicon(CONCEPTS))
    except SceneQueryError as error:
        assert str(error)
    else:
        assert parse_query(printed(query), Lexicon(CONCEPTS)) == query


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("sky 20-40% xor water", "xor"),
        ("water, after lunch", "after"),
        ("sky >5% in the corner", "in"),
    ],
)
def test_an_error_points_at_the_word(text, word):
    with pytest.raises(SceneQueryError, match=f"Cannot read '{word}'.*»{word}"):
        read(text)


PERCENTS = st.integers(1, 999).map(lambda tenths: tenths / 10)
INTERVALS = st.one_of(
    st.lists(PERCENTS, min_size=2, max_size=2).map(lambda ends: Interval(*sorted(ends))),
    PERCENTS.map(lambda low: Interval(low + OPEN, 100)),
    PERCENTS.map(lambda high: Interval(0, high - OPEN)),
)
FACTS = [
    Period("after", "2020"),
    Period("in", "2019-02-28"),
    Near(-33.9, -0.000001, 1500),
    Format("portrait"),
    Size("wider", 3000),
    Folder('a "b", (c) or d'),
]


def trees(concepts, regions, facts):
    sums = st.lists(st.sampled_from(concepts), min_size=1, max_size=2, unique=True).map(tuple)
    conditions = st.builds(Term, sums, INTERVALS, st.sampled_from(regions)) | st.sampled_from(facts)

    def branches(parts):
        kinds = st.sampled_from([All, Either])
        return st.builds(Not, parts) | st.builds(
            joined, kinds, st.lists(parts, min_size=2, max_size=3)
        )

    return st.recursive(conditions, branches, max_leaves=8)


@settings(max_examples=300)
@given(trees(CONCEPTS, [None, *REGIONS], FACTS))
def test_a_printed_query_reads_back_the_same(query):
    assert parse_query(printed(query), Lexicon(CONCEPTS)) == query


def holds(query, values, wanted=True):
    """Directly, where a fact that is unknown meets neither a condition nor its opposite."""
    if isinstance(query, Not):
        return holds(query.part, values, not wanted)
    if isinstance(query, All | Either):
        combine = all if isinstance(query, All) == wanted else any
        return combine(holds(part, values, wanted) for part in query.parts)
    if isinstance(query, Term):
        return query.interval.holds(values[query.quantity] / 100) == wanted
    return values[query] == (YES if wanted else NO)


@given(trees(["sky", "tree"], [None], FACTS[:2]), st.randoms(use_true_random=False))
def test_a_diagram_decides_as_its_query_does(query, random):
    diagram = diagram_of(query)
    for _ in range(20):
        values = {}
        for leaf in leaves(query):
            if isinstance(leaf, Term):
                values[leaf.quantity] = round(
                    random.choice([*leaf.interval, random.uniform(0, 100)]), 1
                )
            else:
                values[leaf] = random.randrange(3)
        node = diagram
        while isinstance(node, Decision):
            value = values[node.subject]
            node = node.outcomes[
                np.searchsorted(node.edges, value, "right") if node.edges else value
            ]
        assert node == holds(query, values)
