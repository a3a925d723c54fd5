"""Warnings about the input reach the terminal, the index and a Python caller."""

import html

import numpy as np
import pytest

import analysis_lib as al
from analysis_lib.utils.diagnostics import Code, Diagnostic, InputWarning, Severity
from tests.batches import mixcount
from tests.io.fcs_builder import build_data_set

MIXED_COMPENSATION = Diagnostic(Code.MIXED_COMPENSATION, {"files": ["m8"]})


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """Nine FCS files with different gains. Only the last has no spillover matrix."""
    directory = tmp_path_factory.mktemp("fcs")
    for index in range(9):
        values = np.random.default_rng(index).lognormal(5, 1, (50, 2)) @ [[1, 0.2], [0.1, 1]]
        spillover = "2,FITC-A,PE-A,1,0.2,0.1,1" if index < 8 else None
        content = build_data_set(values, SPILLOVER=spillover, P2G=1 + index / 100)
        (directory / f"m{index}.fcs").write_bytes(content)
    (directory / "truncated.fcs").write_bytes(b"FCS3.0")
    return directory


@pytest.fixture(scope="module")
def messages(data_directory):
    """The message of each diagnostic that is more than a detail."""
    diagnostics = al.read_table(data_directory).diagnostics
    assert MIXED_COMPENSATION in diagnostics
    assert len(diagnostics) > 10
    return [item.format_message() for item in diagnostics if item.severity >= Severity.INFO]


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def run_command(data_directory, report_directory):
    return lambda: mixcount("run", data_directory, "--out", report_directory, "-p", "pages", "load")


@pytest.fixture(scope="module")
def terminal_output(run_command):
    return run_command()


def test_read_table_issues_each_warning(data_directory):
    with pytest.warns(InputWarning) as records:
        al.read_table(data_directory)
    codes = [record.message.diagnostic.code for record in records]
    assert codes == [Code.MIXED_COMPENSATION, Code.UNREADABLE_FILE]


def test_terminal_shows_each_message_once(terminal_output, messages):
    assert [terminal_output.count(message) for message in messages] == [1] * len(messages)


def test_resumed_run_shows_same_messages(terminal_output, run_command):
    assert run_command() == terminal_output


@pytest.mark.usefixtures("terminal_output")
def test_index_shows_each_message(report_directory, messages):
    page = html.unescape((report_directory / "index.html").read_text())
    text = page.replace("<code>", "`").replace("</code>", "`")
    assert [message for message in messages if message not in text] == []
