"""The terminal's progress bar: pages done, and the replicates of a long bootstrap."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from tqdm import tqdm

from .jobs import Job


@contextlib.contextmanager
def page_progress(total: int, pending: list[Job], n_boot: int) -> Iterator[tqdm]:
    is_hidden = os.environ.get("MIXCOUNT_PROGRESS") == "0" or not sys.stderr.isatty()
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(1):
            for job in pending:
                with contextlib.suppress(OSError):
                    if done := job.checkpoint.read_bytes().count(b"\n"):
                        bar.set_postfix_str(f"{done} of {n_boot} simulations", refresh=False)
            bar.refresh()

    reused = total - len(pending)
    with tqdm(desc="pages", total=total, initial=reused, unit="page", disable=is_hidden) as bar:
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield bar
        finally:
            finished.set()
