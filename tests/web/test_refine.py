"""Refine keeps every answer, and acts on none that the user has not seen."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import mask_of

import scenequery
from scenequery.pipeline.index.store import Records
from scenequery.pipeline.photos.listing import content_digest


@pytest.fixture
def has_wall(held_out):
    return lambda name: (mask_of(held_out, name) == 2).mean() > 0.1


@pytest.fixture
def example(collection):
    """The parameters of a refinement from the photo with the most wall."""
    path = Path(scenequery.search(collection, "brick wall >20%").paths[0])
    return {"view": "refine", "like": content_digest(path).hex()}


def answers(page, count):
    expect(page(".quiz [role=status]")).to_contain_text(f"{count} answer")


def test_answers_outlast_a_reload_another_photo_a_drag_a_tab_and_a_kill(
    command, tab, collection, example, has_wall, model_file
):
    server = command(collection.folder, "--model", model_file)
    page = tab(server.address).visit(**example)
    page.answer(has_wall, 2)
    seen = page.question(), page.names()
    page.reload()
    assert (page.settle().question(), page.names()) == seen

    page(".open").first.drag_to(page(".open").nth(4))
    page(".open").nth(1).click()
    page.locator("#large-actions >> text=More like this").click()
    answers(page, 0)
    page.go_back()
    answers(page, 2)
    tab(server.address).visit(**example).press("n")
    answers(page, 3)

    server.kill()
    page.press("y")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    answers(page, 3)
    again = tab(command(collection.folder, "--model", model_file).address).visit(view="refine")
    again(".saved a").click()
    answers(again, 3)


def test_an_upload_is_kept_listed_and_deleted(page, photos, home):
    page.visit(view="refine").set_input_files("#upload", photos / "000.jpg")
    answers(page, 0)
    (photos / "000.jpg").unlink()
    page.press("y").press("u").visit(view="refine")
    expect(page(".saved img")).to_have_js_property("naturalWidth", 160)
    page(".saved button").click()
    page.locator("#message >> text=Delete").last.click()
    expect(page(".saved li")).to_have_count(0)
    assert b"JFIF" not in (home / "labels.sqlite3").read_bytes()


def test_results_go_on_past_the_answered_and_can_be_exported(page, collection, example, has_wall):
    asked = page.visit(**example).answer(has_wall, 2)
    page(".tile").first.get_by_label("Yes").click()
    answers(page, 3)
    assert len({*page.scroll_through(66)} - {*asked}) == 66
    page(".shelves >> text=Yes or likely").click()
    likely = page.settle().names()
    assert page.downloaded_names() == likely and sum(map(has_wall, likely)) > len(likely) / 2
    page(".shelves [value=yes]").click()
    count = len(page.settle().names())
    page(".tile").first.get_by_label("Yes").click()
    expect(page(".tile")).to_have_count(count - 1)


def test_only_nos_push_the_rejected_kind_down(page, has_wall):
    before = page.visit(view="refine", q="sky >20%").names()
    rejected = [name for name in before if has_wall(name)][:5]
    for count, name in enumerate(rejected, 1):
        page(f".tile[data-name='{name}']").get_by_label("No").click()
        answers(page, count)
    assert not any(map(has_wall, page.names()[:5]))


def test_a_copy_of_the_example_is_not_asked_about(page, collection, example):
    [row] = collection.catalogue.rows_of(bytes.fromhex(example["like"]))
    shutil.copy(collection.paths([row])[0], collection.folder / "copy.jpg")
    expect(page.visit(**example).locator("#folder")).to_contain_text("71 photos")
    assert "copy.jpg" not in page.answer(lambda name: False, 3) + page.names()
    refused = {"like": example["like"], "image": example["like"], "said": "no"}
    assert page.request.post(f"{page.address}api/interviews/refine/steps", params=refused).ok
    assert len(page.visit(**example).answer(lambda name: False, 1)) == 1


@pytest.fixture
def large(collection, model):
    """1,330 photos: the 70, and variations whose features are stored here and not computed."""
    store, random, paths = (
        collection.index.store,
        np.random.default_rng(0),
        collection.paths(range(70)),
    )
    real = store.features(model, collection.catalogue.digests_of(range(70)))
    for number in range(18):
        (folder := collection.folder / f"{number:02}").mkdir()
        for path in map(Path, paths):
            (folder / path.name).write_bytes(path.read_bytes() + bytes([number]))
        looks = (real.embeddings + random.integers(-4, 5, real.embeddings.shape)).astype(np.int8)
        digests = [content_digest(folder / Path(path).name) for path in paths]
        with store.database.transaction() as connection:
            store.save(connection, Records.of(model, digests, replace(real, embeddings=looks)))
    collection.update()


def test_undo_leaves_no_trace_among_more_than_1200_photos(example, large, page, has_wall):
    page.visit(**example).answer(has_wall, 2)
    before = page.question(), page.names()
    page.answer(lambda name: not has_wall(name), 1)
    after_slip = page.question()
    assert page.names() != before[1]
    assert (page.press("u").question(), page.names()) == before
    page.answer(lambda name: not has_wall(name), 1)
    assert page.question() == after_slip


def test_the_order_of_conditions_does_not_matter_and_a_key_answers_for_a_focused_photo(page):
    second = page.visit(view="refine", q="sky, grass").names()[1]
    for key in ("g", "ArrowRight", "n"):
        page.keyboard.press(key)
    answers(page, 1)
    assert page.visit(view="refine", q="grass, sky", shelf="no").names() == [second]


def test_a_lost_example_leaves_the_way_to_the_others_open(page):
    page.visit(view="refine", q="sky").press("n").visit(view="refine", like="0" * 32)
    expect(page(".mistake")).to_contain_text("no longer in the folder")
    expect(page(".saved a")).to_contain_text("sky")


def test_a_photo_that_cannot_be_opened_waits_for_its_return(page, example):
    page.route(pictures := "**/api/images/*size=large", lambda route: route.abort())
    page.visit(**example).press("s").keyboard.press("y")
    expect(page(".quiz .lost")).to_be_visible()
    page.unroute(pictures)
    answers(page.press("n"), 1)
    expect(page(".shelves [value=yes]")).to_have_text("Yes 0")


def test_a_skipped_photo_returns(page):
    page.visit(view="refine", q="sky >10%", top=3)
    skipped = page.question()
    assert skipped not in page.press("s").answer(lambda name: True, 2)
    assert page.question() == skipped


def test_an_answer_that_the_others_contradict_is_asked_again(page, example, has_wall):
    names = page.visit(**example).names()
    slip, *others = [name for name in names if has_wall(name)][:7]
    for count, name in enumerate([*others, slip], 1):
        page(f".tile[data-name='{name}']").get_by_label("No" if name == slip else "Yes").click()
        answers(page, count)
    page.reload()
    expect(page(".quiz [role=status]")).to_contain_text(
        f"your No is unlike your other answers · 7 answers · {slip}"
    )
    page.press("y")
    expect(page(".shelves [value=no]")).to_have_text("No 0")


def test_nothing_unseen_is_answered_or_undone(page, example):
    def is_ready():
        expect(page(".quiz .yes")).to_have_attribute("aria-disabled", "false")

    page.visit(**example)
    for key, count in (("y", 1), ("n", 2), ("u", 1)):
        for _ in range(3):  # After the first, these are a held key's repeats.
            is_ready()
            page.keyboard.down(key)
        page.keyboard.up(key)
        answers(page.settle(), count)

    is_ready()
    page(".quiz .no").dblclick(delay=100)
    is_ready()
    answers(page, 2)

    held = []
    page.route("**/api/images/*size=large", lambda route: held.append(route))
    page.press("n").wait_for_timeout(300)
    page.keyboard.press("n")
    answers(page.settle(), 3)
    page.unroute_all(behavior="ignoreErrors")

    page.set_viewport_size({"width": 390, "height": 700})
    page.visit(**example)(".tile").nth(30).scroll_into_view_if_needed()
    answers(page.press("y"), 3)
    expect(page(".quiz .stage")).to_be_in_viewport()
