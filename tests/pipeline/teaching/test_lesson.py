import shutil

import numpy as np
import pytest
from scenes import FLOWERS, flower_patches, mask_of
from threadpoolctl import threadpool_info, threadpool_limits

import scenequery
from scenequery import Collection, SceneQueryError
from scenequery.pipeline.datasets.dataset import read_datasets
from scenequery.pipeline.teaching import pupil
from scenequery.pipeline.teaching.paintings import LabelStore


@pytest.fixture
def lesson(collection, held_out):
    lesson = collection.teach("Flower Bed")
    showing = [p for p in collection.paths(range(70)) if flower_patches(held_out, p).sum() > 8]
    for path in showing[:2]:
        lesson.paint(path, flower_patches(held_out, path))
    for _ in range(6):
        offer = lesson.offer()
        lesson.paint(offer.row, flower_patches(held_out, offer.path))
    return lesson


def test_a_taught_concept_works_in_every_kind_of_query(
    lesson, collection, held_out, model_file, cli
):
    found = set(scenequery.search(collection, "flower bed >5%").paths)
    wanted = {
        p for p in collection.paths(range(70)) if (mask_of(held_out, p) == FLOWERS).mean() > 0.05
    }
    assert len(found ^ wanted) <= 3
    assert len(scenequery.search(collection, "flower bed + sky >30%, grass >10%")) > 10
    assert len(scenequery.search(collection, "flower bed 5-40%", method="interleaved")) > 5
    printed = cli("search", collection.folder, "flower bed >5%", "--model", model_file)
    assert set(printed.stdout.splitlines()) == found


def test_the_forecast_waits_for_a_fair_sample(lesson, collection, held_out):
    assert (
        lesson.status.fair >= 2 and scenequery.search(collection, "flower bed >5%").forecast.reason
    )
    for _ in range(lesson.status.needed_for_forecast):
        offer = lesson.offer(random=True)
        lesson.paint(offer.row, flower_patches(held_out, offer.path))
    assert lesson.status.needed_for_forecast == 0
    assert scenequery.search(collection, "flower bed >5%").forecast.precision > 0.5


def test_labels_survive_a_lost_index_and_a_moved_folder(lesson, collection, model, home, photos):
    before = [match.coverage for match in scenequery.search(collection, "flower bed >5%")]
    shutil.rmtree(home / "index")
    assert len(scenequery.search(photos, "flower bed 0-100%", model=model)) == 12
    moved = collection.folder.rename(collection.folder.with_name("moved"))
    assert [m.coverage for m in scenequery.search(moved, "flower bed >5%", model=model)] == before


def test_a_concept_covers_new_images_and_opens_no_original(lesson, collection, photos, model):
    scenequery.search(collection, "flower bed >5%")
    shutil.copytree(photos, collection.folder / "new")
    collection.update()
    shutil.rmtree(collection.folder)
    assert (
        len(scenequery.search(collection.folder, "flower bed 0-100%", model=model, update=False))
        == 82
    )


def test_exported_labels_are_a_dataset(lesson, tmp_path):
    dataset = read_datasets(lesson.export(tmp_path / "out"))
    assert dataset.concepts == ["flower bed"] and dataset.known.min() == 1
    painted = sorted(painting.mask.tolist() for painting in lesson.paintings)
    assert sorted((dataset.present[..., 0] > 0.5).tolist()) == painted
    with pytest.raises(SceneQueryError, match="not empty"):
        lesson.export(tmp_path / "out")


def test_correcting_a_concept_starts_from_the_model_and_stays_in_its_collection(
    collection, photos, model
):
    before = set(scenequery.search(collection, "sky 20-50%").paths)
    lesson = collection.teach("sky")
    offer = lesson.offer()
    assert offer.guess.shape == (10, 10)
    lesson.paint(offer.row, offer.guess >= 0.5)
    after = scenequery.search(collection, "sky 20-50%")
    assert after.plan["taught"] == ["sky"] and before ^ set(after.paths) <= {offer.path}
    assert after.forecast.precision_interval
    assert collection.coverage([["sky"]])[0][offer.row] / 65535 == pytest.approx(
        (offer.guess >= 0.5).mean(), abs=1e-4
    )
    assert scenequery.search(photos, "sky 20-50%", model=model).plan["taught"] == []
    lesson.erase(offer.row)
    assert set(scenequery.search(collection, "sky 20-50%").paths) == before


def test_one_painted_image_is_enough_to_search(collection, held_out):
    path = max(collection.paths(range(70)), key=lambda p: flower_patches(held_out, p).sum())
    collection.teach("flowers").paint(path, flower_patches(held_out, path))
    for query in ("flowers >10%", "flowers + brick wall >10%", "flowers >10%, grass"):
        assert path in scenequery.search(collection, query).paths


def test_a_name_that_looks_like_a_formula_survives_export(collection, model, tmp_path):
    collection.teach("=1+1").paint(0, np.arange(100) < 30)
    exported = Collection(collection.folder, model).teach("=1+1").export(tmp_path / "out")
    assert ",'=1+1" in (exported / "labels.csv").read_text()
    assert read_datasets(exported).mean_coverage() == pytest.approx({"=1+1": 30})


