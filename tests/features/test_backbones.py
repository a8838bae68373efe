import re

import numpy as np
import pytest

from scenequery import SceneQueryError
from scenequery.features.backbones import networks
from scenequery.features.backbones.networks import BACKBONES, open_session, run
from scenequery.features.backbones.weights import Checkpoint, load_weights


@pytest.mark.parametrize(
    ("kind", "vector"),
    [
        # From timm 1.0.32 and Transformers 5.27.1 on the same pattern.
        ("mobilenet", [-0.105, -0.1197, 0.6506, -0.0749]),
        ("dinov2", [0.4519, 2.5565, -4.0703, -3.6469]),
    ],
)
def test_backbones_match_their_reference_implementations(backbone, kind, vector):
    backbone(kind)
    graph, _, output = BACKBONES[kind].build()
    y, x = np.mgrid[: graph.side, : graph.side]
    pattern = (np.dstack([3 * x + y, x * y // 7, 5 * y]) % 256).astype(np.uint8)
    np.testing.assert_allclose(
        run(open_session(graph.serialise(output)), pattern)[0][0, :4], vector, atol=1e-3
    )


def test_weights_with_another_hash_are_refused(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    monkeypatch.setenv("SCENEQUERY_WEIGHTS", str(tmp_path))
    with pytest.raises(SceneQueryError, match="does not hold the weights"):
        load_weights(Checkpoint("timm/some-model", "1" * 40, "0" * 64))


@pytest.mark.parametrize("kind", BACKBONES)
def test_weights_are_pinned_to_a_commit(kind):
    assert re.fullmatch("[0-9a-f]{40}", BACKBONES[kind].checkpoint.revision)


@pytest.fixture
def embed_afresh(backbone, tmp_path, monkeypatch):
    """Embeds one picture as a new process would, with its graphs cached in tmp_path."""
    backbone("mobilenet")
    monkeypatch.setattr(networks, "cache_folder", lambda: tmp_path)
    pixels = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)

    def embed():
        networks._projecting_session.cache_clear()
        return networks.backbone_features(pixels, BACKBONES["mobilenet"], 10)[1].tolist()

    return embed


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("onnx", lambda whole: whole[:-100_000] + bytes(120) + whole[-99_880:]),
        ("onnx", lambda whole: whole[:1000]),
        ("xxh3", lambda whole: b""),
    ],
    ids=["zeroed weights", "cut short", "empty checksum"],
)
def test_a_damaged_graph_is_rebuilt(embed_afresh, tmp_path, suffix, damage):
    expected = embed_afresh()
    [path] = tmp_path.glob(f"*.{suffix}")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert embed_afresh() == expected
    assert path.read_bytes() == whole


def test_a_sound_graph_needs_no_weights(embed_afresh, tmp_path, monkeypatch):
    expected = embed_afresh()
    monkeypatch.setenv("SCENEQUERY_WEIGHTS", str(tmp_path / "nothing"))
    assert embed_afresh() == expected


def test_a_cache_that_cannot_be_written_is_done_without(embed_afresh, tmp_path, monkeypatch):
    expected = embed_afresh()
    (tmp_path / "a file").touch()
    monkeypatch.setattr(networks, "cache_folder", lambda: tmp_path / "a file" / "cache")
    assert embed_afresh() == expected
