import re
from pathlib import Path

import pytest

import scenequery
from scenequery.features import packing
from scenequery.retrieval.feedback import rounds

PACKAGE = Path(scenequery.__file__).parent
MAY_IMPORT = {
    "features": set(),
    "detectors": set(),
    "retrieval": set(),
    "pipeline": {"features", "detectors", "retrieval"},
    "web": {"pipeline", "retrieval"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    source = "".join(path.read_text() for path in (PACKAGE / layer).rglob("*.py"))
    assert set(re.findall(r"from scenequery\.(\w+)", source)) <= MAY_IMPORT[layer] | {
        layer,
        "errors",
        "files",
    }


def test_the_stages_agree_on_an_embeddings_length():
    assert packing.EMBEDDING_SCALE == rounds.EMBEDDING_SCALE


def test_every_public_name_loads():
    assert all(callable(getattr(scenequery, name)) for name in scenequery.__all__)
