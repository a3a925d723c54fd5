"""Putting finished pages and numbers into the report's folder."""

import uuid
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.exporters import serialize_csv
from ..report import exports, pages
from ..report.gates_file import Whose
from ..report.summary import Summary
from .jobs import LOCATIONS, Job, declared_parameters
from .output_directory import OutputFolder, digest

_RECORDED = ("shares", "differences", "median_differences", "contrasts")
TABLES = ("groups.csv", "medians.csv", *(f"{name}.csv" for name in _RECORDED))
_TITLES = {
    "specimens": "Specimens",
    "multivariate": "All columns",
    "load": "What was read",
    "power": "Planning",
}


def tables_of(summary: Summary, folders: dict[str, Path]) -> dict[str, bytes]:
    """Those of `TABLES` that this run has."""
    together, specimens = (summary.pages.get(kind, {}) for kind in ("multivariate", "specimens"))
    tables = {"groups.csv": exports.groups_csv(together)} if "medians" in together else {}
    for name in _RECORDED:
        if specimens.get(name):
            tables[f"{name}.csv"] = serialize_csv(pd.DataFrame(specimens[name]))
    if "shares" in specimens:
        tables["medians.csv"] = (folders["specimens"] / "medians.csv").read_bytes()
    return tables


class Publisher:
    def __init__(
        self, folder: OutputFolder, about: dict[str, Any], jobs: list[Job], users: dict[Whose, list]
    ) -> None:
        self._folder, self._about = folder, about
        in_order = [job for job in jobs if job.kind == "marginal"]
        in_order += [job for kind in _TITLES for job in jobs if job.kind == kind]
        self._titles = {
            f"{job.name}.html": job.parameters.get("column") or _TITLES[job.kind]
            for job in in_order
        }
        self._kept = [[*key[:2], own] for key, own in users.items() if key.by in ("", about["by"])]
        # Changes made in a browser last until a run has other settings or gates, and never return.
        key, memory = digest(about["sha256"], about["settings"], self._kept), folder.run_id
        if not (memory.exists() and memory.read_text().startswith(key)):
            memory.write_text(f"{key} {uuid.uuid4().hex[:8]}")
        self._id = f"mixcount {memory.read_text()}"

    def page(self, job: Job, summary: Summary | None = None, files: tuple[str, ...] = ()) -> None:
        """With the run's `summary`, the page knows the other columns' gates."""
        page, figures = pages.render(
            job, self._shown(job), self._about, self._links(job, summary, files)
        )
        if job.executed.exists():
            self._folder.publish(f"executed/{job.name}.ipynb", job.executed)
        if (job.folder / "model.json").exists() and job.is_done:
            self._folder.publish("model.json", job.folder / "model.json")
        for number, figure in enumerate(figures, 1):
            self._folder.publish(f"figures/{job.name}-{number}.svg", figure.encode())
        self._folder.publish(f"{job.name}.html", page.encode())

    def _shown(self, job: Job) -> dict[str, Any]:
        """The page's settings, without this machine's paths."""
        parameters = declared_parameters(job.notebook) | job.parameters
        if job.kind == "index":
            parameters = self._about["settings"]
        hidden = [*LOCATIONS, "example", *["simulated_rows"] * (not self._about["simulated"])]
        shown = {name: value for name, value in parameters.items() if name not in hidden}
        if isinstance(reading := shown.get("reading"), dict) and "conditions" in reading:
            shown["reading"] = reading | {"conditions": Path(reading["conditions"]).name}
        return shown

    def _links(self, job: Job, summary: Summary | None, files: tuple[str, ...]) -> pages.Links:
        gates = [
            [row["column"], [gate["gate"] for gate in row.get("gates", ())]]
            for row in (summary.columns if summary and job.kind == "marginal" else ())
        ]
        run = {"id": self._id, "by": self._about["by"], "kept": self._kept, "gates": gates}
        if job.kind == "index":
            return pages.Links(run, files=files)
        order = [None, *((title, file) for file, title in self._titles.items()), None]
        place = list(self._titles).index(f"{job.name}.html")
        return pages.Links(run, order[place], order[place + 2], files)
