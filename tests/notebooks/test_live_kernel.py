"""What a reader sees in Jupyter: the documented examples, errors, progress and interrupts."""

import os
import re
import time
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

import analysis_lib as al
from tests.batches import write_cells

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    for name in ("cells.csv", "next_sample.csv"):
        write_cells(folder / name, ["CD45", "CD3", "CD8"])
    environment = os.environ | {"MIXCOUNT_THREADS": "2"}  # the interrupt test needs a thread pool
    manager, client = start_new_kernel(cwd=str(folder), env=environment)
    client.interrupt = manager.interrupt_kernel
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def shown(kernel, code):
    """The cell's outputs, as text; a figure is followed by [figure]."""
    outputs = []

    def keep(message):
        content = message["content"]
        data = content.get("data", {})
        text = content.get("text") or content.get("evalue") or data.get("text/plain", "")
        if text or message["msg_type"] == "update_display_data":
            outputs.append(text + (" [figure]" if "image/png" in data else ""))

    kernel.execute_interactive(code, output_hook=keep, timeout=200)
    return outputs


@pytest.mark.parametrize(
    ("page", "expected", "figures"),
    [
        ("README.md", ["CD45: 2 separate groups", "together: 2 groups"], 1),
        ("docs/api.md", ["Bootstrap test of 1 against 2", "It takes", "together: 2 groups"], 1),
        ("docs/input.md", ["The separator is a comma"], 0),
        ("docs/coming-from.md", ["[-"], 0),
    ],
)
def test_a_documented_example_shows_what_it_computes(kernel, page, expected, figures):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    text = "\n".join(shown(kernel, code))
    assert [words for words in expected if words not in text] == []
    assert text.count("[figure]") == figures


def test_figures_show_once_from_a_loop_or_a_last_line(kernel):
    code = """import analysis_lib as al
x = al.load('cells.csv')
for _ in 'ab': al.plot_correlations(x)
"""
    assert "".join(shown(kernel, code + "al.plot_distributions(x)")).count("[figure]") == 3
    own = "import matplotlib.pyplot as plt\n_, ax = plt.subplots()\nal.plot_correlations(x, ax=ax)"
    assert "".join(shown(kernel, own)).count("[figure]") == 1


def test_a_wrong_file_name_stops_the_cells_behind_it(kernel):
    kernel.execute("import analysis_lib as al; al.open_table('celss.csv')")
    time.sleep(0.1)  # as a browser sends the next cell
    kernel.execute("1")
    assert [kernel.get_shell_msg(timeout=60)["content"]["status"] for _ in "ab"] == [
        "error",
        "aborted",
    ]


def test_a_bar_shows_and_then_leaves_nothing(kernel):
    code = """import os, time; os.environ.pop('MIXCOUNT_PROGRESS', 0)
from analysis_lib.utils.progress import create_progress_bar
with create_progress_bar('waiting', 2) as bar: time.sleep(2.1); bar.update()"""
    outputs = shown(kernel, code)
    assert outputs[0].startswith("waiting") and outputs[-1] == ""


def test_an_interrupt_leaves_no_thread_working(kernel):
    shown(kernel, "import threading, time, numpy as np, analysis_lib as al; I = np.eye(2)")
    shown(kernel, "two = al.Mixture([0.5, 0.5], [[0, 0], [3, 0]], [I, I])")
    kernel.execute("al.power(al.Mixture([1], [[0, 0]], [I]), two, [300, 400], n_sim=90_000)")
    time.sleep(3)
    kernel.interrupt()
    assert kernel.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    code = """pool = [t for t in threading.enumerate() if t.name.startswith('ThreadPoolExecutor')]
for thread in pool: thread.join(30)
sum(thread.is_alive() for thread in pool)"""
    assert shown(kernel, code)[-1] == "0"


def test_the_studys_scaling_is_the_same_alone_and_in_a_batch():
    table = al.open_table(simulated_rows=300, columns=["GAD*"])
    scale = al.pick_column(table, "GAD_MOI", transform="study")[1]
    summary = al.summarise(table, transform="study", n_boot=19)
    assert al.Transform(**summary.columns[3]["transform"]) == scale
