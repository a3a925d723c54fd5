"""A report folder belongs to one data source: one file, however it is corrected or moved."""

import contextlib
import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup

from ..io.paths import is_single_file, list_files, require_file
from ..report.gates_file import has_users_gates
from ..report.summary import Summary
from ..utils.validation import InputError
from .output_directory import OutputFolder, atomically, digest, file_digest
from .settings import Settings

_PAGE_HEAD_BYTES = 1024


@dataclass(frozen=True)
class Source:
    path: Path | None  # None for simulated data
    sha256: str
    sheet: str  # or an AnnData's layer

    @classmethod
    def of(cls, settings: Settings) -> Source:
        if not settings.data:
            return cls(None, "", "")
        data, sheet = settings.data, settings.sheet or settings.layer
        if is_single_file(data):
            path = require_file(str(data)).resolve()
            return cls(path, file_digest(path), sheet)
        paths = list_files(data)
        if settings.conditions:
            paths.append(require_file(settings.conditions))
        # A file that cannot be opened is named when the rest are read.
        contents = [(own.name, os.access(own, os.R_OK) and file_digest(own)) for own in paths]
        if not isinstance(data, str):
            others = digest(sorted(str(Path(name).resolve()) for name in data))[:6]
            data = f"{paths[0].resolve().parent}-files-{others}"
        whole = hashlib.sha256(json.dumps(contents).encode()).hexdigest()
        return cls(Path(data).expanduser().resolve(), whole, sheet)

    @property
    def name(self) -> str:
        return self.path.name if self.path else "simulated synapses"

    def marks(self, out: Path) -> list[str]:
        """Its content, its place, and its place from the report. Hashed, as folders are sent on."""
        places = [str(self.path)] if self.path else []
        with contextlib.suppress(ValueError):  # there is no way from one drive to another
            places += [os.path.relpath(place, out.resolve()) for place in places]
        return [digest(mark, self.sheet) for mark in (self.sha256, *places)]

    def may_use(self, out: Path) -> bool:
        owner = _owner(out)
        return not owner or bool(set(owner[1]) & set(self.marks(out)))


def default_folder(source: Source, simulated_name: str) -> Path:
    """reports/ and the data's name; with the name of their folder too, if others have that."""
    path = source.path or Path(simulated_name)
    if re.search(r"[*?[]", str(path)) and not path.exists():  # a pattern is named by its folder
        folder = next(own for own in path.parents if own.is_dir())
        path = folder / f"{folder.name}-{re.sub(r'[^A-Za-z0-9]+', '', path.stem)}".strip("-")
    stem = re.sub(r"(?i)(\.[a-z]\w*)?(\.gz)?$", "", path.name, count=1) or "data"
    longer = re.sub(
        r"[^\w.-]+", "-", f"{stem}-{source.sheet}" if source.sheet else f"{path.parent.name}-{stem}"
    )
    folders = [
        Path("reports", name)
        for name in (stem, longer, f"{longer}-{digest(str(path), source.sheet)[:8]}")
    ]
    # A report of 0.2.0 is named only as far as the first point.
    owned = [out for out in [*folders, Path("reports", stem.split(".")[0])] if _owner(out)]
    return next((out for out in [*owned, *folders] if source.may_use(out)), folders[-1])


def marked_reports(mark: str) -> list[Path]:
    """Those in the current folder whose command has this mark, by whose gates were saved last."""
    pages = (page for depth in range(4) for page in Path().glob("*/" * depth + "index.html"))
    marks = (own for depth in range(4) for own in Path().glob("*/" * depth + ".mixcount/mark.txt"))
    found = [own.parent for own in pages if _read_run_id(own.parent) == mark]
    found += [own.parents[1] for own in marks if own.read_text() == mark]
    saved = {out: [gates.stat().st_mtime for gates in out.glob("gates.csv")] for out in found}
    return sorted(saved, key=saved.__getitem__, reverse=True)


def refuse_others(source: Source, out: Path) -> None:
    if (owner := _owner(out)) and not source.may_use(out):
        raise InputError(
            f"{out} holds the report of other data ({owner[0]}). "
            "Choose another --out, or add --replace."
        )


def claim(folder: OutputFolder, source: Source) -> list[str]:
    """Make the folder this source's, taking down any other's report, and say what that did."""
    said = []
    if (owner := _owner(folder.path)) and not source.may_use(folder.path):
        gates = folder.path / "gates.csv"
        if gates.is_file() and (folder.is_users(gates.name) or has_users_gates(gates)):
            gates.replace(kept := folder.path / f"gates.{file_digest(gates)[:8]}.csv")
            said.append(f"The gates edited for {owner[0]} do not apply; they are in {kept.name}.")
        folder.proposed.unlink(missing_ok=True)
        folder.withdraw()
    with atomically(folder.source) as partial:
        partial.write_text(json.dumps([source.name, source.marks(folder.path)]))
    return said


def holds_a_report(out: Path) -> bool:
    """Its pages may have come without its numbers."""
    return bool(_read_run_id(out) or _written_for(out))


def _read_run_id(directory: Path) -> str:
    """Return the run id in the index page's metadata or in `results.json`; "" if there is none."""
    with contextlib.suppress(OSError), (directory / "index.html").open("rb") as file:
        head = BeautifulSoup(file.read(_PAGE_HEAD_BYTES), "html.parser")
        if tag := head.select_one("meta[name=mixcount-run-id]"):
            return str(tag["content"])
    with contextlib.suppress(InputError):
        return Summary.load(directory / "results.json").about["run_id"]
    return ""


def _owner(out: Path) -> tuple[str, list[str]] | None:
    """The name and marks of the data whose report is in `out`."""
    if not (
        any(out.glob("*.html")) or (out / "gates.csv").exists() or (out / "results.json").exists()
    ):
        return None
    try:
        if OutputFolder(out).source.exists():
            name, marks = json.loads(OutputFolder(out).source.read_bytes())
            return name, marks
    except OSError, ValueError:
        return None
    return _written_for(out)


def _written_for(out: Path) -> tuple[str, list[str]] | None:
    """Without `.mixcount`, the results have the data's content, and the notebooks their place."""
    try:
        about = json.loads((out / "results.json").read_bytes())["about"]
        notebooks = (json.loads(path.read_bytes()) for path in out.glob("executed/*.ipynb"))
        places = (book["metadata"]["papermill"]["parameters"].get("data") for book in notebooks)
        place = next(filter(None, places), None)
        sheet = about["settings"]["sheet"] or about["settings"].get("layer", "")
        return about["data"], Source(place and Path(place), about["sha256"], sheet).marks(out)
    except OSError, ValueError, LookupError, TypeError:
        return None
