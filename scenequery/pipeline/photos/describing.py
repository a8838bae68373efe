"""From decoded pictures to their features."""

from collections.abc import Sequence

import numpy as np

from scenequery.detectors.maps import as_levels
from scenequery.features.extractor import Extractor
from scenequery.features.grid import pool
from scenequery.features.packing import Features, pack_patches, unpack_patches
from scenequery.pipeline.photos.picture import Picture


def describe_pictures(extractor: Extractor, pictures: Sequence[Picture]) -> Features:
    grid = extractor.grid
    packed, embeddings = extractor.describe([(p.close_up or p).pixels for p in pictures])
    blank = np.zeros((len(pictures), grid * grid), np.uint8)
    for row, picture in enumerate(pictures):
        if picture.blank is not None:
            blank[row] = as_levels(pool(picture.blank, grid).clip(0, 1))
        if picture.close_up:
            [patches] = unpack_patches(packed[row : row + 1], grid)
            packed[row] = pack_patches(picture.close_up.to_frame(patches)[None])
    return Features(packed, embeddings, blank)
