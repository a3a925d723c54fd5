"""A papermill engine that runs a notebook's cells in this process, in an IPython shell.

The process is made for one notebook, so there is no kernel to start or to clean up. The shell sends
the messages that a kernel would, and nbclient turns those into outputs, as it does for papermill.
"""

import base64
import io
import sys
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from nbclient import NotebookClient
from papermill.engines import Engine
from traitlets.config import Config


class _Publisher(DisplayPublisher):
    def publish(self, data: dict, metadata: dict | None = None, *_: Any, **more: Any) -> None:
        kind = "update_display_data" if more.get("update") else "display_data"
        shell().show(kind, data, metadata, transient=more.get("transient"))

    def clear_output(self, wait: bool = False) -> None:
        shell().send("clear_output", wait=wait)


class _Hook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict, md_dict: dict | None = None) -> None:
        shell().show("execute_result", format_dict, md_dict, execution_count=self.prompt_count)


class _Shell(InteractiveShell):
    def run_notebook(self, manager: Any) -> None:
        self._streams = {"stdout": io.StringIO(), "stderr": io.StringIO()}
        sys.stdout, sys.stderr = self._streams.values()
        sys.modules["__main__"] = self.user_module  # where pickle seeks what a cell defines
        self._client = NotebookClient(manager.nb)
        for index, cell in enumerate(manager.nb.cells):
            tags, goes_on = cell.metadata.get("tags", ()), True
            manager.cell_start(cell, index)
            if cell.cell_type == "code" and cell.source.strip() and "skip-execution" not in tags:
                self._place, self._client.clear_before_next_output = (cell, index), False
                cell.execution_count = self.execution_count
                goes_on = self.run_cell(cell.source, store_history=True).success
                self._send_printed()
            manager.cell_complete(cell, index)
            if not goes_on and "raises-exception" not in tags:
                manager.cell_exception(cell, index)
                break

    def show(self, kind: str, data: dict, metadata: dict | None, **content: Any) -> None:
        encoded = {
            form: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for form, value in data.items()
        }
        self.send(kind, data=encoded, metadata=metadata or {}, **content)

    def send(self, kind: str, **content: Any) -> None:
        if kind != "stream":
            self._send_printed()
        header = {"msg_type": kind}
        message = {**header, "header": header, "parent_header": {}, "content": content}
        self._client.process_message(message, *self._place)

    def _send_printed(self) -> None:
        for name, stream in self._streams.items():
            if text := stream.getvalue():
                stream.truncate(stream.seek(0))
                self.send("stream", name=name, text=text)

    def enable_gui(self, gui: Any = None) -> None:
        """Inline figures need no event loop."""

    def _showtraceback(self, kind: type, error: BaseException, lines: list[str]) -> None:
        self.send("error", ename=kind.__name__, evalue=str(error), traceback=lines)


def shell() -> Any:
    config = Config({"HistoryManager": {"enabled": False}})
    return _Shell.instance(config=config, displayhook_class=_Hook, display_pub_class=_Publisher)


class InProcessEngine(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **_: Any) -> None:
        shell().run_notebook(nb_man)
