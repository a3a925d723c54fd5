"""Whose a report folder is, whose each gate is, and gates stored by 0.2.0 from an FCS file."""

import errno
import shlex
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import analysis_lib as al
from analysis_lib.mixture.univariate.newton import ascend
from analysis_lib.pipeline import executors, jobs, output_directory
from analysis_lib.pipeline.cli import main
from analysis_lib.report.gates_file import read_gates
from tests.batches import MARGINAL, mixcount, read_csv, start, write_cells, write_events
from tests.pipeline.test_runner import outcomes, wait_until

OLD = Path(__file__).parents[1] / "released" / "format-1-fcs"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    return mixcount("run", *arguments, *MARGINAL, status=status)


def edit(path, column, gate):
    gates = read_csv(path)
    gates.loc[gates["column"] == column, "gate"] = gate
    gates.to_csv(path, index=False)


def test_other_data_never_take_over_a_report_or_its_gates(without_figures):
    for day, n in (("day1", 300), ("day2", 330)):
        Path(day).mkdir()
        write_cells(f"{day}/mouse.1.csv", ["CD3"], n)
    run("day1/mouse.1.csv", *without_figures)
    first = Path("reports/mouse.1")
    edit(first / "gates.csv", "CD3", "1")
    run("day2/mouse.1.csv", *without_figures)
    assert read_csv("reports/day2-mouse.1/gates.csv")["set_by"].tolist() == ["mixcount"]
    assert "other data" in run("day2/mouse.1.csv", *without_figures, "--out", first, status=1)
    Path("bad.csv").write_text("no,numbers\nat,all\n")
    run("bad.csv", *without_figures, "--out", first, "--replace", status=1)
    assert read_csv(first / "summary.csv")["n"][0] == "300"
    write_cells("day1/mouse.1.csv", ["CD3"], 310)
    for said in (run("day1/mouse.1.csv", *without_figures), (first / "index.html").read_text()):
        assert "Keeping the gates edited in gates.csv: CD3 1." in said
    assert "do not apply" in run("day2/mouse.1.csv", *without_figures, "--out", first, "--replace")
    assert read_csv(first / "gates.csv")["set_by"].tolist() == ["mixcount"]
    assert [read_csv(path)["gate"][0] for path in first.glob("gates.????????.csv")] == ["1"]


def test_only_edited_rows_are_the_users_and_only_their_pages_are_made_again(without_figures):
    write_cells("cells.csv", ["CD3", "ECAD"])
    out = Path("mine")
    assert "page" not in run("cells.csv", *without_figures, "--out", out)
    before = outcomes(out)
    with (out / "gates.csv").open("a") as file:
        file.write("ECAD,30\n")
    run("cells.csv", *without_figures, "--out", out)
    assert len(before.items() & outcomes(out).items()) == 1
    proposed = read_csv(out / "gates.csv")["gate"][0]
    run("cells.csv", *without_figures, "--out", out, "-p", "transform", "none")
    used = read_csv(out / "gates.csv")
    assert used["set_by"].tolist() == ["mixcount", "user"] and used["gate"][0] != proposed
    command = al.Summary.load(out / "results.json").about["command"]
    assert "ECAD 30" in mixcount(*shlex.split(command)[1:], *without_figures)
    Path("typed.csv").write_text("column,gate\nCD-3,500\n")
    printed = run(
        "cells.csv", *without_figures, "--gates", "typed.csv", "-p", "columns", "ECAD", status=1
    )
    assert "Did you mean 'CD3'" in printed


def test_saving_gates_during_a_run_does_not_stop_it():
    write_cells("cells.csv", ["CD3"])
    process, out = start("run", "cells.csv", *MARGINAL), Path("reports/cells")
    wait_until(lambda: list(out.glob(".mixcount/work/*/")))
    (out / "gates.csv").write_text("column,gate\nCD3,7\n")
    assert process.wait() == 0 and (out / "index.html").exists()
    assert read_gates(out / "gates.csv").gates == {"CD3": [7]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("column,gate,n\nCD3,,5\nCD4,,5\n", {"CD3": [], "CD4": []}),
        ("My gates\n\nGate;Column;n\n2,5;CD3\n;;\n7;CD3;9\n", {"CD3": [2.5, 7]}),
        ("column,gate,role\nCD3,9,\nCD3,2,Positive\n", {"CD3": ["2.0+", 9]}),
        ("column,gate,role\nCD3,9,positive\nCD3,2,positive\n", "Only one of `gates`"),
        ("column,gate,role\nCD3,9,postive\n", "Did you mean 'positive'"),
        ("column,gate\nCD3,1,5\n", "comma"),
        ("column,gate,gate_low,gate_high\nCD3,1,500\n", "comma"),
        ("column,gate\nCD3,high\n", "not a number"),
    ],
)
def test_gates_as_people_type_them(text, expected):
    Path("g.csv").write_text(text)
    if isinstance(expected, dict):
        assert read_gates("g.csv").gates == expected
    else:
        with pytest.raises(al.InputError, match=expected):
            read_gates("g.csv")


