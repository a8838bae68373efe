"""From a config to a report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scenequery.errors import SceneQueryError
from scenequery.experiments import chain, feedback, paper, teaching, trials
from scenequery.experiments.stages import Experiment, Stages, WithModel
from scenequery.files import StrPath
from scenequery.pipeline.config import read_toml, validated
from scenequery.pipeline.reports.page import Report, Section, report_folder
from scenequery.pipeline.workers import Progress, silent

KINDS: dict[str, tuple[type[Experiment], Callable[[Any, Stages], list[Section]]]] = {
    "trials": (trials.TrialsConfig, trials.run),
    "paper": (paper.PaperConfig, paper.run),
    "feedback": (feedback.FeedbackConfig, feedback.run),
    "chain": (chain.ChainConfig, chain.run),
    "teaching": (teaching.TeachingConfig, teaching.run),
}


@dataclass(frozen=True)
class Finished:
    report: Path
    reused: list[str]


def run(config: StrPath, output: StrPath | None = None, *, progress: Progress = silent) -> Finished:
    """Run an experiment into `output`, by default runs/NAME, reusing the stages found there."""
    path = Path(config).expanduser()
    table = read_toml(path)
    kind = next((str(value).lower() for key, value in table.items() if key.lower() == "kind"), None)
    if kind not in KINDS:
        raise SceneQueryError(
            f"{path} needs `kind` to be one of {', '.join(KINDS)}. "
            "A config that only trains a model is for `scenequery train`."
        )
    schema, conduct = KINDS[kind]
    experiment = validated(schema, table, path)
    folder = report_folder(Path("runs", path.stem) if output is None else output)
    stages = Stages(folder, progress)
    notes = [experiment.about]
    if isinstance(experiment, WithModel):
        notes.append(experiment.provenance)
    report = Report(experiment.title or path.stem, notes, conduct(experiment, stages))
    return Finished(report.write(folder), stages.reused)
