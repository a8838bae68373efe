"""Training and indexing."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import scenequery
from benchmarks import inputs, peers
from benchmarks.inputs import DATA, WORK
from benchmarks.measuring import Cost, command, heading, python, row, timed
from scenequery.features.backbones.networks import run
from scenequery.features.packing import Features
from scenequery.pipeline.index.file_table import File, FileTable
from scenequery.pipeline.index.store import Records, Store
from scenequery.pipeline.photos.decoding import read_square

SCENE_SIDE = 88 * 512
WALK = """
import os, sys
def walk(folder):
    for entry in os.scandir(folder):
        if entry.name[0] != ".":
            walk(entry.path) if entry.is_dir() else entry.stat()
walk(sys.argv[1])
"""


def training() -> None:
    heading("Training")
    costs = {}
    for preset in ("fast", "accurate", "classic", "paper"):
        cost = command("train", DATA / "stanford/train", "--preset", preset, "-o", WORK / preset)
        costs[preset] = row(f"train `{preset}` on Stanford", "command", cost)
    cost = command("train", inputs.repeated_stanford(10), "-o", WORK / "large")
    row(
        "train on ten times as many",
        "command",
        cost,
        f"{cost.seconds / costs['fast'].seconds:.1f}x the time",
    )
    test = (DATA / "stanford/test", "--model", WORK / "fast")
    row("evaluate on Stanford", "command", command("evaluate", *test))
    row("calibrate on Stanford", "command", command("calibrate", *test, "-o", WORK / "calibrated"))


def indexing() -> None:
    heading("Indexing")
    small, rates = inputs.photos(5000), {}
    for name, label in peers.NETWORKS.items():
        if rate := peers.network_rate(name):
            rates[label.partition(",")[0]] = rate
            row(f"{label}, random weights", "network only", Cost(1 / rate), f"{rate:.1f} images/s")
    floor = peers.floor(small)
    row("floor, 5,000 small JPEGs", "Python", floor, f"{5000 / floor.seconds:.0f} images/s")
    base = _fresh_index(small, repeats=3)
    ratios = [f"{5000 / base.seconds / rate:.1f}x {name}" for name, rate in rates.items()]
    summary = [f"{5000 / base.seconds:.0f} images/s", *ratios, _share_of(floor, base)]
    row("index 5,000 small JPEGs", "command", base, "; ".join(summary))
    with tempfile.TemporaryDirectory(dir=WORK) as index:
        cost = timed(lambda: scenequery.index(small, index=index))
        stored = sum(
            path.stat().st_size for path in Path(index).rglob("*") if "-wal" not in path.name
        )
        row("the same", "Python", cost, f"{stored / 5000 / 1000:.1f} KB an image")
    for preset in ("classic", "paper"):
        if not (WORK / preset).exists():
            scenequery.train(DATA / "stanford/train", WORK / preset, preset=preset)
        cost = _fresh_index(small, "--model", WORK / preset, repeats=3)
        row(
            f"the same with `{preset}`",
            "command",
            cost,
            f"{cost.seconds / base.seconds:.2f}x the time",
        )
    cost = _fresh_index(inputs.photos(50_000))
    time, memory = cost.seconds / base.seconds, cost.megabytes / base.megabytes
    row("index 50,000", "command", cost, f"{time:.1f}x the time; {memory:.2f}x the memory")
    large = inputs.photos(300, (4000, 3000))
    floor, cost = peers.floor(large), _fresh_index(large)
    row("index 300 12-megapixel JPEGs", "command", cost, _share_of(floor, cost))
    _budget(small)


def tiles() -> None:
    heading("Tiles")
    usual = 5000 / _fresh_index(inputs.photos(5000)).seconds
    cost, count = _fresh_index(inputs.geotiff(SCENE_SIDE), "--tile", 256), (SCENE_SIDE // 256) ** 2
    rate = count / cost.seconds
    row(
        f"index a 2-gigapixel GeoTIFF, {count:,} tiles",
        "command",
        cost,
        f"{rate:.0f} tiles/s; {rate / usual:.0%} of the rate for small JPEGs",
    )


def checking() -> None:
    heading("Unchanged folders")
    options = ("--index", WORK / "index")
    numpy = python("-c", "import numpy", repeats=9)
    cost = command(
        "search", inputs.indexed(inputs.photos(1000)).folder, "sky 20-40%", *options, repeats=9
    )
    row(
        "search 1,000 images again",
        "command",
        cost,
        f"{cost.seconds / numpy.seconds:.1f}x `import numpy`",
    )
    folder = inputs.indexed(inputs.linked_photos(100_000)).folder
    walk, cost = (
        python("-c", WALK, folder, repeats=5),
        command("index", folder, *options, repeats=5),
    )
    row("check 100,000 files", "command", cost, f"{cost.seconds / walk.seconds:.1f}x a bare walk")
    (folder / "new.jpg").write_bytes(inputs.sources()[0].read_bytes())
    row("the same with one new file", "command", command("index", folder, *options))
    (folder / "new.jpg").unlink()


def scaling() -> None:
    heading("What a cluster cannot spread")
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        cost = _fresh_index(
            inputs.photos(5000), "--scheduler", cluster.scheduler_address, repeats=3
        )
    row("index 5,000 on two local workers", "command", cost, f"{5000 / cost.seconds:.0f} images/s")

    real = inputs.indexed(inputs.photos(5000))
    features = real.index.store.features(real.model, real.catalogue.digests_of(range(500)))
    random = np.random.default_rng(0)
    batches = ([random.bytes(16) for _ in range(len(features))] for _ in range(40))
    records = [Records.of(real.model, digests, features) for digests in batches]
    with tempfile.TemporaryDirectory(dir=WORK) as index:
        store = Store(index)
        table = FileTable(store.database, real.folder)

        def write() -> None:
            for batch in records:
                files = [File(d.hex(), 1, d) for d in batch.digests if not store.has(real.model, d)]
                with store.database.transaction() as connection:
                    store.save(connection, batch)
                    table.save(connection, files)

        cost = timed(write)
    row("look up and write 20,000 records", "Python", cost, f"{20_000 / cost.seconds:.0f} images/s")

    large = inputs.perturbed(1_000_000)
    shutil.rmtree(large.index.home, ignore_errors=True)
    cost, size = timed(large.index.refresh), large.catalogue.path.stat().st_size
    row(
        "build the catalogue of 1,000,000",
        "Python",
        cost,
        f"{size / len(large):.0f} bytes an image",
    )
    large.index.files.save_facts([])  # Changes nothing but the revision.
    row("rebuild it after a change", "Python", timed(large.index.refresh))


def segmentation() -> None:
    heading("scikit-image's trainable segmentation")
    f1, rate = peers.trainable_segmentation()
    row("one image, Stanford", "Python", Cost(1 / rate), f"{rate:.1f} images/s; F1 {f1:.2f}")


def _fresh_index(folder: Path, *options: object, repeats: int = 1) -> Cost:
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=WORK) as index:
            costs.append(command("index", folder, "--index", index, *options))
    return sorted(costs, key=lambda cost: cost.seconds)[repeats // 2]


def _share_of(floor: Cost, cost: Cost) -> str:
    return f"{floor.seconds / cost.seconds:.0%} of the floor's rate"


def _budget(folder: Path) -> None:
    model, session = scenequery.Model.load(), peers.bare_backbone()
    images = [read_square(path, model.extractor.side) for path in sorted(folder.glob("000/*"))[:16]]
    blank = np.zeros((len(images), model.patches), np.uint8)
    with threadpool_limits(1):
        pairs = [
            (
                timed(lambda: [run(session, image) for image in images]).seconds,
                timed(
                    lambda: model.encode(Features(*model.extractor.describe(images), blank))
                ).seconds,
            )
            for _ in range(30)
        ]
    bare, whole = np.median(pairs, axis=0) / len(images)
    row(
        "features and detector, one image",
        "one core",
        Cost(whole),
        f"{whole / bare:.2f}x the bare backbone",
    )