def test_editing_the_bright_gate_leaves_each_specimen_its_own_of_the_positives():
    edited = read_csv(OLD.with_name("format-3-three-peaks") / "gates.csv")
    edited.loc[(edited["role"] == "bright") & (edited["specimen"] == ""), "gate"] = "9000"
    edited.to_csv("g.csv", index=False)
    own = edited.query("column == 'CD56' and role == 'positive' and specimen != ''")
    expected = {("CD56", r.specimen, r.by): [f"{r.gate}+", 9000] for r in own.itertuples()}
    assert read_gates("g.csv").edited == expected


def test_a_full_disk_gets_one_line(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("analysis_lib.pipeline.runner.write_table_cache", full)
    result = CliRunner().invoke(main, ["run", "--out", "there", "-p", "simulated_rows", "50"])
    assert result.output == "Error: Cannot write the report in there: No space left on device.\n"


def test_cached_kernels_are_named_by_their_sources_in_any_folder():
    assert ascend.py_func.__qualname__.removeprefix("ascend_") in ascend._cache._impl.filename_base
    assert ascend.py_func.__qualname__ != "ascend"


def test_a_worker_uses_its_own_copy_of_a_built_in_notebook(tmp_path, monkeypatch):
    job = jobs.Job("load", "load", None, {}, tmp_path, 1, False)
    Path(jobs.NOTEBOOKS["load"]).touch()
    ran = []
    monkeypatch.setattr(jobs, "shipped", lambda _: tmp_path)
    monkeypatch.setattr(executors, "run_job", lambda job: ran.append(job.notebook.parent))
    executors._run_remotely(job)
    assert ran == [tmp_path]


def test_a_cell_that_shows_json():
    mixcount("init", "mine")
    notebook = nbformat.read(path := "mine/notebooks/01_load.ipynb", 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell("import IPython\nIPython.display.JSON([1, 27])")
    )
    nbformat.write(notebook, path)
    write_cells("cells.csv", ["CD3"])
    mixcount("run", "cells.csv", "--params", "mine/params.yaml", "-p", "pages", "load")
    assert " 27\n]" in Path("reports/cells/load.html").read_text()


def levels(out):
    return pd.read_csv(Path(out, "labels.csv")).filter(like="level")


@pytest.mark.parametrize("is_alone", [False, True])
def test_old_fcs_gates_give_the_labels_that_they_gave(is_alone, without_figures):
    gates = shutil.copy(OLD / "gates.csv", ".") if is_alone else OLD / "gates.csv"
    run(OLD / "events.fcs", *without_figures, "--gates", gates)
    pd.testing.assert_frame_equal(levels("reports/events"), levels(OLD))
    assert (pd.read_csv("reports/events/gates.csv")["gate"] > 300).all()


def test_an_old_fcs_gate_edited_in_place_keeps_its_meaning(without_figures):
    out = Path("reports/events")
    out.mkdir(parents=True)
    (out / ".mixcount").mkdir()
    for name in ("gates.csv", "results.json"):
        output_directory.OutputFolder(out).work.mkdir(exist_ok=True)
        output_directory.OutputFolder(out).publish(name, (OLD / name).read_bytes())
    edit(out / "gates.csv", "CD3", "4")
    values = al.load(OLD / "events.fcs")["CD3"]
    cofactor = 2 * np.quantile(-values[values < 0], 0.68)
    for _ in range(2):
        run(OLD / "events.fcs", *without_figures)
        assert (levels(out)["CD3 level"] == (np.arcsinh(values / cofactor) > 4)).all()
    Path("typed.csv").write_text("column,gate\nCD3,2\n")
    assert "`units`" in run(OLD / "events.fcs", *without_figures, "--gates", "typed.csv", status=1)


def test_an_old_fcs_model_and_results_keep_their_meaning():
    events, labels = al.load(OLD / "events.fcs"), pd.read_csv(OLD / "labels.csv")
    beside, alone = (
        al.Model.load(p) for p in (OLD / "model.json", shutil.copy(OLD / "model.json", "."))
    )
    beside.save("again.json")
    for model in (beside, alone, al.Model.load("again.json")):
        np.testing.assert_array_equal(model.predict(events), labels["group"])
    assert (beside.predict(al.load(write_events("b.fcs", share=1))) == labels["group"][0]).all()
    with pytest.raises(al.InputError, match="arcsinh units"):
        alone.predict(events.to_numpy())
    for row in al.Summary.load(OLD / "results.json").table.itertuples():
        assert ((events[row.column] > row.gate) == labels[f"{row.column} level"]).all()
