"""Search, Check and Measure."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect
from scenes import mask_of

import scenequery


def names_of(answer):
    return [Path(path).name for path in answer.paths]


def ask(page, query):
    page.fill("#query", query)
    page.keyboard.press("Enter")
    return page.settle()


def test_the_answer_is_the_command_lines(page, collection):
    expected = names_of(scenequery.search(collection, "sky 20-60%"))
    assert ask(page.visit(), "sky 20-60%").names() == page.downloaded_names() == expected
    expect(page("#forecast")).to_contain_text("of them right")
    assert page.download("CSV").read_text().startswith("path,sky,probability")
    page.click("#curve", position={"x": 70, "y": 8})
    expect(page.page).to_have_url(re.compile("top="))
    assert len(page.settle().names()) < len(expected)


def test_back_goes_to_the_search_before(page):
    first = ask(page.visit(), "sky 20-40%").names()
    ask(page, "grass >50%")
    for low in ("60", "70"):
        page.get_by_label("grass, least").fill(low)
    for query in ("grass >50%", "sky 20-40%"):
        page.go_back()
        expect(page("#query")).to_have_value(query)
    assert page.settle().names() == first


def test_back_closes_the_large_view_and_finds_the_place_again(page):
    page.visit(q="sky 0-100%").scroll_through(70)
    for leave in (page.go_back, page.locator("#large-actions >> text=More like this").click):
        page(".open").last.click()
        leave()
        expect(page.locator("#large")).to_be_hidden()
    expect(page(".quiz")).to_be_visible()
    page.go_back()
    expect(page(".open").nth(69)).to_be_in_viewport()


def test_a_suggestion_adds_to_what_is_typed(page):
    ask(page.visit(q="sky"), "gras, no brick wall")("#suggestions >> text=sky").click()
    expect(page("#query")).to_have_value("gras, no brick wall, sky 5-100%")


def test_a_bad_query_puts_the_old_answer_out_of_use(page):
    page.visit(q="sky 0-100%").scroll_through(70)
    ask(page, "skye")
    expect(page(".mistake")).to_contain_text("Did you mean “sky”?")
    expect(page(".mistake")).to_be_in_viewport()
    expect(page(".answer")).to_have_js_property("inert", True)
    expect(page(".answer")).to_have_css("opacity", "0.25")


def test_a_slider_moved_while_scrolled_down_shows_the_new_answer(page):
    page.visit(q="sky 0-100%").scroll_through(70)
    expect(page("#count")).not_to_be_in_viewport()
    page.get_by_label("sky, least").fill("5")
    expect(page("#count")).to_be_in_viewport()


def test_a_late_reply_resets_no_slider(page):
    page.visit(q="sky 10-90%, grass 10-90%")
    held = []
    page.route("**/api/search?*", lambda route: held.append(route))
    for label, value in (("sky, least", "20"), ("grass, most", "80"), ("sky, most", "70")):
        page.get_by_label(label).fill(value)
        while not held:
            page.wait_for_timeout(10)
        if label != "sky, least":
            with page.expect_response("**/api/search?*"):
                held.pop().continue_()
    page.unroute_all(behavior="ignoreErrors")
    expect(page("#query")).to_have_value("sky 20-70%, grass 10-80%")
    values = page("input[type=range]").evaluate_all("all => all.map((one) => one.value)")
    assert values == ["20", "70", "10", "80"]


def test_both_handles_can_be_dragged_from_the_far_end(page):
    box = page.visit(q="sky 99-100%")(".slider").bounding_box()
    y = box["y"] + box["height"] - 8
    page.mouse.move(box["x"] + box["width"] - 20, y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, y, steps=3)
    page.mouse.up()
    expect(page("#query")).to_have_value(re.compile(r"sky 5\d-100%"))


def test_a_query_can_be_built_without_its_grammar(page, collection):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2021:06:30 12:00:00"}
    skiest = scenequery.search(collection, "sky >50%").paths[0]
    for name in ("dated.jpg", "dated again.jpg"):
        Image.open(skiest).save(collection.folder / name, exif=exif)
    page.visit()
    expect(page(".slider")).to_have_count(0)
    page("#suggestions >> text=sky").click()
    page.get_by_label("sky, where").select_option("top half")
    page.get_by_label("Or another word").press_sequentially("wal")
    page.get_by_role("option", name="brick wall").click()
    page.get_by_label("Taken after").fill("2021-01-01")
    query = "sky 5-100% in the top half or brick wall 5-100%, after 2021-01-01"
    expect(page("#query")).to_have_value(query)
    expect(page("#count")).to_have_text("2 photos")
    page.get_by_label("One photo of each burst").check()
    expect(page("figcaption")).to_contain_text(["×2"])  # noqa: RUF001
    page.get_by_label("Remove sky").click()
    expect(page("#query")).to_have_value("brick wall 5-100%, after 2021-01-01")


def test_all_by_keyboard_with_a_key_a_scale_and_a_large_view(page, collection):
    page.visit()
    expect(page("#suggestions button")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("sky, gr")
    for key in ("Tab", "Enter", "Escape"):
        page.keyboard.press(key)
    names = page.settle().names()
    expect(page("#query")).to_have_value("sky, grass")
    expect(page("#curve text").first).to_have_text("0%")
    for key in ("p", "g", "ArrowRight", "Enter", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#large-path")).to_have_text(str(collection.folder / names[2]))
    for key in ("#key span", "#large-key span"):
        expect(page.locator(key)).to_have_text(["sky", "grass"])
    swatch = "(span) => getComputedStyle(span, '::before').backgroundColor"
    colour = page.locator("#large-key span").last.evaluate(swatch)
    expect(page.locator("#large svg").last).to_have_css("fill", colour)
    page.keyboard.press("Escape")
    expect(page(".open").nth(2)).to_be_focused()
    page.keyboard.press("m")
    expect(page(".quiz h1")).to_have_text("Is this what you mean?")


def test_a_phone_shows_results_on_its_first_screen(tab, serve, collection):
    page = tab(serve(collection), width=390, has_touch=True).visit(q="sky >10%, grass, brick wall")
    expect(page(".tile").first).to_be_in_viewport(ratio=0.99)
    page("summary").tap()
    expect(page("#count")).to_be_in_viewport()
    for view in ("search", "check", "refine", "teach", "measure"):
        page.visit(view=view, q="sky", concept="sky", concepts="sky")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_checking_narrows_the_ranges_and_is_kept(page, collection, held_out, tmp_path):
    def width():
        low, high = re.findall(r"\d+", page(".range b").last.inner_text() + " 100")[:2]
        return int(high) - int(low)

    page.visit(q="sky 20-30%, grass").keyboard.press("c")
    expect(page(".quiz h1")).to_have_text(re.compile("have 20.30% sky, and any grass"))
    before = width()
    asked = page.settle().answer(
        lambda name: 0.2 <= (mask_of(held_out, name) == 0).mean() <= 0.3, 8
    )
    assert width() < before and len({*asked}) == 8
    answers = shutil.copy(page.download("Answers as CSV"), tmp_path / "answers.csv")
    expected = names_of(scenequery.search(collection, "grass, sky 20-30%", answers=answers))
    assert page.visit(q="grass, sky 20-30%").names() == expected
    expect(page("#notes")).to_contain_text("Took in 8 answers")
    page.visit(view="check")(".saved a").click()
    expect(page(".quiz [role=status]")).to_contain_text("8 answers")
    page(".shelves [value=no]").click()
    page.settle()(".tile").first.get_by_label("No").click()
    expect(page(".quiz [role=status]")).to_contain_text("7 answers")


def test_measure_gives_the_commands_figures(page, collection, photos, model):
    shutil.copytree(photos, collection.folder / 'odd "name", this')
    expected = scenequery.measure(collection.folder, "sky", by="folder", model=model).rows
    page.visit(view="measure")("#measurable >> text=sky").click()
    expect(page("tbody tr")).to_have_count(2)
    shown = [float(cell[:-1]) for cell in page("tbody td:nth-child(3)").all_inner_texts()]
    assert shown == pytest.approx([row.mean for row in expected], abs=0.06)
    rows = csv.DictReader(page.download("CSV").read_text().splitlines())
    assert [float(row["mean"]) for row in rows] == [row.mean for row in expected]
    page("tbody a").click()
    expect(page(".tile").first).to_have_attribute("data-name", re.compile("^odd"))
    page.go_back()
    page.select_option("#by", "month")
    expect(page("tbody th")).to_have_text(["undated"])
