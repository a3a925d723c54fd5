import json
import re
import shutil
import signal
import subprocess
import time

import nbformat
import pandas as pd
import psutil
import pytest
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat.v4 import new_code_cell, new_notebook

import analysis_lib as al
from analysis_lib.pipeline.settings import shipped
from tests.batches import BIN, MARGINAL, QUICK, SMALL_GRID, mixcount, read_csv, start, write_cells

NAMES = ["CD3", "CD4", "CD8", "CD19", "CD45", "Ki67"]
# One more page than workers, so that a page is pending when the first is published.
THREE_PAGES = ["-p", "marginal_columns", "CD3,CD4,CD19"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "cells.csv"
    write_cells(path, NAMES)
    return path


@pytest.fixture(scope="module")
def expected(data):
    mixcount("run", data, "--out", data.parent / "one", "--workers", 1, *MARGINAL)
    return (data.parent / "one" / "summary.csv").read_text()


@pytest.fixture(scope="module")
def serial_summary(data):
    """The text of summary.csv for `THREE_PAGES`, from one worker."""
    output_directory = data.parent / "serial"
    mixcount("run", data, "--out", output_directory, "--workers", 1, *MARGINAL, *THREE_PAGES)
    return (output_directory / "summary.csv").read_text()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def outcomes(out):
    return {path: path.stat().st_mtime_ns for path in out.glob(".mixcount/work/*/outcome.json")}


def have_ended(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(is_running, processes))


@pytest.fixture
def default_sigint_handler():
    """Let subprocesses receive SIGINT. They inherit SIG_IGN if pytest is a background job."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(data, serial_summary, tmp_path, stop):
    command = ("run", data, "--out", tmp_path, "--workers", 2, *MARGINAL, *THREE_PAGES)
    run = start(*command)
    wait_until(lambda: list(tmp_path.glob("column-*.html")))
    children = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(stop)
    run.communicate()
    wait_until(lambda: have_ended(children))
    assert children and run.returncode != 0 and not (tmp_path / "index.html").exists()
    done = outcomes(tmp_path)
    mixcount(*command)
    assert (tmp_path / "summary.csv").read_text() == serial_summary
    assert done.items() < (finished := outcomes(tmp_path)).items()
    mixcount(*command)
    assert outcomes(tmp_path) == finished


@pytest.mark.slow
def test_dask_gives_the_same_summary_though_a_worker_is_killed(data, expected, tmp_path):
    contact, out = tmp_path / "scheduler.json", tmp_path / "out"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    cluster = [
        subprocess.Popen([BIN / "dask", *command, *local], stderr=subprocess.DEVNULL)
        for command in commands
    ]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        run = start(
            "run",
            data,
            "--out",
            out,
            "--scheduler",
            json.loads(contact.read_text())["address"],
            *MARGINAL,
        )
        wait_until(lambda: list(out.glob("column-*.html")))
        cluster[1].kill()
        assert "Failed" not in run.communicate(timeout=200)[1]
        assert (out / "summary.csv").read_text() == expected
        servers = psutil.Process(cluster[2].pid).children()
        pages = (own for s in servers for own in s.children() if own.cmdline() == s.cmdline())
        assert servers and not list(pages)
        cluster[2].kill()
        wait_until(lambda: have_ended(servers))
    finally:
        for process in cluster:
            process.kill()


def test_edited_gates_are_followed_and_users_files_are_safe(data, tmp_path, without_figures):
    options = [*MARGINAL, *without_figures]
    command = ("run", data, "--out", tmp_path, *options, "-p", "marginal_columns")
    (tmp_path / "index.html").write_text("mine")
    assert "will not be replaced" in mixcount(*command, "CD3,CD4,CD8", status=1)
    (tmp_path / "index.html").rename(tmp_path / "notes.html")
    run = start(*command, "CD3,CD4,CD8")
    wait_until(lambda: list(tmp_path.glob(".mixcount/work/*/")))
    run.send_signal(signal.SIGSTOP)  # or it could finish before the second starts
    try:
        assert "Another run" in mixcount(*command, "CD3", status=1)
    finally:
        run.send_signal(signal.SIGCONT)
    assert run.wait() == 0
    gates = read_csv(tmp_path / "gates.csv")
    gates.loc[gates["column"] == "CD4", "gate"] = "25.5"
    edited = gates.apply(lambda cells: cells.str.replace(".", ",")).to_csv(sep=";", index=False)
    (tmp_path / "gates.csv").write_text(edited)
    mixcount(*command, "CD3,CD4")
    assert [path.read_text() for path in tmp_path.glob(".mixcount/replaced/*")] == [edited]
    assert (tmp_path / "notes.html").read_text() == "mine"
    assert read_csv(tmp_path / "gates.csv")["set_by"].tolist() == ["mixcount", "user"]
    assert "your gate at 25.5" in next(tmp_path.glob("column-CD4-*.html")).read_text()
    above = read_csv(data)["CD4"].astype(float) > 25.5
    assert (read_csv(tmp_path / "labels.csv")["CD4 level"].astype(int) == above).all()
    assert not list(tmp_path.rglob("column-CD8-*"))


def test_edited_notebooks_run_without_leaks_and_a_failure_spares_the_rest(tmp_path):
    write_cells(tmp_path / "cells.csv", NAMES[:2]).assign(flat=7).to_csv(
        tmp_path / "cells.csv", index=False
    )
    mixcount("init", "mine", cwd=tmp_path)
    assert "exists already" in mixcount("init", "mine", status=1, cwd=tmp_path)
    notebook = nbformat.read(path := tmp_path / "mine/notebooks/02_marginal.ipynb", 4)
    leak = "import math\nprint('seen before:', hasattr(math, 'mark'))\nmath.mark = 1"
    figure = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    notebook.cells += [nbformat.v4.new_code_cell(source) for source in (leak, figure)]
    nbformat.write(notebook, path)
    printed = mixcount(
        "run",
        "cells.csv",
        "--params",
        "mine/params.yaml",
        "--workers",
        1,
        *MARGINAL,
        status=1,
        cwd=tmp_path,
    )
    assert "Failed, flat: Column 'flat' is constant" in printed
    out = tmp_path / "reports" / "cells"
    assert read_csv(out / "summary.csv")["verdict"].tolist() == ["separate", "single", "failed"]
    assert "is constant" in (out / "index.html").read_text() and list(
        out.glob("executed/column-flat-*")
    )
    for page in out.glob("column-CD*.html"):
        assert "seen before: False" in page.read_text() and page.read_text().count("<img") == 4


EDITED_CELLS = [
    ("seed = 0\nrecord = ''", "parameters"),
    ("import os, pickle, beside\nprint(os.getcwd(), beside.word, transform)", ""),
    ("print('skipped')", "skip-execution"),
    ("from IPython.display import clear_output\nprint('gone')\nclear_output()\nprint('kept')", ""),
    ("print('gone')\nclear_output(wait=True)\ndisplay(1)\nclear_output(wait=True)", ""),
    ("handle = display('old', display_id=True)", ""),
    ("handle.update('new')\ndef own(): pass\npickle.loads(pickle.dumps(own)) is own", ""),
    ("import asyncio\nawait asyncio.sleep(0)\n!echo shell", ""),
    ("1 / 0", "raises-exception"),
    ("print('after')", ""),
    ("[][0]", ""),
    ("print('never')", ""),
]


def test_an_edited_notebook_gives_what_plain_papermill_gives(data, tmp_path):
    def outputs(path):
        notebook = nbformat.read(path, 4)
        # A kernel may split one `print` into several outputs.
        CoalesceStreamsPreprocessor().preprocess(notebook, {})
        cells = [c for c in notebook.cells if c.cell_type == "code"][2:]
        shown = ([o.get("text") or o.get("data") or o["ename"] for o in c.outputs] for c in cells)
        return list(zip(shown, (cell.execution_count for cell in cells), strict=True))

    cells = [new_code_cell(code, metadata={"tags": tags.split()}) for code, tags in EDITED_CELLS]
    nbformat.write(new_notebook(cells=cells), tmp_path / "01_load.ipynb")
    (tmp_path / "work").mkdir()
    (tmp_path / "work/beside.py").write_text("word = 'imported'")
    plain = ["../01_load.ipynb", "plain.ipynb", "-k", "python3", "-l", "python"]
    plain = subprocess.run(
        [BIN / "papermill", *plain, "-p", "transform", "log"], cwd=tmp_path / "work"
    )
    run = ["run", data, "-p", "notebooks", "..", "-p", "pages", "load", "-p", "transform", "log"]
    printed = mixcount(*run, "-p", "cofactor", 5, status=plain.returncode, cwd=tmp_path / "work")
    assert "does not use the setting 'cofactor'" in printed and "'transform'" not in printed
    ours = outputs(tmp_path / "work/reports/cells/executed/load.ipynb")
    assert ours == outputs(tmp_path / "work/plain.ipynb") and (["after\n"], 10) in ours
    assert "'within'" in mixcount(*run, "-p", "within", "CD3+", status=1, cwd=tmp_path / "work")


def test_the_gates_of_an_edited_notebook_name_the_groups(tmp_path, without_figures):
    write_cells(tmp_path / "cells.csv", NAMES[:3])
    shutil.copytree(without_figures[-1], tmp_path, dirs_exist_ok=True)
    notebook = nbformat.read(tmp_path / "02_marginal.ipynb", 4)
    (step,) = (cell for cell in notebook.cells if cell.source.startswith("# gates = "))
    step.source = "gates = [1e6] if column == 'CD8' else None\n" + step.source
    nbformat.write(notebook, tmp_path / "02_marginal.ipynb")
    pages = ["-p", "pages", "marginal,multivariate", *SMALL_GRID]
    mixcount("run", "cells.csv", "-p", "notebooks", ".", *QUICK, *pages, cwd=tmp_path)
    assert read_csv(tmp_path / "reports/cells/groups.csv")["name"][1] == "CD3+ CD8 high"


def test_a_control_named_on_the_command_sets_the_gate(tmp_path, without_figures):
    table = write_cells(tmp_path / "cells.csv", NAMES[:2]).assign(well=["stain", "blank"] * 200)
    table.loc[table["well"] == "stain", NAMES[1]] *= 3
    table.to_csv(tmp_path / "cells.csv", index=False)
    mixcount(
        "run", "cells.csv", *MARGINAL, *without_figures, "-p", "control", "well=blank", cwd=tmp_path
    )
    gate = float(read_csv(tmp_path / "reports/cells/gates.csv")["gate"].iloc[-1])
    assert gate == pytest.approx(table[NAMES[1]][1::2].quantile(0.995))


def test_plain_papermill(data, tmp_path):
    parameters = ["-p", "data", data, "-p", "column", "cd8", "-p", "n_boot", "19"]
    parameters += ["-p", "within", '["CD4>15", "CD19<40"]']
    parameters += ["-p", "n_boot_skew", "99", "-p", "n_sim", "10", "-p", "max_k", "3"]
    subprocess.run(
        [
            BIN / "papermill",
            shipped("notebooks") / "02_marginal.ipynb",
            tmp_path / "out.ipynb",
            *parameters,
        ],
        check=True,
    )
    executed = (tmp_path / "out.ipynb").read_text()
    row_count = len(pd.read_csv(data).query("CD4 > 15 and CD19 < 40"))
    assert "CD8: 2 separate groups" in executed
    assert f"{row_count} rows" in executed


def test_a_changed_setting_makes_a_page_again_and_results_link_to_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cells("cells.csv", NAMES[:1])
    steps = []
    for every_step in ("false", "true"):
        mixcount("run", "cells.csv", *MARGINAL, "-p", "power_every_step", every_step)
        summary = al.Summary.load("reports/cells/results.json")
        steps.append(len(summary.columns[0]["power"]))
    assert steps == [1, 2]
    assert (tmp_path / re.search('href="(.*?)"', al.show_columns(summary).markup)[1]).is_file()


def test_groups_are_named_by_your_gates_and_compared_with_known_labels(tmp_path):
    cells = write_cells(tmp_path / "cells.csv", NAMES[:3]).assign(kind=["T"] * 133 + ["B"] * 267)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    options = ["-p", "pages", "multivariate", "-p", "label_column", "kind", "-p", "grid_max_k", 2]
    (tmp_path / "mine.csv").write_text("column,gate\nCD8,1000000\n")
    options += ["-p", "test", "split", "-p", "covariances", "full", "--gates", "mine.csv"]
    mixcount("run", "cells.csv", *options, cwd=tmp_path)
    assert "Rand index of 1.00" in (tmp_path / "reports/cells/multivariate.html").read_text()
    groups = read_csv(tmp_path / "reports/cells/groups.csv")
    assert groups["rows"].tolist() == ["267", "133"]
    assert groups["name"][1] == "CD3+ CD8 high"  # no row passes the gate that CD8 was given


def test_the_study_presets_at_a_small_size(tmp_path):
    small = ["-p", "simulated_rows", 600, "-p", "n_sim", 5, "-p", "n_boot", 19, "-p"]
    mixcount(
        "run",
        "--params",
        "study_a",
        *small,
        "column_sizes",
        "20,40",
        "-p",
        "pages",
        "marginal",
        "-p",
        "marginal_columns",
        "GAD_Int_Bright",
        cwd=tmp_path,
    )
    (column,) = al.Summary.load(tmp_path / "reports/study_a/results.json").columns
    assert (column["n"], column["transform"]["name"], len(column["power"])) == (300, "study", 5)
    mixcount(
        "run",
        "--params",
        "study_b",
        *small,
        "sizes",
        "10,60",
        "-p",
        "columns",
        "V*_MOI",
        "-p",
        "grid_max_k",
        2,
        "-p",
        "test",
        "split",
        cwd=tmp_path,
    )
    pages = al.Summary.load(tmp_path / "reports/study_b/results.json").pages
    assert (pages["multivariate"]["test"]["k1"], len(pages["power"]["table"])) == (17, 2)
