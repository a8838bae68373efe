"""Search, feedback and teaching, through Python and the command line."""

import itertools
import shutil

import numpy as np

import scenequery
from benchmarks import inputs
from benchmarks.inputs import WORK
from benchmarks.measuring import Cost, command, heading, row, timed
from scenequery.retrieval.goals import Goal
from scenequery.retrieval.paper.binomial import Counts, Rates, uniform_distribution
from scenequery.retrieval.paper.optimiser import make_plan

QUERIES = {"one concept": "sky {}-60%", "two concepts": "sky {}-60%, tree >10%"}
ROUNDS = 10


def searching() -> None:
    heading("Search")
    family = [Rates(p, 1.5 - p) for p in np.linspace(0.55, 0.95, 13)]
    plan = ("interleaved", Counts(20, 40), family, uniform_distribution(100), Goal())
    row("interleaved plan, 13 detectors", "Python", timed(lambda: make_plan(*plan), 50))
    for collection in (
        inputs.indexed(inputs.photos(1000)),
        inputs.indexed(inputs.photos(10_000)),
        inputs.perturbed(1_000_000),
    ):
        _search(collection)
    small = inputs.indexed(inputs.photos(5000))
    options = _options(small)
    row(
        "contact sheet of 500",
        "command",
        command("search", small.folder, "sky >5%", "--html", WORK / "a.html", *options),
    )
    large = inputs.perturbed(100_000)
    row(
        "export 100,000 rows",
        "command",
        command("export", large.folder, "-o", WORK / "a.csv", *_options(large)),
    )


def _search(collection: scenequery.Collection) -> None:
    size, lows = f"{len(collection):,} images", itertools.count(10)
    for column in collection.catalogue.path.parent.glob("*.column"):
        column.unlink()
    first = command(
        "search", collection.folder, "dog >10%", "--forecast-only", *_options(collection)
    )
    row(f"a word's first search, {size}", "command", first)
    for name, query in QUERIES.items():

        def afresh(query: str = query) -> None:
            opened = scenequery.Collection(
                collection.folder, collection.model, collection.index.store.directory
            )
            scenequery.search(opened, query.format(20))

        again = timed(
            lambda query=query: scenequery.search(collection, query.format(next(lows))), 9
        )
        row(
            f"{name}, {size}",
            "Python",
            timed(afresh, 9),
            f"{1000 * again.seconds:.0f} ms for each further range",
        )
        arguments = (collection.folder, query.format(20), "--forecast-only", *_options(collection))
        row("the same", "command", command("search", *arguments, repeats=3))
    query = QUERIES["one concept"].format(20)
    said = dict(
        zip(scenequery.search(collection, query, ask=40).questions, itertools.cycle((True, False)))
    )
    cost = timed(lambda: scenequery.search(collection, query, answers=said), 9)
    row(f"take in 40 answers, {size}", "Python", cost)
    mixed = "sky >50% in the top third or dog >10%, after 2010"
    scenequery.search(collection, mixed)

    def ask_mixed() -> None:
        scenequery.search(collection, mixed.replace("2010", f"2010-01-{next(days):02}"))

    days = itertools.count(1)
    row(f"a region, an `or` and a new date, {size}", "Python", timed(ask_mixed, 9))
    row(
        f"`measure`, {size}",
        "command",
        command("measure", collection.folder, "sky", "--by", "year", *_options(collection)),
    )


def feedback() -> None:
    heading("Feedback")
    for collection in (inputs.indexed(inputs.photos(10_000)), inputs.perturbed(1_000_000)):
        size = f"{len(collection):,} images"
        seconds = np.array([_rounds(collection, query) for query in (7, 450, 1200, 1900)])
        row(f"first ranking, {size}", "Python", Cost(np.median(seconds[:, 0])))
        rounds = seconds[:, 1:]
        row(
            "a round of 8 labels",
            "Python",
            Cost(np.median(rounds)),
            f"slowest {1000 * rounds.max():.0f} ms",
        )
        example = inputs.sources()[0]
        row(
            "`similar`",
            "command",
            command("similar", collection.folder, example, *_options(collection), repeats=3),
        )


def _rounds(collection: scenequery.Collection, query: int) -> list[float]:
    """The simulated user wants crops of the hundred source photos around the query's."""
    sources, pool = len(inputs.sources()), []
    loop = scenequery.FeedbackLoop(collection, [query])
    period = len(collection) if len(collection) <= 10_000 else 5000

    def one_round() -> None:
        for image in pool:
            loop.label(image.row, image.row % period % sources // 100 == query // 100)
        loop.results()
        pool[:] = loop.ask(8)

    return [timed(one_round).seconds for _ in range(1 + ROUNDS)]


def teaching() -> None:
    heading("Teaching, 10,000 images")
    collection = inputs.indexed(inputs.photos(10_000))
    shutil.rmtree(collection.index.store.directory / "taught", ignore_errors=True)
    lesson, grass = collection.teach("my lawn"), collection.concept("grass")
    rows = [int(collection.coverage([["grass"]])[0].argmax())]

    def paint_next() -> None:
        lesson.paint(rows[-1], grass.maps(collection.catalogue.digests_of(rows[-1:]))[0] >= 128)
        rows.append(lesson.offer().row)

    seconds = [timed(paint_next).seconds for _ in range(20)]
    row(
        "save a painting, get the next",
        "Python",
        Cost(np.median(seconds)),
        f"slowest {1000 * max(seconds):.0f} ms",
    )
    row(
        "first search for the new concept",
        "Python",
        timed(lambda: scenequery.search(collection, "my lawn >20%")),
    )
    row(
        "later searches",
        "command",
        command("search", collection.folder, "my lawn >20%", *_options(collection), repeats=3),
    )


def _options(collection: scenequery.Collection) -> tuple[object, ...]:
    return "--no-update", "--index", collection.index.store.directory
