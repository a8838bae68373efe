"""The three flows in Chromium, against the real command."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from scenes import flower_patches

import scenequery

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
ODD_NAME = "<img src=x onerror=alert(1)>.jpg"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def server(held_out, model_file, tmp_path):
    folder = shutil.copytree(held_out / "images", tmp_path / "photos")
    shutil.copy(folder / "000.jpg", folder / ODD_NAME)
    command = [
        sys.executable,
        "-m",
        "scenequery",
        "serve",
        folder,
        "--port",
        "0",
        "--model",
        model_file,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        process.address = re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0]
        process.folder = folder
        yield process
        process.kill()


@pytest.fixture
def page(browser, server):
    page, errors = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(server.address)
    expect(page.locator("#count")).to_have_text("71 images")
    yield page
    page.close()
    assert errors == []


def test_a_word_in_the_query_gets_a_slider(page):
    expect(page.get_by_label("blank, most")).to_have_count(0)
    page.fill("#query", "blank <20%")
    expect(page.get_by_label("blank, most")).to_have_value("20")
    expect(page.locator("#sliders .slider").first).to_contain_text("blank")


def test_search(page, server, model):
    page.locator("#more").scroll_into_view_if_needed()
    expect(page.locator("#results .card").last).to_contain_text(ODD_NAME)

    page.fill("#query", "skye")
    expect(page.locator("#query-problem")).to_contain_text("nearest is 'sky'")
    page.fill("#query", "sky 20-40%")
    expect(page.locator("#forecast")).to_contain_text("of them right")
    expect(page.locator("#read-as")).to_have_text("Read as: sky 20-40%")
    page.get_by_label("sky, most").fill("60")
    expect(page).to_have_url(re.compile(r"q=sky\+20-60"))
    page.reload()
    expected = scenequery.search(server.folder, "sky 20-60%", model=model).paths
    expect(page.locator("#results .card")).to_have_count(len(expected))
    with page.expect_download() as download:
        page.click("#download-txt")
    assert download.value.path().read_text().splitlines() == expected

    page.check("#overlays")
    expect(page.locator("#results .photo svg").first).to_be_visible()
    page.locator("#results .frame").first.click()
    expect(page.locator("#large img")).to_be_visible()
    page.keyboard.press("Escape")
    page.click("#curve", position={"x": 50, "y": 8})
    expect(page).to_have_url(re.compile("top="))
    assert page.locator("#results .card").count() < len(expected)


def test_refine(page, photos):
    page.locator("#results .card").first.hover()
    page.get_by_text("More like this").first.click()
    expect(page.locator("#pool .card")).to_have_count(8)
    first_pool = page.locator("#pool .card").first.get_attribute("title")
    for key in "ynu":
        page.keyboard.press(key)
    expect(page.locator("#pool .card").nth(1)).to_have_class("card current")
    expect(page.locator("#refine-status")).to_contain_text("1 answer")
    expect(page.locator("#similar .card.yes")).to_have_attribute("title", first_pool)
    for key in "nnnnnnn":
        page.keyboard.press(key)
    expect(page.locator("#refine-status")).to_contain_text("8 answers")
    expect(page.locator("#pool .card.no")).to_have_count(0)

    page.set_input_files("#upload", photos / "000.jpg")
    expect(page.locator("#refine-status")).to_contain_text("0 answers")


def test_forget(page, server, model):
    scenequery.Collection(server.folder, model).teach("sky").paint(0, np.ones(100))
    page.goto(f"{server.address}?view=teach&concept=sky")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    expect(page.locator("#lesson-status")).to_contain_text("0 images painted")
    assert scenequery.Collection(server.folder, model).taught_concepts == []


def test_teach(page, server, held_out, model):
    page.click("nav >> text=Teach")
    page.fill("#concept", "<b>Flowers")
    page.keyboard.press("Enter")
    expect(page.locator("#starters .card")).to_have_count(60)
    names = page.locator("#starters figcaption").all_text_contents()
    example = max(set(names) - {ODD_NAME}, key=lambda name: flower_patches(held_out, name).sum())
    page.locator("#starters").get_by_label(example).click()
    for patch in np.flatnonzero(flower_patches(held_out, example)).tolist():
        page.locator("#patches button").nth(patch).click()
    page.keyboard.press("Enter")
    expect(page.locator("#lesson-status")).to_have_text("1 image painted; 1 with “<b>flowers”.")
    page.keyboard.press("Enter")
    expect(page.locator("#lesson-status")).to_contain_text("2 images painted")
    page.keyboard.press("u")
    expect(page.locator("#lesson-status")).to_contain_text("1 image painted")
    page.click("#try")
    expect(page.locator("#results").get_by_label(example)).to_be_visible()
    page.wait_for_load_state("networkidle")

    server.kill()
    [painting] = scenequery.Collection(server.folder, model).teach("<b>flowers").paintings
    assert (painting.mask == flower_patches(held_out, example).ravel()).all()


def painted_patches(page):
    return page.locator("#patches button[aria-pressed=true]")


def start_painting(page, server, collection):
    [digest] = collection.catalogue.digests_of([0])
    page.goto(f"{server.address}?view=teach&concept=roses&image={digest.hex()}")
    expect(page.locator("#canvas")).not_to_have_js_property("naturalWidth", 0)
    return page.locator("#patches button")


def test_back_returns_to_the_last_search_and_a_bad_query_dims_the_answer(page):
    for query in ("sky 20-40%", "grass >50%"):
        page.fill("#query", query)
        page.keyboard.press("Enter")
        expect(page.locator("#read-as")).to_contain_text(query)
    page.go_back()
    expect(page.locator("#query")).to_have_value("sky 20-40%")
    page.fill("#query", "skye")
    expect(page.locator("#search")).to_have_class(re.compile("stale"))


def test_undo_takes_back_exactly_the_last_thing(page, server, model):
    lesson = (collection := scenequery.Collection(server.folder, model)).teach("roses")
    lesson.paint(0, np.arange(100) < 10)
    patches = start_painting(page, server, collection)
    for patch in (20, 30):
        patches.nth(patch).click()
    page.reload()
    expect(painted_patches(page)).to_have_count(12)
    page.keyboard.press("u")
    expect(painted_patches(page)).to_have_count(11)
    for key, saved in (("Enter", 11), ("u", 10)):
        with page.expect_response(re.compile("/api/lesson/")):
            page.keyboard.press(key)
        assert [painting.mask.sum() for painting in lesson.paintings] == [saved]
    expect(painted_patches(page)).to_have_count(11)


def test_a_fast_drag_skips_nothing_and_a_right_click_or_held_key_does_nothing(page, server, model):
    collection = scenequery.Collection(server.folder, model)
    patches = start_painting(page, server, collection)
    patches.nth(50).click(button="right")
    patches.nth(0).drag_to(patches.nth(9))
    expect(painted_patches(page)).to_have_count(10)
    page.keyboard.down("Enter")
    expect(page.locator("#lesson-status")).to_contain_text("1 image painted")
    page.keyboard.down("Enter")
    page.wait_for_load_state("networkidle")
    assert collection.teach("roses").status.painted == 1


def test_every_tap_paints(browser, page, server, model):
    with browser.new_context(has_touch=True) as context:
        patches = start_painting(
            touched := context.new_page(), server, scenequery.Collection(server.folder, model)
        )
        for patch in range(4):
            patches.nth(patch).tap()
        expect(painted_patches(touched)).to_have_count(4)
