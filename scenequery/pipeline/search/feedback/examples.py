"""The pictures that a feedback loop learns from, whether or not they are in its collection."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenequery.detectors.word_head import WordHead
from scenequery.errors import SceneQueryError, UnreadableImageError
from scenequery.files import StrPath
from scenequery.pipeline.search.collection import Collection
from scenequery.retrieval.feedback.rounds import Gists


@dataclass(frozen=True)
class Example:
    """A labelled picture, known by content so that it survives a move.

    `confirmed` says that it was labelled again while it had a label.
    """

    path: str
    digest: bytes
    embedding: bytes
    relevant: bool = True
    confirmed: bool = False

    @property
    def key(self) -> int:
        return content_key(self.digest)

    def is_file(self, copy: str) -> bool:
        """Whether a file with this content is the example's own. After a move, the name decides."""
        own, other = Path(self.path), Path(copy)
        return own.resolve() == other.resolve() if own.exists() else own.name == other.name


def content_key(digest: bytes) -> int:
    """A digest as `Catalogue.content_keys` has it."""
    return int(np.frombuffer(digest, np.uint64)[0])


def describe_example(
    collection: Collection, source: StrPath, digest: bytes, content: bytes | None = None
) -> Example:
    """An example from the index if its content is there, else from `content` or its file."""
    model, path = collection.model, str(Path(source).absolute())
    if collection.index.store.has(model, digest):
        return Example(
            path, digest, collection.index.store.features(model, [digest]).embeddings.tobytes()
        )
    from io import BytesIO

    from scenequery.pipeline.photos.decoding import read_picture
    from scenequery.pipeline.photos.describing import describe_pictures

    try:
        picture = read_picture(
            source if content is None else BytesIO(content), model.extractor.side
        )
    except UnreadableImageError as error:
        raise SceneQueryError(f"Cannot read {source}: {error}.") from None
    return Example(path, digest, describe_pictures(model.extractor, [picture]).embeddings.tobytes())


def current_example(
    collection: Collection, example: Example, features: str, content: bytes | None = None
) -> Example:
    """An example that was made under `features`, an extractor's key, under the collection's own.

    If they differ, the picture must be in the index, in `content`, or still at its path.
    """
    if features == collection.model.extractor.key:
        return example
    described = describe_example(collection, example.path, example.digest, content)
    return replace(example, embedding=described.embedding)


def gists_of(collection: Collection, scope: np.ndarray | None = None) -> Gists | None:
    """For places among the rows of `scope`, or rows of all. Only a model of words has any."""
    model, catalogue, head = collection.model, collection.catalogue, collection.model.detector
    if not isinstance(head, WordHead):
        return None

    def gists(places: np.ndarray) -> np.ndarray:
        digests = catalogue.digests_of(places if scope is None else scope[places])
        return head.gists(collection.index.store.codes(model, digests).codes, model.patches)

    return gists
