import json
from urllib.parse import unquote, urlparse

import pytest

import analysis_lib as al
from tests.batches import QUICK, mixcount, read_csv, write_cells

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    "../x",
    "a{b}",
    "$x$",
    "NO",
    "488",
    "CD3/CD28",
    "α-syn",
    "cd4",
    "CD4",
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd {names}") / "{out}"
    table = write_cells(folder.parent / "cells.csv", NAMES)
    table.loc[5, "NO"] = None
    table.to_csv(folder.parent / "cells.csv", index=False)
    printed = mixcount(
        "run",
        folder.parent / "cells.csv",
        "--out",
        folder,
        "--workers",
        2,
        *QUICK,
        "-p",
        "svg",
        "true",
        "-p",
        "grid_max_k",
        3,
        "-p",
        "covariances",
        "diag,full",
    )
    assert str(folder / "index.html") in printed
    return folder


@pytest.mark.slow
def test_pages_work_offline_on_a_phone_and_their_links_resolve(report, browser):
    assert len(list(report.glob("*.html"))) == len(NAMES) + 4
    page, trouble = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on(
        "request", lambda request: request.is_navigation_request() or trouble.append(request.url)
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: trouble.append(happened))
    for path in report.glob("*.html"):
        page.goto(path.as_uri())
        for link in map(
            urlparse, page.eval_on_selector_all("a", "links => links.map(a => a.href)")
        ):
            assert (report / unquote(link.path).rpartition("/")[2]).is_file()
            assert not link.fragment or page.locator(f"#{link.fragment}").count() == 1
        assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt.length > 20)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.locator("script").count() == page.locator(".answer").count() == 1
    assert trouble == []


@pytest.mark.slow
def test_the_index_sorts_and_leads_to_each_column_by_its_own_name(report, browser):
    page = browser.new_page()
    page.goto((report / "index.html").as_uri())
    links = page.locator(".sortable a")
    assert links.all_inner_texts() == NAMES
    targets = [link.get_attribute("href") for link in links.all()]
    for is_descending in (False, True):
        page.get_by_role("button", name="Gate").first.click()
        cells = page.locator(".sortable td:nth-child(4)").all_inner_texts()
        gates = [float(cell.split()[0]) for cell in cells if cell.strip()]
        assert len(gates) >= 6 and gates == sorted(gates, reverse=is_descending)
    for name, target in zip(NAMES, targets, strict=True):
        page.goto((report / target).as_uri())
        assert page.locator("h1").inner_text() == name
        assert page.locator(".answer").inner_text().startswith(f"{name}: ")


def test_pages_are_small_and_hold_no_local_path(report):
    for path in [*report.glob("*.html"), report / "results.json"]:
        assert str(report.parents[1]) not in path.read_text()
        assert path.stat().st_size < 600_000
    assert len({path.name.casefold() for path in report.glob("column-*")}) == len(NAMES)
    assert len(list(report.glob("figures/column-*.svg"))) == 3 * len(NAMES)
    assert not list(report.rglob("*.arrow"))


def test_the_numbers_beside_the_pages(report):
    summary, labels = read_csv(report / "summary.csv"), read_csv(report / "labels.csv")
    assert summary["column"].tolist() == [name.replace("=", "'=") for name in NAMES]
    assert (summary["verdict"][::2] == "separate").all()
    assert labels["CellID"].tolist() == [f"'=c{i}" for i in range(400)]
    assert "'=1+1 level" not in labels and labels["../x level"].astype(int).sum() == pytest.approx(
        133, abs=3
    )
    assert set(labels["group"][:133]) == {"2"}
    assert json.loads((report / "results.json").read_text())["format_version"] == 3
    assert al.Summary.load(report / "results.json").table["column"].tolist() == NAMES
    assert (
        al.Model.load(report / "model.json").predict(al.load(report.parent / "cells.csv"))[0] == 2
    )


def test_figures_and_results_keep_names_as_text(report):
    column = al.load(report.parent / "cells.csv").iloc[:, 0].rename(r"<b>$\oops$")
    assessment = al.assess(column, n_boot=19)
    assert "<b>" not in assessment._repr_html_()
    for plot in (al.plot_assessment(assessment), al.plot_fit(al.fit(column, 2), column)):
        assert plot._repr_mimebundle_()[0]["image/png"]
