"""Progress bars for long calls, in a terminal or a notebook."""

import io
import os
import sys
from typing import Any

from tqdm import tqdm

from .parallel import is_worker_thread

_DELAY_SECONDS = 2  # shorter calls show no bar


class _NotebookStream(io.TextIOBase):
    """A text stream that updates one notebook output. Standard error would leave an empty box."""

    display_handle: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        bundle = {"text/plain": text.strip()} if text.strip() else {}
        if self.display_handle:
            self.display_handle.update(bundle, raw=True)
        elif bundle:
            self.display_handle = display(bundle, raw=True, display_id=True)
        return len(text)


def create_progress_bar(label: str, total: float, unit: str = "it") -> tqdm:
    """Return a progress bar that is erased when it closes. `MIXCOUNT_PROGRESS=0` disables it."""
    is_notebook = "ipykernel" in type(sys.stderr).__module__
    is_interactive = is_notebook or sys.stderr.isatty()
    is_disabled = os.environ.get("MIXCOUNT_PROGRESS") == "0"
    stream_options = {"file": _NotebookStream(), "position": 0, "ncols": 80} if is_notebook else {}
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        delay=_DELAY_SECONDS,
        leave=False,
        disable=is_disabled or is_worker_thread() or not is_interactive,
        **stream_options,
    )
