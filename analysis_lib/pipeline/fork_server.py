"""What `multiprocessing`'s fork server loads once, before it forks afresh for each notebook.

Every page starts from the same state, so nothing can leak from one column to the next.
Importing this module takes over the process, so only `executors.py` names it.
"""

import atexit
import gc
import io
import os
import signal
import sys
import threading

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run ends its pages itself
for stream in (1, 2):  # or whoever reads the command's output would wait for this process too
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
# jsonschema would spend over half a second on a parser of addresses that no notebook needs.
sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
gc.disable()  # until everything is imported

import nbformat
import papermill
from matplotlib.pyplot import close
from matplotlib_inline.backend_inline import set_matplotlib_formats
from papermill.engines import papermill_engines
from tqdm import tqdm

import analysis_lib as al

from ..mixture.estimation import load_kernels
from ..plotting.style import new_plot
from ..report.html import TEMPLATES
from . import cli  # noqa: F401  # each page imports the command's script again
from .executors import CAN_FORK
from .jobs import Job
from .output_directory import atomically
from .papermill_engine import InProcessEngine, shell


def execute(job: Job) -> str:
    """Run the notebook, and give its error, if it has one."""
    os.environ |= {"MIXCOUNT_THREADS": str(job.threads), "MIXCOUNT_PROGRESS": "0"}
    os.environ["MIXCOUNT_RUN_CACHE"] = job.shared
    sys.path.append("")  # as in a kernel, modules in the working folder can be imported
    if job.svg:
        set_matplotlib_formats("png", "svg")
    error = ""
    with atomically(job.executed) as partial:
        notebook = partial.with_suffix(".ipynb")
        # papermill passes paths through `str.format`.
        paths = (str(own).replace("{", "{{").replace("}", "}}") for own in (job.notebook, notebook))
        try:
            papermill.execute_notebook(
                *paths,
                job.parameters,
                engine_name="in process",
                kernel_name="python3",
                language="python",
                request_save_on_cell_execute=False,
                progress_bar=False,
            )
        except papermill.PapermillExecutionError as failure:
            kind = "" if failure.ename == "InputError" else f"{failure.ename}: "
            error = kind + " ".join(failure.evalue.split())
        notebook.replace(partial)
    return error


def _warm_up() -> None:
    """Do once what every page would otherwise do on first use."""
    tqdm.monitor_interval = 0  # its thread could hold a lock at a fork
    for name in dir(al):
        getattr(al, name)
    load_kernels()
    nbformat.validate(nbformat.v4.new_notebook())
    TEMPLATES.get_template("gates.html")
    plot, _ = new_plot("", size=(1, 1))
    plot.savefig(io.BytesIO(), format="png")
    close(plot)


tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a page would leave behind
papermill_engines.register("in process", InProcessEngine)
shell().enable_matplotlib("inline")
if CAN_FORK:
    _warm_up()
    atexit.register(os._exit, 0)  # the server has nothing to save, and much to free
gc.freeze()  # or each page would search, and so copy, all that it shares with the server
gc.enable()
