"""Moving gates in a browser, and running the command with the file that it gives."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.batches import MARGINAL, mixcount, write_cells
from tests.firefox import started, wait_for

pytestmark = pytest.mark.slow

NAMES = ["CD3", '=α "x", y']


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slide")
    table = write_cells(folder / "cells.csv", NAMES, n=3000)
    table[["X_centroid", "Y_centroid"]] = np.random.default_rng(0).random((3000, 2))
    table.to_csv(folder / "cells.csv", index=False)
    mixcount("run", folder / "cells.csv", "--out", folder / "out", *MARGINAL)
    return folder


def rows_above(page):
    return int(re.search(r"\(([\d,]+) of", page.locator("output").inner_text())[1].replace(",", ""))


def drag_to(page, along):
    page.locator(".plot").scroll_into_view_if_needed()
    plot, handle = (page.locator(part).bounding_box() for part in (".plot", ".handle"))
    page.mouse.move(handle["x"] + handle["width"] / 2, handle["y"] + 60)
    page.mouse.down()
    page.mouse.move(plot["x"] + along * plot["width"], handle["y"] + 60, steps=3)
    page.mouse.up()


def test_dragged_gates_give_the_same_share_in_the_next_run(first_run, browser, tmp_path):
    out = shutil.copytree(first_run / "out", tmp_path / "out")
    page = browser.new_page()
    page.goto((out / "index.html").as_uri())
    page.get_by_role("link", name="CD3").click()
    picture = "document.querySelector('.map canvas').toDataURL()"
    proposed, first_map = rows_above(page), page.evaluate(picture)
    drag_to(page, 0.75)
    shown = [rows_above(page)]
    assert 0 < shown[0] < proposed and page.evaluate(picture) != first_map

    page.get_by_role("link", name="Next").first.click()
    page.get_by_role("button", name="Add a gate").click()
    added = rows_above(page)
    page.get_by_role("slider").press("PageDown")
    shown.append(rows_above(page))
    assert shown[1] > added

    page.get_by_role("link", name="All results").click()
    page.locator("tr.changed").nth(1).wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download gates.csv").click()
    download.value.save_as(out / "gates.csv")
    mixcount("run", first_run / "cells.csv", "--out", out, *MARGINAL)
    assert pd.read_csv(out / "labels.csv").filter(like="level").sum().tolist() == shown

    # The next report starts clean, and a further change keeps the first two.
    page.goto((out / "index.html").as_uri())
    assert page.locator("#changes").is_hidden()
    page.get_by_role("link", name="CD3").click()
    page.get_by_role("spinbutton").fill("100")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download gates.csv").click()
    again = pd.read_csv(download.value.path()).set_index("column")["gate"]
    assert len(again) == 2 and again["CD3"] == 100


def test_a_finger_drags_and_the_index_keeps_its_sort_and_filter(first_run, browser):
    page = browser.new_page(viewport={"width": 375, "height": 700}, has_touch=True)
    page.goto((first_run / "out" / "index.html").as_uri())
    page.get_by_role("button", name="Verdict").tap()
    page.get_by_role("searchbox").fill("cd3")
    page.get_by_role("link", name="CD3").tap()
    page.locator(".handle").scroll_into_view_if_needed()
    before, handle = rows_above(page), page.locator(".handle").bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, offsets in (("touchStart", [14]), ("touchMove", [90]), ("touchEnd", [])):
        points = [{"x": handle["x"] + offset, "y": handle["y"] + 40} for offset in offsets]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert rows_above(page) < before
    page.get_by_role("link", name="All results").click()
    assert page.locator("[aria-sort]").inner_text() == "Verdict"
    assert page.locator(".sortable a:visible").all_inner_texts() == ["CD3"]


def test_firefox_which_gives_each_file_its_own_storage(first_run, tmp_path):
    if not (program := shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH")
    out = shutil.copytree(first_run / "out", tmp_path / "out")
    (out / "gates.csv").unlink()
    with started(program, tmp_path / "profile", out) as firefox:
        firefox.open((out / "index.html").as_uri())
        firefox.follow(".sortable a")
        firefox.drag(".handle", 150)
        shown = firefox.evaluate("document.querySelector('output').value")
        firefox.follow(".source a")
        firefox.drag("#download", 0)
        wait_for(out / "gates.csv")
    mixcount("run", first_run / "cells.csv", "--out", out, *MARGINAL)
    share = pd.read_csv(out / "labels.csv")["CD3 level"].mean()
    assert shown.startswith(f"{share:.2%} above") and share < 0.3


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """The same simulated cells as six slides, stained from 0.45 to 2.5 times as brightly."""
    folder, rng = tmp_path_factory.mktemp("slides"), np.random.default_rng(0)
    cells = rng.lognormal(5, 0.3, (1500, 2))
    cells[:, 0] *= rng.choice([1, 8, 64], 1500, p=[0.6, 0.3, 0.1])
    table = pd.DataFrame(np.kron(np.geomspace([0.45], 2.5, 6), cells), columns=["CD56", "blank"])
    table.assign(slide=np.repeat(list("abcdef"), 1500)).to_csv(folder / "cells.csv", index=False)
    mixcount("run", folder / "cells.csv", "--out", folder / "out", *MARGINAL)
    return folder


def previewed(page):
    texts = page.locator(".specimen .share").all_inner_texts()
    return [int(re.search(r"\(([\d,]+) of", text)[1].replace(",", "")) for text in texts]


def test_the_next_run_gives_what_each_specimen_showed(slides, browser, tmp_path):
    out, page = shutil.copytree(slides / "out", tmp_path / "out"), browser.new_page()

    def run_again(shown):
        with page.expect_download() as download:
            page.get_by_role("button", name="Download gates.csv").click()
        download.value.save_as(out / "gates.csv")
        mixcount("run", slides / "cells.csv", "--out", out, *MARGINAL)
        labels = pd.read_csv(out / "labels.csv").set_index("specimen")
        summary = pd.read_csv(out / "summary.csv").set_index("column")
        for column, rows in shown.items():
            assert (labels[f"{column} level"] > 0).groupby("specimen").sum().tolist() == rows
            assert summary["share_above"][column] == pytest.approx(sum(rows) / 9000)
            page.goto(next(out.glob(f"column-{column}-*")).as_uri())
            assert previewed(page) == rows

    page.goto(next(out.glob("column-CD56-*")).as_uri())
    proposed = previewed(page)
    page.get_by_role("slider").first.press("PageDown")
    page.get_by_role("slider").first.press("PageDown")
    together = previewed(page)
    assert min(together) > proposed[0] and max(together) < 1.1 * min(together)
    page.get_by_role("link", name="Next").first.click()
    page.get_by_role("button", name="Add a gate").click()
    page.get_by_role("spinbutton").fill("300")
    by_hand = pd.read_csv(slides / "cells.csv").set_index("slide")["blank"] > 300
    run_again({"blank": by_hand.groupby("slide").sum().tolist(), "CD56": together})

    page.get_by_role("combobox").select_option("c")
    page.get_by_role("slider").first.press("PageDown")
    alone = previewed(page)
    assert np.flatnonzero(np.subtract(alone, together)).tolist() == [2]
    page.reload()
    assert previewed(page) == alone
    run_again({"CD56": alone})
