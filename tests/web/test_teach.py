"""Teach keeps every stroke, and takes back exactly the last thing."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import flower_patches

import scenequery
from scenequery.pipeline.config import TrainConfig

TEN = np.arange(100) < 10


@pytest.fixture
def lesson(collection):
    return collection.teach("roses")


@pytest.fixture
def first(collection):
    """The parameters for painting the first photo."""
    [digest] = collection.catalogue.digests_of([0])
    return {"view": "teach", "concept": "roses", "image": digest.hex()}


def patch(page, number):
    return page(".brush button").nth(number)


def shows(page, count):
    expect(page(".brush [aria-pressed=true]")).to_have_count(count)


def saved(lesson):
    return [int(painting.mask.sum()) for painting in lesson.paintings]


def test_a_concept_from_its_name_to_a_search(page, collection, held_out):
    page.visit().keyboard.press("4")
    page.fill("#concept", "<b>Flowers")
    page.keyboard.press("Enter")
    expect(page(".tile")).to_have_count(60)
    name = max(page.names(), key=lambda name: flower_patches(held_out, name).sum())
    page("#starters").get_by_label(name).click()
    for row in range(10):
        if len(columns := np.flatnonzero(flower_patches(held_out, name)[row])):
            patch(page, 10 * row + int(columns[0])).drag_to(
                patch(page, 10 * row + int(columns[-1]))
            )
    page.press("Enter")
    expect(page("#lesson-status")).to_have_text("1 photo painted; 1 with “<b>flowers”.")
    [painting] = collection.teach("<b>flowers").paintings
    assert (painting.mask == flower_patches(held_out, name).ravel()).all()
    page("#try").click()
    expect(page("#results").get_by_label(name)).to_be_visible()
    expect(page(".badge")).to_have_text("taught")


def test_undo_takes_back_exactly_the_last_thing_and_redo_restores_it(page, lesson, first):
    lesson.paint(0, TEN)
    page.visit(**first)
    patch(page, 20).click()
    page.press("Enter").press("c")
    patch(page, 55).click()
    shows(page.press("u"), 0)
    assert saved(lesson) == [11]
    while page("#undo").inner_text().startswith("Undo stroke"):
        page.press("u")
    page.reload()
    shows(page.settle().press("u"), 11)
    assert saved(lesson) == [10]
    shows(page.press("u"), 10)
    page.press("r").press("r")
    assert saved(lesson) == [11]


def test_strokes_outlast_leaving_a_second_tab_and_a_killed_server(
    command, tab, collection, first, model_file
):
    server = command(collection.folder, "--model", model_file)
    page, other = (tab(server.address).visit(**first) for _ in range(2))
    other.stop_polling()
    patch(page, 1).click()
    page.settle().click("nav >> text=Search")
    patch(other, 2).click()
    shows(other, 2)
    page.click("nav >> text=Teach")
    shows(page, 2)

    server.kill()
    patch(page, 3).click()
    expect(page.locator("#problem")).to_be_visible()
    page.goto("about:blank")
    command(collection.folder, "--model", model_file, port=server.port)
    shows(page.visit(view="teach", concept="roses"), 3)
    shows(other.visit(view="teach", concept="roses"), 3)


def test_paintings_are_listed_reviewed_and_removed_singly(page, lesson):
    for row in range(3):
        lesson.paint(row, np.arange(100) <= row)
    page.visit(view="teach", concept="roses").get_by_label("Review 001.jpg").click()
    shows(page, 2)
    page.get_by_label("Remove 000.jpg").click()
    expect(page("#paintings li")).to_have_count(2)
    assert saved(lesson) == [2, 3]
    page.press("u")
    assert sorted(saved(lesson)) == [1, 2, 3]


def test_an_export_does_without_a_deleted_photo_and_train_reads_it(
    page, lesson, collection, held_out, tmp_path
):
    for path in collection.paths(range(8)):
        lesson.paint(path, flower_patches(held_out, path) | TEN.reshape(10, 10))
    (collection.folder / "000.jpg").unlink()
    page.visit(view="teach", concept="roses")
    expect(page("#lesson-forecast")).to_contain_text(
        "leaves out the 1 painting whose photo is gone"
    )
    archive = shutil.copy(page.download("Export labels"), tmp_path / "labels.zip")
    config = TrainConfig(preset="classic", folds=2, epochs=1)
    model = scenequery.train(archive, config=config)
    assert (model.concepts, model.card["images"]) == (["roses"], 7)

    for path in collection.paths(range(1, 8)):
        Path(path).unlink()
    page("#export").click()
    expect(page.locator("#problem")).to_contain_text("Every painted image has moved or changed")


def test_forget_spares_other_folders_unless_told(page, lesson, photos, model):
    (other := scenequery.Collection(photos, model)).update()
    other.teach("roses").paint(0, np.arange(100) < 5)
    lesson.paint(0, TEN)
    page.visit(view="teach", concept="roses")
    for choice, left in (("Cancel", [5, 10]), ("Forget here", [5]), ("Forget everywhere", [])):
        page("#forget").click()
        expect(page.locator("#message")).to_contain_text("1 painting from other folders")
        page.locator("#message").get_by_role("button", name=choice).click()
        expect(page("#paintings li")).to_have_count(len(left))
        assert saved(lesson) == left


def test_a_removed_painting_can_still_be_forgotten_for_good(page, lesson, home):
    lesson.paint(0, TEN)
    lesson.erase(0)
    page.visit(view="teach", concept="roses")("#forget").click()
    page.locator("#message").get_by_role("button", name="Forget").click()
    expect(page("#undo")).to_be_disabled()
    assert b"000.jpg" not in (home / "labels.sqlite3").read_bytes()


def test_search_shows_an_override_which_another_model_does_not_have(page, tab, serve, collection):
    collection.teach("sky").paint(0, np.ones(100))
    assert "000.jpg" in page.visit(q="sky >95%").names()
    expect(page(".badge")).to_be_visible()
    expect(page("#notes")).to_contain_text("'sky' is as you taught it")

    named = replace(collection.model, landmarks=collection.model.landmarks[1:])
    other = tab(serve(scenequery.Collection(collection.folder, named))).visit(q="sky >95%")
    expect(other("#notes")).to_contain_text("'sky' is this model's own")
    expect(other(".badge")).to_be_hidden()
    assert "000.jpg" not in other.names()


def test_every_tap_paints(tab, serve, collection, first):
    page = tab(serve(collection), width=390, has_touch=True, is_mobile=True).visit(**first)
    for number in range(4):
        patch(page, number).tap()
    shows(page, 4)
    page("#save").tap()
    expect(page("#lesson-status")).to_contain_text("1 photo painted")


def test_a_fast_drag_and_the_keys_paint_and_a_right_click_does_not(page, first):
    patch(page.visit(**first), 50).click(button="right")
    for key in ("ArrowDown", "ArrowDown", "Space", "Shift+ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    shows(page, 3)
    patch(page, 90).drag_to(patch(page, 99))
    shows(page, 13)


def test_saving_in_the_middle_of_a_stroke_keeps_it(page, lesson, first):
    patch(page.visit(**first), 0).click()
    patch(page, 10).hover()
    page.mouse.down()
    patch(page, 19).hover()
    page.press("Enter").mouse.up()
    assert saved(lesson) == [11] and not page.settle()("text=not saved").count()


def test_a_held_key_or_a_double_click_saves_one_painting(page, lesson, first):
    def is_ready():
        expect(page("#save")).to_have_attribute("aria-disabled", "false")

    patch(page.visit(**first), 0).click()
    for _ in range(3):
        is_ready()
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert len(saved(lesson)) == 1
    is_ready()
    page("#save").dblclick(delay=100)
    is_ready()
    assert len(saved(lesson)) == 2