def test_the_one_label_file_is_whole_after_every_save(collection, home, tmp_path):
    (backup := tmp_path / "backup").mkdir()
    for row in range(3):
        collection.teach("flowers").paint(row, np.arange(100) < 30)
        shutil.copy(home / "labels.sqlite3", backup)
        assert len(LabelStore(backup).paintings("flowers")) == row + 1


def test_forgetting_leaves_nothing_of_the_painted_images(lesson, collection, home):
    scenequery.search(collection, "flower bed >5%")
    rows = [collection.catalogue.rows_of(p.digest)[0] for p in lesson.paintings]
    looks = [bytes(look) for look in collection.catalogue.embeddings[rows]]
    assert all(look in (home / "labels.sqlite3").read_bytes() for look in looks)
    lesson.forget()
    assert not any(look in (home / "labels.sqlite3").read_bytes() for look in looks)
    assert not list(home.glob("index/taught/*")) and collection.taught_concepts == []


def test_searching_does_not_write_to_the_labels(lesson, collection, home):
    before = (home / "labels.sqlite3").read_bytes()
    scenequery.search(collection, "flower bed >5%")
    assert (home / "labels.sqlite3").read_bytes() == before


def test_the_order_of_a_sum_does_not_matter(lesson, collection):
    first, second = (
        scenequery.search(collection, f"{a} + {b} >30%")
        for a, b in (("sky", "flower bed"), ("flower bed", "sky"))
    )
    assert (first.paths, first.forecast) == (second.paths, second.forecast)


def test_corrections_that_agree_carry_over_to_other_images(collection, held_out, model):
    paths, lesson = collection.paths(range(70)), collection.teach("brick wall")
    beds = sorted(paths, key=lambda path: -flower_patches(held_out, path).sum())[:12]
    for path in beds[::2]:  # This user counts flower beds as wall.
        lesson.paint(path, (lesson.look(path).guess >= 0.5) | flower_patches(held_out, path))
    reopened = Collection(collection.folder, model)
    guesses = [
        reopened.teach("brick wall").look(p).guess[flower_patches(held_out, p)] for p in beds[1::2]
    ]
    assert np.concatenate(guesses).mean() > 0.6
    assert scenequery.search(reopened, "brick wall >10%").forecast.precision_interval
    assert len(scenequery.search(reopened, "brick wall 10-40%", method="interleaved"))


def test_any_edits_can_be_undone_to_the_start_and_redone_to_the_end(collection):
    lesson, random = collection.teach("flowers"), np.random.default_rng(0)

    def state():
        drafts = {digest: draft.patches for digest, draft in lesson.journal.drafts().items()}
        return {*lesson.paintings}, drafts, lesson.journal.skipped(), lesson.journal.to_undo()

    states = [state()]
    while len(states) < 30:
        row, (before, after) = int(random.integers(3)), random.random((2, 100)) < 0.5
        action, *given = [
            (lesson.stroke, before, after),
            (lesson.paint, after),
            (lesson.erase,),
            (lesson.skip,),
        ][random.integers(4)]
        action(row, *given)
        states += [state()] * (state() != states[-1])
    for turn, expected in (
        (lesson.journal.undo, states[-2::-1]),
        (lesson.journal.redo, states[1:]),
    ):
        assert [turn() and state() for _ in expected] == expected
        assert turn() is None


def test_undo_does_not_wipe_what_another_folder_has_painted_since(collection, model, tmp_path):
    collection.teach("flowers").paint(0, np.arange(100) < 10)
    (other := Collection(shutil.copytree(collection.folder, tmp_path / "copy"), model)).update()
    other.teach("flowers").paint(0, np.arange(100) < 20)
    with pytest.raises(SceneQueryError, match="from another folder since"):
        collection.teach("flowers").journal.undo()
    assert [p.mask.sum() for p in collection.teach("flowers").paintings] == [20]
    assert collection.teach("flowers").journal.to_undo() is None


def test_a_zipped_export_is_a_dataset_with_or_without_its_folder(lesson, tmp_path, monkeypatch):
    folder = lesson.export(tmp_path / "out")
    for name, where in (("flat", (folder,)), ("wrapped", (tmp_path, "out"))):
        archive = shutil.make_archive(tmp_path / name, "zip", *where)
        assert read_datasets(archive).mean_coverage() == read_datasets(folder).mean_coverage()
    (cut := tmp_path / "cut.ZIP").write_bytes((tmp_path / "flat.zip").read_bytes()[:-40])
    with pytest.raises(SceneQueryError, match="Cannot unpack"):
        read_datasets(cut)
    monkeypatch.setattr("scenequery.pipeline.datasets.formats.archives.MOST_BYTES", 1000)
    with pytest.raises(SceneQueryError, match="Unpack it"):
        read_datasets(archive)


def test_a_save_trains_on_one_blas_thread(lesson, monkeypatch):
    threads, fit = [], pupil.fit_network

    def counting(*given, **options):
        threads.extend(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        return fit(*given, **options)

    monkeypatch.setattr(pupil, "fit_network", counting)
    with threadpool_limits(2):
        lesson.paint(0, np.arange(100) < 10)
        lesson.offer()
        lesson.source()
    assert {*threads} == {1}
