"""Making a model in two steps: reading the labels, then the long work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.datasets.dataset import Dataset, Reading
from scenequery.pipeline.model import Model
from scenequery.pipeline.outputs import MODEL, output_file
from scenequery.pipeline.photos.listing import Skipped
from scenequery.pipeline.training.diagnosis import Suspect
from scenequery.pipeline.workers import Progress, silent


@dataclass(frozen=True)
class Trained:
    """A model, the images that went into it, and what the user should know about the run."""

    model: Model
    images: int
    skipped: list[Skipped]
    notes: list[str] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """What a dry run understood of the labels. `run` goes on from there.

    `inputs` are the files that the model must not replace.
    """

    images: int
    fit: Callable[[Progress], Trained]
    inputs: Sequence[StrPath] = ()
    readings: list[Reading] = field(default_factory=list)
    coverage: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, dataset: Dataset, fit: Callable[[Progress], Trained], inputs: Sequence[StrPath] = ()
    ) -> "Plan":
        return cls(len(dataset.images), fit, inputs, dataset.readings, dataset.mean_coverage())

    def run(self, output: StrPath | None = None, *, progress: Progress = silent) -> Trained:
        """Make the model, and save it to `output` if that is given."""
        check_model_output(output, self.inputs)
        trained = self.fit(progress)
        if output is not None:
            trained.model.save(output)
        return trained


def check_model_output(
    output: StrPath | None, inputs: Sequence[StrPath | None], dry_run: bool = False
) -> None:
    if output is None:
        return
    if dry_run:
        raise SceneQueryError(f"A dry run writes nothing. Leave out the dry run, or {output}.")
    output_file(output, MODEL, inputs)
