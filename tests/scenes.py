"""Made-up landscapes with exact masks: sky above grass, often a wall, sometimes a flower bed."""

import numpy as np
from PIL import Image

CLASSES = ["sky", "grass", "brick wall", "background"]
HEIGHT, WIDTH = 120, 160
FLOWERS = 3


def scene(random):
    """An RGB picture and its mask of class ids. The flower bed is the background class."""
    mask = np.ones((HEIGHT, WIDTH), np.uint8)
    mask[: random.integers(0, 85)] = 0
    for class_id, chance in ((2, 0.6), (FLOWERS, 0.3)):
        if random.random() < chance:
            top, left = random.integers(20, 70), random.integers(0, 100)
            mask[top : top + random.integers(30, 70), left : left + random.integers(40, 90)] = (
                class_id
            )
    colours = np.array([[110, 160, 230], [60, 140, 50], [170, 80, 60], [230, 60, 220]])
    roughness = np.array([2, 22, 10, 30])
    clouds = Image.fromarray(random.integers(0, 256, (12, 16), np.uint8))
    light = (np.asarray(clouds.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)) - 128.0) / 8
    grain = random.normal(size=mask.shape) * roughness[mask] + light
    picture = (colours + random.normal(0, 12, colours.shape))[mask] + grain[..., None]
    return picture.clip(0, 255).astype(np.uint8), mask


def write_photos(folder, count, seed):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for number in range(count):
        Image.fromarray(scene(random)[0]).save(folder / f"{number:03}.jpg", quality=92)
    return folder


def write_dataset(folder, count, seed):
    write_photos(folder / "images", count, seed)
    (folder / "masks").mkdir()
    random = np.random.default_rng(seed)
    for number in range(count):
        Image.fromarray(scene(random)[1]).save(folder / "masks" / f"{number:03}.png")
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return folder


def mask_of(dataset, image):
    return np.asarray(Image.open(dataset / "masks" / f"{str(image)[-7:-4]}.png"))


def flower_patches(dataset, image):
    return (mask_of(dataset, image) == FLOWERS).reshape(10, 12, 10, 16).mean(axis=(1, 3)) >= 0.5
