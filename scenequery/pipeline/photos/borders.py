"""Black that is no part of the scene: bars along the sides, and the corners around a fisheye.

Darkness alone proves nothing, or a night sky would count. A border is also flat, and ends
abruptly along a straight line or an ellipse.
"""

import cv2
import numpy as np

DARKEST_SCENE = 32
"""No border is brighter than this. Video's black is 16, and a scan's or a sensor's a bit more."""
NOISE = 8
"""How far above its own level a border's pixels may be."""
CONTRAST = 20
"""How far above a border's level the scene beside it must be, to show an edge."""
STRAY = 0.06
"""The share of a border that a caption or a time stamp may light."""
MIN_BAR = 0.012
"""Lines thinner than this share of the frame are not bars."""
PAIRED_EDGE, CLEAR_EDGE, SKY_EDGE = 0.6, 0.75, 0.9
"""How much of its edge must show: for one of two equal bars, any bar, and a lone bar at the top."""


def black_border(pixels: np.ndarray) -> np.ndarray | None:
    """Each pixel's share of border, as (side, side) float32, or None if there is no border."""
    last = len(pixels) - 1
    if last < 16:
        return None
    corners = sorted(map(max, pixels[::last, ::last].reshape(4, 3).tolist()))
    if corners[1] > DARKEST_SCENE:  # Any border takes in two corners. Most photos stop here.
        return None
    red, green, blue = cv2.split(pixels)
    light = cv2.max(cv2.max(red, green), blue)
    if corners[2] <= DARKEST_SCENE and (outside := _outside_lenses(light, corners[1])) is not None:
        return outside
    return _bars(light)


def _bars(light: np.ndarray) -> np.ndarray | None:
    side = len(light)
    inward = (light, light[::-1], light.T, light.T[::-1])
    dark = top, bottom, left, right = [_dark_depth(lines) for lines in inward]
    if not any(dark) or top + bottom >= side - 4 or left + right >= side - 4:
        return None
    # A bar meets the scene only between the bars that cross it.
    spans = 2 * [slice(left, side - right)] + 2 * [slice(top, side - bottom)]
    facing = [lines[:, span] for lines, span in zip(inward, spans, strict=True)]
    edges = [_edge_share(lines, depth) for lines, depth in zip(facing, dark, strict=True)]

    if max(edges) < PAIRED_EDGE:
        return None
    inside = light[top : side - bottom, left : side - right]
    if inside.size < light.size / 2 and np.mean(inside <= NOISE) > 1 / 4:  # Lettering on black
        return None

    depths = np.zeros(4)
    for one, opposite in enumerate((1, 0, 3, 2)):
        # Of two equal bars, one may lie along a dark part of the scene.
        is_paired = abs(dark[one] - dark[opposite]) <= 1 and min(dark[one], dark[opposite]) > 0
        if edges[one] >= CLEAR_EDGE or (
            is_paired and max(edges[one], edges[opposite]) >= PAIRED_EDGE
        ):
            depths[one] = dark[one] + _dark_fraction(facing[one], dark[one])
    depths[depths < MIN_BAR * side] = 0
    found = np.flatnonzero(depths)
    if len(found) == 1:
        # A lone bar may be a wall in shadow or a night sky, unless it is pure black.
        one = int(found[0])
        if np.percentile(inward[one][: dark[one]], 60) > 0 or (one == 0 and edges[one] < SKY_EDGE):
            return None
    if not len(found):
        return None
    from_edge = (depths[:, None] - np.arange(side)).clip(0, 1)
    rows, columns = 1 - from_edge[::2] - from_edge[1::2, ::-1]
    return (1 - np.outer(rows, columns)).astype(np.float32)


