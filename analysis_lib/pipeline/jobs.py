"""A job is one notebook with its parameters, and the folder that its results go to."""

import ast
import contextlib
import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from ..experiment.construction import NOTEBOOK_PARAMETERS
from ..report.pages import SETTING_TAGS
from ..report.records import PageRecord, failed_column
from ..utils.validation import InputError
from .output_directory import digest, file_digest
from .settings import shipped

NOTEBOOKS = {
    "load": "01_load.ipynb",
    "marginal": "02_marginal.ipynb",
    "multivariate": "03_multivariate.ipynb",
    "power": "04_power.ipynb",
    "specimens": "06_specimens.ipynb",
    "index": "05_summary.ipynb",
}
# Parameters that say where things are on this machine. They stay out of keys and pages.
LOCATIONS = ("data", "cache", "record", "results", "checkpoint")


@dataclass(frozen=True)
class Job:
    kind: str
    name: str  # of the page's file, without .html
    own_notebook: Path | None  # the user's edited copy
    parameters: dict[str, Any]
    folder: Path  # named by everything that the result depends on
    threads: int
    svg: bool
    shared: str = ""  # a folder for what the run's pages work out for one another

    @property
    def notebook(self) -> Path:
        """A built-in one is found afresh, as a worker may have mixcount at another path."""
        return self.own_notebook or shipped("notebooks") / NOTEBOOKS[self.kind]

    @property
    def executed(self) -> Path:
        return self.folder / "executed.ipynb"

    @property
    def checkpoint(self) -> Path:
        """A long bootstrap's replicates so far. It lies beside the folder, which a rerun clears."""
        return self.folder.with_suffix(".replicates")

    @property
    def outcome_file(self) -> Path:
        """Written last: the job's error, or an empty one."""
        return self.folder / "outcome.json"

    @property
    def error(self) -> str:
        if not self.outcome_file.exists():
            return "The notebook's process ended early; it may have run out of memory."
        return json.loads(self.outcome_file.read_bytes())["error"]

    @property
    def is_done(self) -> bool:
        return not self.error

    def record(self) -> Any:
        """What the notebook recorded, or its error, for the index."""
        page, recorded = PageRecord(page=f"{self.name}.html"), self.folder / "record.json"
        if self.is_done and recorded.exists():
            return page | json.loads(recorded.read_bytes())
        if self.kind == "marginal":
            error = self.error or "The notebook did not call record_column."
            return {**page, **failed_column(self.parameters["column"], error)}
        return page | PageRecord(error=self.error) if self.error else page


def edited_notebooks(folder: str) -> dict[str, Path]:
    """By kind, those there that are not plain copies."""
    paths = {kind: Path(folder, name).resolve() for kind, name in NOTEBOOKS.items()}
    return {
        kind: path
        for kind, path in paths.items()
        if path.exists()
        and file_digest(path) != file_digest(shipped("notebooks") / NOTEBOOKS[kind])
    }


def page_name(column: str) -> str:
    """A safe file name. The hash keeps cd4 from CD4, on file systems that ignore case too."""
    plain = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
    return f"column-{re.sub(r'[^A-Za-z0-9_]+', '-', plain).strip('-')[:40]}-{digest(column)[:8]}"


def _code_cells(notebook: Path) -> list[tuple[set[str], str]]:
    """Each with its tags."""
    cells = (c for c in json.loads(notebook.read_bytes())["cells"] if c["cell_type"] == "code")
    return [(set(cell["metadata"].get("tags", ())), "".join(cell["source"])) for cell in cells]


def unread(notebook: Path, names: set[str]) -> set[str]:
    """The settings that its code neither names nor hands to `find_specimens`."""
    code = "\n".join(code for tags, code in _code_cells(notebook) if not tags & SETTING_TAGS)
    # A lexer, unlike `ast`, accepts IPython's magics. It separates names from comments and strings.
    tokens = PythonLexer().get_tokens(code)
    identifiers = {text for token_type, text in tokens if token_type in Token.Name}
    return names - identifiers - set(NOTEBOOK_PARAMETERS if "globals" in identifiers else ())


def declared_parameters(notebook: Path) -> dict[str, Any]:
    """The names and values in a notebook's `parameters` cell, and in the folded one above it."""
    try:
        cells = _code_cells(notebook)
        last = ["parameters" in tags for tags, _ in cells].index(True)
        sources = (code for tags, code in cells[: last + 1] if tags & SETTING_TAGS)
        statements = ast.parse("\n".join(sources)).body
    except ValueError, KeyError, SyntaxError:
        raise InputError(f"{notebook.name} needs a valid code cell tagged `parameters`.") from None
    declared: dict[str, Any] = {}
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name), *_], value=value):
                declared[name] = ast.unparse(value)
                with contextlib.suppress(ValueError):
                    declared[name] = ast.literal_eval(value)
    return declared
