from pathlib import Path

import scenequery
from scenequery.features import packing
from scenequery.retrieval.feedback import rounds

PACKAGE = Path(scenequery.__file__).parent


def test_no_folder_has_more_than_a_dozen_loose_modules():
    for package in PACKAGE.rglob("__init__.py"):
        assert len(list(package.parent.glob("[!_]*.py"))) <= 12, package.parent


def test_the_stages_agree_on_an_embeddings_length():
    assert packing.EMBEDDING_SCALE == rounds.EMBEDDING_SCALE


def test_every_public_name_loads():
    assert all(callable(getattr(scenequery, name)) for name in scenequery.__all__)
