"""`fit` rewrites the shipped error model, starting from it. `measure` fits it anew without each
source, and judges it on that source. Delete runs/forecasts to make the pairs again."""

import json
import sys
from dataclasses import asdict, replace

from threadpoolctl import threadpool_limits

from scenequery.retrieval.calibrated.error_model import FITTED, PATH
from tools.forecasts.fitting import RangeScores, fit_image_errors, fit_mean_drift, fit_scene_share
from tools.forecasts.measuring import Figures, measure, pooled, table, worst
from tools.forecasts.pairs import Pair, all_pairs

ROUNDS = 2
ANSWERED = ("answered", "slips", "random", "SUPG")


def fit(pairs: list[Pair]) -> None:
    errors = replace(FITTED, image=fit_image_errors(pairs, FITTED))
    for seed in range(ROUNDS):
        errors = replace(errors, shared=RangeScores(pairs, errors, seed).best(pairs))
    errors = replace(errors, scene_share=fit_scene_share(pairs, errors))
    errors = replace(errors, mean_drift=fit_mean_drift(pairs, errors))
    PATH.write_text(json.dumps(asdict(errors), indent=2) + "\n")


def measure_left_out(pairs: list[Pair]) -> None:
    scores, figures = RangeScores(pairs, FITTED), {}
    for source in dict.fromkeys(pair.source for pair in pairs):
        others = [pair for pair in pairs if pair.source != source]
        errors = replace(FITTED, image=fit_image_errors(others, FITTED), shared=scores.best(others))
        errors = replace(errors, mean_drift=fit_mean_drift(others, errors))
        for pair in (pair for pair in pairs if pair.source == source):
            # Only one source has tiles, so their share comes from its other scenes.
            share = fit_scene_share([other for other in pairs if other is not pair], errors)
            figures[pair] = measure(pair, replace(errors, scene_share=share))
    report(figures)


def report(figures: dict[Pair, Figures]) -> None:
    def grouped(key: str) -> dict[str, list[Figures]]:
        names = dict.fromkeys(getattr(pair, key) for pair in figures)
        return {n: [f for pair, f in figures.items() if getattr(pair, key) == n] for n in names}

    away = [own for pair, own in figures.items() if pair.kind != "home"]
    kinds = grouped("kind") | {"all but home": away, "all": list(figures.values())}
    keys = "F1", "withheld", "inside", "width", "image inside", "image inside, if shown"
    plain = {key: pooled(key) for key in keys} | {"worst pair": worst("inside")}
    table("By pair", grouped("name"), plain | {"answered inside": pooled("answered inside")})
    table("By source", grouped("source"), plain)
    table("By kind", kinds, plain)
    keys = [f"{how} {key}" for how in ANSWERED for key in ("F1", "inside", "width")]
    answered = {key: pooled(key) for key in keys} | {"worst pair": worst("answered inside")}
    table("After 40 answers", kinds, answered)
    keys = [f"{figure} {key}" for figure in ("precision", "recall") for key in ("met", "refused")]
    table("Minimums", kinds, {key: pooled(key) for key in keys})
    ways = "mean", "scene", "30 labels", "ppi_py", "labels alone"
    keys = [f"{way} {key}" for way in ways for key in ("inside", "points")]
    table("Means", kinds, {key: pooled(key) for key in keys})


if __name__ == "__main__":
    commands = {"fit": fit, "measure": measure_left_out}
    if len(sys.argv) != 2 or sys.argv[1] not in commands:
        sys.exit(f"Give one of: {', '.join(commands)}.")
    threadpool_limits(1)  # On arrays this small, threads only wait for each other.
    commands[sys.argv[1]](all_pairs())
