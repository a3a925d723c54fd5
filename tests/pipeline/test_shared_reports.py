"""A report that is sent on, its one gates file, and what Windows would refuse."""

import io
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import analysis_lib as al
from analysis_lib.pipeline.cli import main
from analysis_lib.pipeline.settings import Settings, read_settings
from analysis_lib.pipeline.shell_command import repeating_command
from tests.batches import BIN, MARGINAL, mixcount, read_csv, start

NAMES = ["001", "1.1", "1.10", "3-4"]
CD4_PAGE = ["-p", "marginal_columns", "CD4"]


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The data, and their report from a folder elsewhere."""
    home = tmp_path_factory.mktemp("sender")
    table = al.simulate_experiment(2, 300).markers.rename(columns={"CD69": "IFNγ"})
    (home / "data").mkdir()
    table.insert(0, "tube", pd.Index(NAMES).repeat(300))
    table.to_csv(home / "data" / "my cells.csv", index=False)
    mixcount("run", "data/my cells.csv", "--out", "report", "-p", "by", "tube", *MARGINAL, cwd=home)
    return home


@pytest.fixture
def report(sent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sent / "data" / "my cells.csv", tmp_path)
    return shutil.copytree(sent / "report", tmp_path / "from a colleague" / "renamed")


def run_the_foot(report, *more):
    words = shlex.split(al.Summary.load(report / "results.json").about["command"])
    return mixcount(*words[1:], *more)


def positives(report, column):
    labels = read_csv(report / "labels.csv")
    return labels[f"{column} level"].eq("1").groupby(labels["specimen"]).sum().to_dict()


def test_without_its_hidden_folder_it_follows_the_readers_gates_in_one_file(
    report, without_figures
):
    shutil.rmtree(report / ".mixcount")
    before = positives(report, "IFNγ")
    (report / "summary.csv").write_text("my notes")
    (report / "gates.csv").write_text("column,gate\nCD4,1\n")
    assert "CD4 1." in run_the_foot(report, *without_figures)
    assert set(positives(report, "CD4").values()) == {300} and not Path("reports").exists()
    assert [path.read_text() for path in report.glob(".mixcount/replaced/summary*")] == ["my notes"]

    gates = read_csv(report / "gates.csv")
    gates.loc[(gates["column"] == "CD4") & (gates["specimen"] == "1.10"), "gate"] = "1e9"
    as_saved = {"001": "1", "1.10": "1.1", "3-4": "04-Mar"}
    gates.replace({"specimen": as_saved}).to_csv(report / "gates.csv", index=False)
    for columns in ("IFNγ", "*"):  # a run without CD4 loses none of its gates
        run_the_foot(report, *without_figures, "-p", "columns", columns)
    assert positives(report, "CD4") == dict(zip(NAMES, [300, 300, 0, 300], strict=True))
    assert positives(report, "IFNγ") == before
    assert [path.name for path in report.glob("gates*")] == ["gates.csv"]


def test_a_gate_that_was_removed_stays_removed_and_a_pipe_takes_any_name(
    report, monkeypatch, without_figures
):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (report / "gates.csv").write_text("column,gate,specimen\nIFNγ,,\nCD4,1e9,1\n", encoding="utf-8")
    command = al.Summary.load(report / "results.json").about["command"]
    run = start(*shlex.split(command)[1:])
    printed = "".join(run.communicate(timeout=280))
    assert run.returncode == 0 and "IFNγ none" in printed and "Traceback" not in printed
    assert positives(report, "CD4")["001"] == 0
    shutil.rmtree(report / ".mixcount")
    assert "IFNγ none" in run_the_foot(report, *without_figures)
    assert positives(report, "CD4")["001"] == 0


def test_with_no_report_here_the_command_says_so(report, without_figures):
    command = al.Summary.load(report / "results.json").about["command"]
    shutil.rmtree(report)
    Path("gates.csv").write_text("column,gate\nCD4,1\n")
    said = mixcount(*shlex.split(command)[1:], "-p", "columns", "CD4", *without_figures)
    assert "No report marked" in said and "Following the gates in gates.csv: CD4 1." in said


def test_the_command_has_only_quotes_that_every_shell_removes(tmp_path):
    named = {"CD4 T": ["CD3+", "FSC-A>5e4", "label=a|b"], "it's": ["CD4 T", "NO-"]}
    settings = Settings(data=f"{tmp_path}/**/a b*.csv", columns=["CD*", "1.10"], populations=named)
    command = repeating_command(settings)
    words = next(iter(pd.read_csv(io.StringIO(command), sep=" ", header=None).to_numpy().tolist()))
    assert words == shlex.split(command) and words[2] == "**/a b*.csv"
    again = read_settings(settings.data, None, zip(words[4::3], words[5::3], strict=True))
    assert again == settings


def test_another_drive_a_mapped_table_and_a_gates_file_that_is_open(
    report, monkeypatch, without_figures
):
    def no_way(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    def as_on_windows(action):
        def guarded(path, *arguments, **options):
            mapped = [own.path for own in psutil.Process().memory_maps()]
            if path == report / "gates.csv" or str(path) in mapped:
                raise PermissionError(13, "The file is in use")
            return action(path, *arguments, **options)

        return guarded

    monkeypatch.setattr(os.path, "relpath", no_way)
    for name in ("unlink", "replace"):
        monkeypatch.setattr(Path, name, as_on_windows(getattr(Path, name)))
    (report / "gates.csv").write_text("column,gate\nCD4,1\n")
    arguments = ["run", "my cells.csv", "--out", str(report), *MARGINAL, *CD4_PAGE]
    arguments += without_figures
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0 and "open in another program" in result.output
    assert not list(report.rglob("*.arrow")) and al.Summary.load(report / "results.json").columns


def test_a_limit_on_file_size_is_named(report):
    resource = pytest.importorskip("resource")
    command = [BIN / "mixcount", "run", "my cells.csv", "--out", "new", *MARGINAL, *CD4_PAGE]
    ended = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "File too large" in ended.stderr and "memory" not in ended.stderr


def test_a_column_of_labels_is_no_marker_and_the_join_is_said(report):
    table = read_csv("my cells.csv")
    table.assign(kind=table.index % 5 + 1).to_csv("cells.csv", index=False)
    Path("sheet.csv").write_text("Tube;arm\n1;a\n1.1;a\n1.10;b\n3-4;b\n")
    named = ["-p", "label_column", "kind", "-p", "by", "tube", "-p", "conditions", "sheet.csv"]
    said = mixcount("run", "cells.csv", *named, "-p", "pages", "load")
    assert "joined on its column 'Tube'" in said
    assert "1,200 rows of 2 markers" in Path("reports/cells/load.html").read_text()
    Path("sheet.csv").write_text("Tube;diet\n1;a\n1.1;a\n1.10;b\n3-4;b\n")
    assert "'Tube': diet" in mixcount("run", "cells.csv", *named, "-p", "pages", "load")


def test_a_stale_copy_makes_no_gate_the_users_and_a_specimens_own_stays(report, without_figures):
    Path("gates.csv").write_text("column,gate\nCD4,1\n")
    gates = read_csv(report / "gates.csv")
    gates.loc[gates["column"] == "IFNγ", ["gate", "proposed"]] = "123"
    gates.loc[(gates["column"] == "CD4") & gates["specimen"].isin(["", "001"]), "gate"] = "1"
    gates.to_csv(report / "gates.csv", index=False)
    said = run_the_foot(report, *without_figures)
    assert "Not following gates.csv" in said and "IFNγ" not in said
    gates = read_csv(report / "gates.csv")
    gates.loc[(gates["column"] == "CD4") & (gates["specimen"] == ""), "gate"] = "1e9"
    gates.to_csv(report / "gates.csv", index=False)
    run_the_foot(report, *without_figures)
    assert list(positives(report, "CD4").values()) == [300, 0, 0, 0]


def test_a_deep_pattern_never_reads_its_own_report(report):
    read_csv("my cells.csv")[::2].to_csv("from a colleague/my cells.csv", index=False)
    assert "2 specimens" in mixcount("run", "**/*.csv", "-p", "pages", "load")
    assert [path.name for path in Path("reports").iterdir()] == [Path.cwd().name]
