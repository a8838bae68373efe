"""Starting or resuming a feedback loop on a folder."""

from collections.abc import Sequence

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.model import ModelLike
from scenequery.pipeline.search.answer import Answer
from scenequery.pipeline.search.collection import FolderLike, opened_collection
from scenequery.pipeline.search.feedback.loop import FeedbackLoop, Images, each_image
from scenequery.pipeline.search.feedback.session import Session
from scenequery.pipeline.workers import Progress, silent


def similar(
    folder: FolderLike,
    images: Images = (),
    *,
    relevant: Images = (),
    irrelevant: Images = (),
    where: str | Answer | None = None,
    strategy: str | None = None,
    resume: StrPath | None = None,
    model: ModelLike = None,
    index: StrPath | None = None,
    exclude: Sequence[str] = (),
    tile: int | None = None,
    update: bool | None = None,
    progress: Progress = silent,
) -> FeedbackLoop:
    """Start a feedback loop from one or more example images, from the collection or not.

    `resume` continues a loop that was saved to that file. Images, `where` and `strategy` may then
    be left out; those that are given must be the saved ones. Repeating a saved label changes
    nothing: to confirm a label, name its image twice.
    """
    saved = None if resume is None else Session.read(resume)
    collection = opened_collection(folder, model, index, exclude, tile, update, progress)
    chosen = "default" if strategy is None else strategy.lower()
    loop = FeedbackLoop(collection, images, where=where, strategy=chosen)
    if saved:
        given, loop = loop, FeedbackLoop.resumed(saved, collection)
        examples = [{query.digest for query in each.queries} for each in (given, loop)]
        differing = {
            "other examples": examples[0] and examples[0] != examples[1],
            "another coverage query, goal or top": given.scope not in (None, loop.scope),
            "another strategy": strategy is not None and chosen != loop.strategy,
        }
        for difference in filter(differing.get, differing):
            raise SceneQueryError(
                f"{resume} holds another search, with {difference}. Name a new file for this one."
            )
    _mark(loop, each_image(relevant), each_image(irrelevant))
    return loop


def _mark(loop: FeedbackLoop, relevant: list[StrPath], irrelevant: list[StrPath]) -> None:
    verdicts: dict[bytes, bool] = {}
    for images, verdict in ((relevant, True), (irrelevant, False)):
        for image in images:
            example = loop.example(image)
            named_twice, earlier = example.digest in verdicts, loop.labels.get(example.digest)
            if verdicts.setdefault(example.digest, verdict) != verdict:
                raise SceneQueryError(
                    f"{image}, or a copy of it, is marked both relevant and irrelevant."
                )
            # People repeat their earlier flags on every run, without a second look at the images.
            if named_twice or earlier is None or earlier.relevant != verdict:
                loop.label(example, verdict)
