"""Pretrained networks as feature extractors, run by ONNX Runtime.

A backbone's maps are too large to store, so each is projected on a fixed basis of principal
components that ships with the package. The basis never depends on the user's training data, which
is what lets a newly trained detector reuse an existing index.
"""

import hashlib
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime
import xxhash

from scenequery.features.backbones.weights import Checkpoint, load_weights
from scenequery.features.basis import load_basis
from scenequery.features.grid import resample
from scenequery.files import cache_folder, write_atomically

if TYPE_CHECKING:
    from scenequery.features.backbones.graph import Graph

GRAPH_VERSION = 1


@dataclass(frozen=True)
class Backbone:
    """A pretrained network, and how many components of each of its maps are kept."""

    name: str
    checkpoint: Checkpoint
    side: int
    components: tuple[int, ...]

    def build(self) -> tuple["Graph", list[str], str]:
        """The bare network's graph, with the names of its maps and of its image vector."""
        from scenequery.features.backbones.graph import Graph

        graph = Graph(self.side)
        architecture = import_module(f"scenequery.features.backbones.{self.name}")
        maps, vector = architecture.build(graph, load_weights(self.checkpoint))
        return graph, maps, vector


BACKBONES = {
    "mobilenet": Backbone(
        "mobilenet",
        Checkpoint(
            "timm/mobilenetv3_large_100.ra_in1k",
            revision="96f46a1c52932f27492dff66c72378eb99b443a7",
            sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        ),
        side=160,
        components=(24, 92, 92),
    ),
    "dinov2": Backbone(
        "dinov2",
        Checkpoint(
            "facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
        side=280,
        components=(104, 104),
    ),
}

_session_lock = threading.Lock()


def backbone_features(
    pixels: np.ndarray, backbone: Backbone, grid: int
) -> tuple[np.ndarray, np.ndarray]:
    """Patch vectors of shape (grid * grid, channels), and the image's embedding."""
    with _session_lock:
        session = _projecting_session(backbone)
    *maps, embedding = run(session, pixels)
    patches = [resample(channels[0], grid) for channels in maps]
    return np.concatenate(patches, axis=1), embedding[0]


def open_session(graph: bytes | Path) -> Any:
    """A session on one thread. Images run side by side, which scales better than layers do."""
    onnxruntime.disable_telemetry_events()  # In case it was imported before we were.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run(session: Any, pixels: np.ndarray) -> list[np.ndarray]:
    """Every output of a session for one image of shape (side, side, 3)."""
    return session.run(None, {"pixels": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])})


@cache
def _projecting_session(backbone: Backbone) -> Any:
    """Open the cached graph, or build it if it is missing or damaged.

    ONNX Runtime runs a graph with damaged weights without complaint, hence the checksum.
    """
    path = cache_folder() / f"{backbone.name}-{GRAPH_VERSION}.onnx"
    checksum = path.with_suffix(".xxh3")
    with suppress(OSError), path.open("rb") as file:
        if hashlib.file_digest(file, xxhash.xxh3_64).digest() == checksum.read_bytes():
            return open_session(path)
    graph = _projecting_graph(backbone)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        write_atomically(path, graph)
        write_atomically(checksum, xxhash.xxh3_64_digest(graph))
    return open_session(graph)


def _projecting_graph(backbone: Backbone) -> bytes:
    graph, maps, vector = backbone.build()
    basis = load_basis(backbone.name)
    projected = [
        graph("Conv", source, basis[f"{tap}.weight"][:, :, None, None], basis[f"{tap}.bias"])
        for tap, source in enumerate(maps)
    ]
    embedding = graph("Gemm", vector, basis["embedding.weight"], basis["embedding.bias"], transB=1)
    return graph.serialise(*projected, embedding)
