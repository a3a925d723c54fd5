"""Pages as they are read: folded, printed, on a phone, in a sandbox, and with slips of the hand."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.utils.formatting import format_interval
from tests.batches import MARGINAL, mixcount, write_cells

OPTIONS = [*MARGINAL, "-p", "side", "low"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("read")
    write_cells(folder / "cells.csv", ["CD3", "CD4"])
    mixcount("run", folder / "cells.csv", "--out", folder / "out", *OPTIONS)
    return folder / "out"


def opened(browser, out, name="column-CD3-*", **options):
    page = browser.new_page(**options)
    page.goto(next(out.glob(name)).as_uri())
    return page


def gate(page):
    return float(page.get_by_role("slider").get_attribute("aria-valuenow"))


@pytest.mark.slow
def test_components_are_folded_and_the_index_agrees_with_the_page(out, browser):
    page, index = opened(browser, out), opened(browser, out, "index.html")
    assert page.locator("img:visible").count() == 1
    page.get_by_role("link", name="How many components?").click()
    k = re.search(r"The tests choose (\d)", page.inner_text("main"))[1]
    texts = (index.locator(part).all_inner_texts() for part in ("th", "tr:first-child td"))
    cells = dict(zip(*texts, strict=True))
    assert cells["Components"] == k == "2"
    share, ends = cells["Share"].replace("\xa0", " ").split(" below\n")
    assert f"Share below it\t{share} ({ends})" in page.inner_text("main")
    summary = pd.read_csv(out / "summary.csv")
    assert int(cells["Rows to tell"]) == summary["rows_for_verdict"][0]


@pytest.mark.slow
def test_slips_of_the_hand_leave_the_gate_where_it_was(out, browser):
    page = opened(browser, out)
    first, box = gate(page), page.get_by_role("spinbutton")
    page.locator(".plot").click(button="right", position={"x": 30, "y": 30})
    box.click()
    page.mouse.wheel(0, 300)
    box.press("End")
    while box.input_value():
        box.press("Backspace")
    assert gate(page) == first and page.locator("#changes").is_hidden()
    box.press_sequentially("1,500")
    assert gate(page) == first and "1500 or 1.5?" in page.inner_text("output")
    box.fill("700,5")
    assert gate(page) == 700.5


@pytest.mark.slow
def test_a_printout_is_whole_and_has_the_gates_of_its_sentences(out, browser):
    page = opened(browser, out)
    first = gate(page)
    page.get_by_role("spinbutton").fill("30")
    page.emulate_media(media="print")
    page.locator(".fold img").last.wait_for()
    assert gate(page) == first and "CD3 were changed" in page.inner_text("#moved")
    page.emulate_media(media="screen")
    page.locator(".fold img").last.wait_for(state="hidden")
    assert gate(page) == 30
    index = opened(browser, out, "index.html")
    index.get_by_role("searchbox").fill("CD4")
    index.emulate_media(media="print")
    assert index.locator("tbody tr:visible").count() == 2


@pytest.mark.slow
def test_on_a_phone_figures_fit_and_the_bar_hides_no_control(out, browser):
    page = opened(browser, out, viewport={"width": 375, "height": 600})
    assert page.evaluate("[...document.images].every(i => i.width < 375)")
    page.get_by_role("slider").press("ArrowLeft")
    for _ in range(4):
        page.keyboard.press("Tab")
        own, bar = (page.locator(part).bounding_box() for part in (":focus", "#changes"))
        assert own["y"] + own["height"] <= bar["y"]


@pytest.mark.slow
def test_in_jupyters_sandbox_the_text_can_be_copied_and_changes_discarded(out, browser):
    page, headers = browser.new_page(), {"Content-Security-Policy": "sandbox allow-scripts"}
    path = next(out.glob("column-CD3-*"))
    page.route("**/*", lambda route: route.fulfill(path=path, headers=headers))
    page.goto("http://localhost/files/page.html")
    page.get_by_role("spinbutton").fill("30")
    page.get_by_role("button", name="Download").click()
    assert '"CD3",30,linear' in page.locator("textarea:visible").input_value()
    for _ in range(2):
        page.get_by_role("button", name="Discard").click()
    assert page.locator("#changes").is_hidden()


@pytest.mark.slow
def test_there_is_a_way_back_to_the_proposal_and_the_old_change_stays_gone(out, browser, tmp_path):
    data, out = out.parent / "cells.csv", shutil.copytree(out, tmp_path / "out")
    page = opened(browser, out)

    def run_again():
        with page.expect_download() as download:
            page.get_by_role("button", name="Download gates.csv").click()
        download.value.save_as(out / "gates.csv")
        mixcount("run", data, "--out", out, *OPTIONS)
        page.reload()

    proposed = gate(page)
    page.get_by_role("spinbutton").fill("30")
    run_again()
    assert "your gate at 30" in page.inner_text(".answer")
    page.get_by_role("button", name="Back to the proposed gate").click()
    assert gate(page) == proposed
    run_again()
    assert gate(page) == proposed and page.locator("#changes").is_hidden()
    assert set(pd.read_csv(out / "gates.csv")["set_by"]) == {"mixcount"}


@pytest.mark.slow
def test_a_map_follows_its_own_notebooks_gate(browser):
    outputs, page = [], browser.new_page()
    for seed in range(2):
        cells = al.simulate_experiment(1, 300, seed=seed).markers
        cells[["X_centroid", "Y_centroid"]] = np.random.default_rng(seed).random((600, 2))
        slide = al.find_specimens(cells)
        outputs.append(al.show_gates(slide.assess("CD4"), slide)._repr_html_())
    page.set_content("".join(outputs))
    maps = "[...document.querySelectorAll('canvas')].map(canvas => canvas.toDataURL())"
    for moved in range(2):
        before = page.evaluate(maps)
        page.get_by_role("spinbutton").nth(moved).fill("90")
        assert np.flatnonzero(np.not_equal(before, page.evaluate(maps))).tolist() == [moved]


@pytest.mark.parametrize(
    ("shares", "shown"),
    [
        ((0.183, 0.178, 0.189), "18.3% (17.8% to 18.9%)"),
        ((0.5388, 0.5364, 0.5412), "53.9% (53.6% to 54.1%)"),
        ((0.1, 0.08, 0.12), "10.0% (8.0% to 12.0%)"),
    ],
)
def test_a_range_has_one_precision(shares, shown):
    assert format_interval(*np.array(shares)) == shown


def test_a_wide_table_comes_in_parts_that_each_name_their_rows():
    table = pd.DataFrame(np.arange(21)[None], columns=["group", *"abcdefghijklmnopqrst"])
    parts = re.findall(r"(?s)<thead>.*?</thead>", al.show_table(table).markup)
    names = [re.findall(r"<th>(\w+)", part) for part in parts]
    assert [own[0] for own in names] == ["group"] * 3
    assert [name for own in names for name in own[1:]] == list(table)[1:]
