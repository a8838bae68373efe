"""The choice of features, as a model records it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import xxhash

from scenequery.features.packing import pack_embeddings, pack_patches

FeatureKind = Literal["mobilenet", "dinov2", "classic", "histograms"]

# Quartiles of the texture axes over everyday photos, for features that must need no training.
STANDARD_TEXTURE_EDGES = ((0.7, 1.6, 2.2), (-0.16, 0.18, 0.6), (-0.11, 0.04, 0.24))
HANDMADE_SIDE = 160


@dataclass(frozen=True)
class Extractor:
    """Turns pixels into one vector per patch and one embedding per image.

    Extractors that are equal give equal features, so they share a layer of the index. The imports
    are local because searching an up-to-date index must not pay for OpenCV or ONNX Runtime.
    """

    kind: FeatureKind
    grid: int = 10
    texture_edges: tuple[tuple[float, ...], ...] = STANDARD_TEXTURE_EDGES

    @cached_property
    def key(self) -> str:
        """The name of the index layer. A new field may join only where it is not the default."""
        identity = {"kind": self.kind, "grid": self.grid, "texture_edges": self.texture_edges}
        return xxhash.xxh3_64_hexdigest(json.dumps(identity).encode())

    @property
    def side(self) -> int:
        """The width and height at which images are described."""
        if self.kind in ("classic", "histograms"):
            return HANDMADE_SIDE
        from scenequery.features.backbones.networks import BACKBONES

        return BACKBONES[self.kind].side

    def describe(self, images: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Packed patch features and packed embeddings, one row for each image."""
        patches, embeddings = zip(*self._unpacked(images), strict=True)
        return pack_patches(np.stack(patches)), pack_embeddings(np.stack(embeddings))

    def _unpacked(self, images: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        if self.kind in ("classic", "histograms"):
            from scenequery.features.handmade import classic_features, histogram_features
            from scenequery.features.texture import mrsar_features

            features = classic_features if self.kind == "classic" else histogram_features
            edges, fitted = np.array(self.texture_edges, np.float32), mrsar_features(images)
            return [features(*pair, edges, self.grid) for pair in zip(images, fitted, strict=True)]
        from scenequery.features.backbones.networks import BACKBONES, backbone_features

        return [backbone_features(pixels, BACKBONES[self.kind], self.grid) for pixels in images]
