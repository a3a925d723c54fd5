from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

from analysis_lib.pipeline.settings import shipped

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# The directories with the longest files run first, so that short files balance the workers last.
DIRECTORY_ORDER = ["pipeline", "clustering", "report", "notebooks", "gating", "experiment"]


def pytest_collection_modifyitems(items):
    """Sort `items` by `DIRECTORY_ORDER`. The sort is stable, so each file keeps its order."""
    ranks = {name: index for index, name in enumerate(DIRECTORY_ORDER)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which their licences keep out of this repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return REAL_DATA


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def without_figures(tmp_path_factory):
    """Options of `mixcount run` for pages without `al.plot_*` cells or sample size estimates.

    Those cells take three quarters of a page's time. Use this in tests of gates and files only.
    """
    directory = tmp_path_factory.mktemp("notebooks")
    for name in ("02_marginal.ipynb", "03_multivariate.ipynb", "06_specimens.ipynb"):
        notebook = nbformat.read(shipped("notebooks") / name, 4)
        notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith("al.plot_")]
        for cell in notebook.cells:
            if cell.source.startswith("needed = al.rows_needed("):
                cell.source = "needed = None"
        nbformat.write(notebook, directory / name)
    return ["-p", "notebooks", str(directory)]
