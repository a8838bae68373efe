"""Find images by what covers them, know how good the answer is, and sharpen it by feedback."""

from importlib import import_module
from typing import TYPE_CHECKING

from scenequery import telemetry
from scenequery.errors import SceneQueryError, UnreachableMinimumError

if TYPE_CHECKING:
    from scenequery.experiments.runner import run
    from scenequery.pipeline.model import Model
    from scenequery.pipeline.prediction import predict
    from scenequery.pipeline.reports.contact_sheet import contact_sheet
    from scenequery.pipeline.reports.demo import demo
    from scenequery.pipeline.reports.evaluation import evaluate
    from scenequery.pipeline.reports.exports import export
    from scenequery.pipeline.reports.links import link_to
    from scenequery.pipeline.reports.maps import export_maps
    from scenequery.pipeline.reports.measurement import draw_sample, plot
    from scenequery.pipeline.search.answer import Answer
    from scenequery.pipeline.search.collection import Collection, index
    from scenequery.pipeline.search.coverage_search import search
    from scenequery.pipeline.search.feedback.loop import FeedbackLoop
    from scenequery.pipeline.search.feedback.start import similar
    from scenequery.pipeline.search.measuring import measure
    from scenequery.pipeline.training.calibrate import calibrate
    from scenequery.pipeline.training.train import train
    from scenequery.pipeline.words import words

telemetry.turn_off()

__all__ = [
    "Answer",
    "Collection",
    "FeedbackLoop",
    "Model",
    "SceneQueryError",
    "UnreachableMinimumError",
    "calibrate",
    "contact_sheet",
    "demo",
    "draw_sample",
    "evaluate",
    "export",
    "export_maps",
    "index",
    "link_to",
    "measure",
    "plot",
    "predict",
    "run",
    "search",
    "similar",
    "train",
    "words",
]

# Names load on first use, so that a search does not wait for what training imports.
_MODULES = {
    "experiments.runner": ("run",),
    "pipeline.model": ("Model",),
    "pipeline.reports.contact_sheet": ("contact_sheet",),
    "pipeline.reports.demo": ("demo",),
    "pipeline.reports.evaluation": ("evaluate",),
    "pipeline.reports.exports": ("export",),
    "pipeline.reports.links": ("link_to",),
    "pipeline.reports.maps": ("export_maps",),
    "pipeline.reports.measurement": ("draw_sample", "plot"),
    "pipeline.search.measuring": ("measure",),
    "pipeline.search.answer": ("Answer",),
    "pipeline.search.coverage_search": ("search",),
    "pipeline.search.collection": ("Collection", "index"),
    "pipeline.search.feedback.loop": ("FeedbackLoop",),
    "pipeline.search.feedback.start": ("similar",),
    "pipeline.prediction": ("predict",),
    "pipeline.words": ("words",),
    "pipeline.training.calibrate": ("calibrate",),
    "pipeline.training.train": ("train",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"scenequery.{module}"), name)
    raise AttributeError(f"module 'scenequery' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