def _dark_depth(lines: np.ndarray) -> int:
    """How many lines, from the first, are flat black but for a caption."""
    level = _level(lines)
    if level > DARKEST_SCENE or np.count_nonzero(lines[0] > level + NOISE) > lines.shape[1] / 4:
        return 0
    lit = (lines > level + NOISE).sum(axis=1, dtype=np.uint16) / lines.shape[1]
    before_scene = lit[: np.argmax(lit > min(0.5, 0.8 * lit.max()))]
    so_far = before_scene.cumsum() / np.arange(1, len(before_scene) + 1)
    # Compression rings in the lines next to the scene, so a bar's last need not be spotless.
    ends = np.flatnonzero((before_scene <= 0.25) & (so_far <= STRAY))
    return int(ends[-1]) + 1 if ends.size else 0


def _level(lines: np.ndarray) -> int:
    return int(np.sort(lines[0])[lines.shape[1] // 2])


def _edge_share(lines: np.ndarray, depth: int) -> float:
    """The share of its length along which a dark band ends at once in something brighter."""
    if not depth:
        return 0
    step = lines[depth + 1].astype(int) - lines[max(0, depth - 2)]
    return float(np.mean(step > CONTRAST))


def _dark_fraction(lines: np.ndarray, depth: int) -> float:
    """The share of bar in the line where it meets the scene."""
    mixed, scene = lines[depth : depth + 2].mean(axis=1) - _level(lines)
    return float(np.clip(1 - mixed / max(scene, 1), 0, 1))


def _outside_lenses(light: np.ndarray, level: int) -> np.ndarray | None:
    """The outside of one image circle, or of the two that a 360° camera puts side by side."""
    # The smallest corners worth finding reach this far along the sides.
    reach = len(light) // 20
    ends = [*range(reach + 1), *range(-reach - 1, 0)]
    if np.count_nonzero(light[:: len(light) - 1, ends] > level + NOISE) > len(ends) / 4:
        return None
    if (outside := _outside_ellipse(light, level)) is not None:
        return outside
    halves = []
    for half in np.array_split(light, 2, axis=1):
        if (outside := _outside_ellipse(half, level)) is None:
            return None
        halves.append(outside)
    return np.hstack(halves)


def _outside_ellipse(light: np.ndarray, level: int) -> np.ndarray | None:
    lit = light > level + CONTRAST
    if (ellipse := _fitted_ellipse(lit)) is None:
        return None
    centre, radii = ellipse
    size = np.array(light.shape[::-1])
    # A moon or a plate is round too, but leaves room on every side.
    if (abs(centre / size - 0.5) > 0.1).any() or (radii / size).max() < 0.44:
        return None
    x, y = ((np.arange(size[axis]) - centre[axis]) / radii[axis] for axis in (0, 1))
    radius = np.hypot(x, y[:, None])
    around, rim = light[radius > 1.05], light[(radius > 0.93) & (radius < 0.98)]
    if not around.size or not rim.size or np.mean(around > level + NOISE) > STRAY:
        return None
    if np.mean(rim > level + CONTRAST) < 0.7 or np.median(rim) < level + 2 * CONTRAST:
        return None
    return ((radius - 1) * radii.mean() + 0.5).clip(0, 1).astype(np.float32)


def _fitted_ellipse(lit: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The centre and radii, as (x, y), of the upright ellipse that outlines what is lit."""
    outlines, _ = cv2.findContours(lit.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    # The hull bridges the bays that dark trees cut into the circle.
    points = cv2.convexHull(max(outlines, key=cv2.contourArea)).reshape(-1, 2)
    size = np.array(lit.shape[::-1])
    points = points[((points > 0) & (points < size - 1)).all(axis=1)] - size / 2
    if len(points) < 12:
        return None
    # a x² + b y² + c x + d y = 1
    fit = np.linalg.lstsq(np.hstack([points**2, points]), np.ones(len(points)))[0]
    if (fit[:2] <= 0).any():
        return None
    centre = -fit[2:] / (2 * fit[:2])
    radii = np.sqrt((1 + fit[:2] @ centre**2) / fit[:2])
    misfit = np.abs(np.linalg.norm((points - centre) / radii, axis=1) - 1)
    return (centre + size / 2, radii) if misfit.mean() < 0.01 else None
