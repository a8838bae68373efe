"""Find images by what covers them, know how good the answer is, and sharpen it by feedback."""

from importlib import import_module
from typing import TYPE_CHECKING

from scenequery.errors import SceneQueryError, UnreachableMinimumError

if TYPE_CHECKING:
    from scenequery.pipeline.collection import Collection, index
    from scenequery.pipeline.demo import demo
    from scenequery.pipeline.evaluation import evaluate
    from scenequery.pipeline.experiments.runner import run
    from scenequery.pipeline.model import Model
    from scenequery.pipeline.outputs import export, link_to
    from scenequery.pipeline.prediction import predict
    from scenequery.pipeline.reports.contact_sheet import contact_sheet
    from scenequery.pipeline.searching import Answer, search
    from scenequery.pipeline.similarity import FeedbackLoop, similar
    from scenequery.pipeline.training import calibrate, train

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
    "evaluate",
    "export",
    "index",
    "link_to",
    "predict",
    "run",
    "search",
    "similar",
    "train",
]

# Names load on first use, so that a search does not wait for what training imports.
_MODULES = {
    "collection": ("Collection", "index"),
    "demo": ("demo",),
    "evaluation": ("evaluate",),
    "experiments.runner": ("run",),
    "model": ("Model",),
    "outputs": ("export", "link_to"),
    "prediction": ("predict",),
    "reports.contact_sheet": ("contact_sheet",),
    "searching": ("Answer", "search"),
    "similarity": ("FeedbackLoop", "similar"),
    "training": ("calibrate", "train"),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"scenequery.pipeline.{module}"), name)
    raise AttributeError(f"module 'scenequery' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
