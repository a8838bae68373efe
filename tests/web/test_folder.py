"""The page follows the folder."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

import scenequery
from scenequery.pipeline.photos import decoding


def test_added_deleted_and_edited_photos_show_by_themselves(page, collection, photos, model):
    first, second, *_ = page.visit(q="sky >50%").names()
    [(_, grassy), *_] = sorted(
        (m.coverage["sky"], m.path) for m in scenequery.search(collection, "sky <9%")
    )
    (collection.folder / first).unlink()
    shutil.copy(grassy, collection.folder / second)
    shutil.copytree(photos, collection.folder / "new")
    expect(page.locator("#folder")).to_have_text("81 photos · album")
    paths = scenequery.search(collection.folder, "sky >50%", model=model).paths
    expected = [os.path.relpath(path, collection.folder) for path in paths]
    expect(page(".tile")).to_have_count(len(expected))
    expect(page(f".tile[data-name='{second}']")).to_have_count(0)
    assert page.names() == expected and first not in expected and any("new" in n for n in expected)


def test_a_change_that_sends_no_notice_is_found_too(page, collection, photos, tmp_path):
    (linked := tmp_path / "linked").mkdir()
    (collection.folder / "drive").symlink_to(linked)
    page.visit()
    shutil.copy(photos / "000.jpg", linked)
    expect(page("#count")).to_have_text("71 photos")


def test_an_unplugged_folder_is_said_to_be_and_stays_searchable(page, collection):
    page.visit()
    away = collection.folder.rename(collection.folder.with_name("away"))
    expect(page.locator("#indexing-problem")).to_contain_text("There is no folder")
    assert page.visit(q="sky >50%").names()
    away.rename(collection.folder)
    page.click("#retry")
    expect(page.locator("#indexing-problem")).to_be_hidden()


@pytest.fixture
def held_up(collection, photos, monkeypatch):
    """70 photos are indexed, and 12 that sort among them wait for the event."""
    go_on, read = threading.Event(), decoding.read_picture
    monkeypatch.setattr(decoding, "read_picture", lambda *given: go_on.wait() and read(*given))
    for photo in photos.iterdir():
        shutil.copy(photo, collection.folder / f"{photo.stem}-late.jpg")
    yield go_on
    go_on.set()


def test_count_grid_and_download_are_one_answer_during_indexing(held_up, page):
    page.visit(q="sky 0-100%")
    expect(page.locator("#folder")).to_contain_text("Indexing")
    page.stop_polling()
    held_up.set()
    other = page.context.new_page()
    other.goto(page.address)
    expect(other.locator("#count")).to_have_text("82 photos")
    assert page("#count").inner_text() == "70 photos"
    assert page.scroll_through(70) == page.downloaded_names() and len({*page.names()}) == 70


def test_starters_and_a_refinement_take_in_later_photos(held_up, page, tab, collection):
    [digest] = collection.catalogue.digests_of([0])
    page.visit(view="refine", like=digest.hex()).press("n")
    teach = tab(page.address).visit(view="teach", concept="roses")
    expect(page(".shelves button").first).to_have_text("Suggested 68")
    asked = page.question()
    held_up.set()
    expect(page(".shelves button").first).to_have_text("Suggested 80")
    assert page.question() == asked
    expect(teach(".tile[data-name$='late.jpg']").first).to_be_attached()
    assert len({*teach.scroll_through(82)}) == len(teach.names()) == 82


def test_the_page_outlives_a_server_that_is_killed_while_indexing(
    command, tab, training_set, model_file, tmp_path
):
    folder = shutil.copytree(training_set / "images", tmp_path / "slow")
    server = command(folder, "--model", model_file)
    page = tab(server.address).visit()
    server.kill()
    expect(page.locator("#problem")).to_contain_text("does not answer")
    expect(page.locator("#progress")).to_be_hidden()
    command(folder, "--model", model_file, port=server.port)
    expect(page("#count")).to_have_text("60 photos")
    for gone in ("#problem", "#progress"):
        expect(page.locator(gone)).to_be_hidden()


def test_a_failed_download_is_named(command, tab, photos, tmp_path):
    class Missing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Missing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        empty = dict.fromkeys(
            ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"), str(tmp_path / "cache")
        )
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "SCENEQUERY_WEIGHTS": ""}
        page = tab(command(photos, env=os.environ | empty | settings).address).visit()
        expect(page.locator("#indexing-problem")).to_contain_text("Could not download")
        expect(page("#count")).to_have_text("Nothing is indexed yet")
        hub.shutdown()


def test_no_update_on_a_new_folder_says_what_to_do(cli, photos):
    assert "Leave out --no-update" in cli("serve", photos, "--no-update", status=2).stderr


def test_unreadable_files_can_be_listed(page, collection):
    name = "<img src=x onerror=alert(1)>.jpg"
    Path(collection.folder, name).write_text("not a photo")
    page.visit().get_by_text("1 unreadable").click()
    expect(page.locator("#message li")).to_contain_text(name)
