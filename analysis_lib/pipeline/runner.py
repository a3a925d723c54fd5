"""One batch: plan the jobs, run those not done already, and publish pages and numbers."""

import contextlib
import json
import platform
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..experiment.construction import COLUMN_PARAMETERS, find_specimens
from ..experiment.experiment import Experiment
from ..experiment.source import open_table
from ..gating.gates import ALL_SPECIMENS
from ..gating.manual_gates import parse_gate_spec
from ..gating.serialization import get_gate_cache_path, serialize_specimen_gates
from ..gating.specimen_gates import SpecimenGates
from ..gating.stage import iter_marker_batches
from ..io.exporters import serialize_csv
from ..io.paths import format_source_name, require_file
from ..io.serialization import read_table_cache, write_table_cache
from ..io.table import Table
from ..report import exports
from ..report.gates_file import Gates
from ..report.summary import Summary
from ..utils.diagnostics import InputWarning
from ..utils.formatting import format_list, format_number
from ..utils.names import select_columns
from ..utils.validation import InputError
from .executors import Runner
from .jobs import (
    LOCATIONS,
    NOTEBOOKS,
    Job,
    declared_parameters,
    edited_notebooks,
    page_name,
    unread,
)
from .manual_gates import UsersGates
from .output_directory import OutputFolder, atomically, digest, file_digest
from .progress import page_progress
from .provenance import Source, claim, holds_a_report, refuse_others
from .publisher import TABLES, Publisher, tables_of
from .settings import Settings, shipped, whole_path
from .shell_command import repeating_command
from .table_metadata import Outline

_PACKAGES = ("mixcount", "numpy", "scipy", "pandas", "numba", "matplotlib")
_NOT_TO_IGNORE = {"side", "control", "n_groups", "by", "within", "populations", "adjust", "unit"}
_OF_COMPONENTS = {"power_every_step", "k1", "null_mixture", "alternative_mixture"}
_AFTER_GATING = ("multivariate", "power", "load")  # the longest first
_NUMBERS = ("summary.csv", "labels.csv", "results.json")


def run_batch(
    settings: Settings,
    source: Source,
    out: Path,
    runner: Runner,
    *,
    threads: int,
    replace: bool,
    mark: str,
    say: Callable[[str], None],
) -> dict[str, str]:
    """Write the report into `out`, and return what failed, with each cause.

    `mark` is that of `--again`, which a report keeps; or empty.
    """
    if settings.notebooks and not Path(settings.notebooks).is_dir():
        raise InputError(f"No such folder of notebooks: {settings.notebooks}")
    folder = OutputFolder(out)
    with folder.locked():
        if not replace:
            refuse_others(source, folder.path)
        return _Batch(settings, source, folder, threads, say).run(runner, mark)


def _code_digests() -> list[str]:
    paths = sorted(Path(__file__).parents[1].rglob("*.*"))
    suffixes = (".py", ".toml", ".html", ".js", ".css")
    return [file_digest(path) for path in paths if path.suffix in suffixes]


class _Batch:
    def __init__(
        self,
        settings: Settings,
        source: Source,
        folder: OutputFolder,
        threads: int,
        say: Callable[[str], None],
    ) -> None:
        self._origin, self._say, data_digest = source, say, source.sha256
        self._settings, self._folder, self._threads = settings, folder, threads
        self._edited = edited_notebooks(settings.notebooks) if settings.notebooks else {}
        versions = {name: version(name) for name in _PACKAGES}
        versions["Python"] = platform.python_version()
        self._about: dict[str, Any] = {
            "data": format_source_name(settings.data) if settings.data else source.name,
            "sha256": data_digest,
            "simulated": not settings.data,
            "settings": settings.shareable(),
            "versions": versions,
            "has_plan": bool({"share", "distance", "markers"} & settings.model_fields_set),
            "is_of_components": bool(_OF_COMPONENTS & set(settings.changed)),
        }
        self._source = settings.model_dump(include={"columns", "simulated_rows", "seed"})
        self._source |= {"reading": settings.reading}
        self._source["keep"] = [getattr(settings, name) for name in COLUMN_PARAMETERS]
        sheet = settings.conditions and file_digest(require_file(settings.conditions))
        self._inputs = [self._about["data"], data_digest, sheet, settings.svg]
        self._inputs += [_code_digests(), versions]
        self._cache = folder.work / f"{digest(self._inputs, self._source)}.arrow"
        # It holds pickles, so it must never be one that came with a report from someone else.
        self._shared = str(folder.work / uuid.uuid4().hex)
        self._outline_file = self._cache.with_suffix(".json")
        self._marker_gates: dict[str, SpecimenGates] = {}  # as far as gating has come

    def run(self, runner: Runner, mark: str) -> dict[str, str]:
        folder, say = self._folder, self._say
        self._outline = self._read_outline()  # bad data is refused before anything is replaced
        # Naming another column reruns the pages only if that changes what is read.
        read = self._outline.markers, self._outline.others, self._source | {"keep": None}
        self._key = digest(self._inputs, read)
        command = repeating_command(self._settings)
        mark = mark or f"r{digest(self._about['sha256'], command)[:6]}"
        self._about["command"] = f"{command} --again {mark}"
        self._about |= {"run_id": mark, "design": self._outline.design}
        self._about |= self._outline.described | {"by": self._outline.parted_by}
        for line in filter(None, [*claim(folder, self._origin), self._outline.design]):
            say(line)
        for diagnostic in self._about["diagnostics"]:
            prefix = "Warning: " if diagnostic["severity"] == "warning" else ""
            say(prefix + diagnostic["message"])
        folder.mark.write_text(mark)
        self._read_gates()
        pages = self._plan()
        for kind in {job.kind for job in pages} & set(self._edited):
            self._check_edited(kind)
        self._make_room(["index", *(job.name for job in pages)])
        self._publisher = Publisher(folder, self._about, pages, self._gates.users)
        columns = [job.parameters["column"] for job in pages if job.kind == "marginal"]
        jobs = self._run_gating_stage(columns, runner)
        later_jobs = [self._job(job.kind, job.name) for job in pages if job.kind in _AFTER_GATING]
        self._run_pages(later_jobs, runner)
        jobs += later_jobs
        if self._has_specimens_page:
            jobs.append(self._run_specimens(jobs, runner))
        summary = self._summary(jobs)
        index = self._finish(summary, jobs, runner)
        # The copy of the data goes too, as the folder may be sent on.
        folder.discard_work([self._outline_file, index.folder, *(job.folder for job in jobs)])
        return summary.failures | ({"the index": index.error} if index.error else {})

    def _check_edited(self, kind: str) -> None:
        """It gets every setting, as under papermill. One that it ignores is named or refused."""
        notebook, changed = self._edited[kind], self._settings.changed
        taken = set(changed) & set(declared_parameters(shipped("notebooks") / NOTEBOOKS[kind]))
        for name in sorted(unread(notebook, taken - set(LOCATIONS))):
            lack = f"Your {notebook.name} does not use the setting {name!r}."
            only_names = kind == "multivariate" and name in ("side", "populations")
            if name in _NOT_TO_IGNORE and not only_names:
                raise InputError(f"{lack} Copy it afresh with mixcount init.")
            self._say(lack)

    def _make_room(self, pages: list[str]) -> None:
        folder = self._folder
        names = [name for page in pages for name in (f"{page}.html", f"executed/{page}.ipynb")]
        names += [*_NUMBERS, *TABLES, "model.json"]
        if folder.is_unknown and holds_a_report(folder.path):
            earlier = ("column-*.html", "figures/*-[0-9]*.svg", "gates.used.csv")
            paths = (path for pattern in earlier for path in folder.path.glob(pattern))
            folder.set_aside([*names, *(str(path) for path in paths)])
            self._say(f"The earlier report's files are kept in {folder.replaced}.")
        folder.refuse_users(names)
        folder.withdraw(keep=["gates.csv"])  # it may be open for editing

    def _read_input(self) -> Table:
        # `run` prints the table's diagnostics, also when a resumed run does not read it again.
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            return open_table(self._settings.data, **self._source)

    def _table(self) -> Table:
        """The data, parsed at most once in a batch."""
        if not self._cache.exists():
            table = self._read_input()
            with atomically(self._cache) as partial:
                write_table_cache(table, partial)
        return read_table_cache(self._cache)

    def _read_outline(self) -> Outline:
        if not self._outline_file.exists():
            table = self._read_input()
            outline = Outline.of(table, self._settings)
            with atomically(self._cache) as cache, atomically(self._outline_file) as partial:
                write_table_cache(table, cache)
                partial.write_text(json.dumps(asdict(outline)))
        return Outline(**json.loads(self._outline_file.read_bytes()))

    def _read_gates(self) -> None:
        self._gates = gates = UsersGates(self._folder, self._settings.gates)
        self._given = gates.read(self._outline, self._settings.side, self._table)
        if self._given or gates.remarks or gates.is_named:
            verb = "Following the gates in" if gates.is_named else "Keeping the gates edited in"
            listing = "; ".join(_in_words(name, own) for name, own in self._given.items())
            said = [f"{verb} {gates.path.name}: {listing or 'none'}.", *gates.remarks]
            self._about["gates"] = " ".join(said)
            self._say(self._about["gates"])

    @property
    def _has_specimens_page(self) -> bool:
        is_asked = "specimens" in self._settings.pages or self._settings.compare
        return bool((is_asked and self._outline.specimens) or self._settings.populations)

    def _plan(self) -> list[Job]:
        """Return a job for each page. Its key is provisional, because no gate is known yet."""
        settings, outline = self._settings, self._outline
        if settings.label_column:
            select_columns([settings.label_column], outline.markers, outline.others)
        kinds = ["multivariate", "power"] if outline.markers[1:] else ["power"]
        jobs = [self._job(kind, kind) for kind in kinds if kind in settings.pages]
        columns = select_columns(settings.marginal_columns, outline.markers)
        if "marginal" in settings.pages:
            jobs += map(self._make_marginal_job, columns)
        if "load" in settings.pages:
            jobs.append(self._job("load", "load"))
        return [*jobs, self._job("specimens", "specimens")] if self._has_specimens_page else jobs

    def _make_marginal_job(self, column: str) -> Job:
        parameters = {"column": column, "gates": self._given.get(column, {}).get(ALL_SPECIMENS)}
        if column in self._outline.parent_markers:
            parameters["side"] = "high"
        return self._job("marginal", page_name(column), **parameters)

    def _run_gating_stage(self, columns: list[str], runner: Runner) -> list[Job]:
        """Run the pages of `columns`, which set their markers' gates, and return their jobs.

        A marker that a filter needs is assessed here if it has no page. Later pages read all these
        gates from the cache.
        """
        outline = self._outline
        jobs: dict[str, Job] = {}
        self._store_gates({})
        markers = [*columns, *outline.gated_markers]
        for batch in iter_marker_batches(markers, outline.dependencies.__getitem__):
            batch_jobs = {name: self._make_marginal_job(name) for name in batch if name in columns}
            self._run_pages(list(batch_jobs.values()), runner)
            jobs |= batch_jobs
            self._store_gates(self._summary(list(batch_jobs.values())).gated)
            for marker in set(outline.gated_markers).intersection(batch) - set(self._marker_gates):
                # Each page that needs a marker without a gate reports that error itself.
                with contextlib.suppress(InputError):
                    experiment = self._experiment(self._settings.populations)
                    self._store_gates(experiment.compute_gate_set([marker]).by_marker)
        return [jobs[column] for column in columns]

    def _store_gates(self, gates: Mapping[str, SpecimenGates]) -> None:
        self._marker_gates |= gates
        records = list(map(serialize_specimen_gates, self._marker_gates.values()))
        with atomically(get_gate_cache_path(self._cache)) as partial:
            partial.write_text(json.dumps(records))

    def _run_pages(self, jobs: list[Job], runner: Runner) -> None:
        if not (pending := [job for job in jobs if not job.is_done]):
            return
        self._table()
        for job in pending:
            self._clear(job)
        with page_progress(len(jobs), pending, self._settings.n_boot) as bar:
            for job in runner(pending):
                self._publisher.page(job)
                bar.update()

    def _run_specimens(self, jobs: list[Job], runner: Runner) -> Job:
        """From the gates and groups of the other pages, so that all pages agree."""
        earlier = [job for job in jobs if job.kind in ("marginal", "multivariate")]
        job = self._job("specimens", "specimens", [(j.folder.name, j.error) for j in earlier])
        if not job.is_done:
            self._table()
            self._clear(job)
            (job.folder / "results.json").write_text(json.dumps(self._summary(earlier).to_dict()))
            for page in earlier:
                for name in ("model.json", "labels.npz"):
                    if page.is_done and (page.folder / name).exists():
                        shutil.copy(page.folder / name, job.folder)
            list(runner([job]))
        return job

    def _summary(self, jobs: list[Job]) -> Summary:
        return Summary(
            [job.record() for job in jobs if job.kind == "marginal"],
            {job.kind: job.record() for job in jobs if job.kind != "marginal"},
            self._about,
        )

    def _job(self, kind: str, name: str, depends_on: object = None, **own: Any) -> Job:
        settings, own_notebook = self._settings, self._edited.get(kind)
        built_in = shipped("notebooks") / NOTEBOOKS[kind]
        notebook = own_notebook or built_in
        # Only settings that the user gave are passed, so an edited notebook keeps its own defaults.
        given = settings.model_dump(exclude_unset=True, exclude={"gates"}) | self._source
        if self._outline.by:
            given["by"] = self._outline.by
        declared = declared_parameters(built_in) | declared_parameters(notebook)
        markers = self._list_required_markers(kind, own.get("column", ""))
        manual_gates = self._get_manual_gates(markers)
        if set(self._given.get(own.get("column", ""), ())) - {ALL_SPECIMENS}:
            manual_gates[own["column"]] = self._given[own["column"]]
        if manual_gates:
            given["own_gates"] = manual_gates
        if kind == "marginal" and own["column"] not in self._outline.gated_markers:
            given.pop("populations", None)  # so that editing them reruns few pages
        parameters = {name: value for name, value in given.items() if name in declared} | own
        settled = {key: value for key, value in parameters.items() if key not in LOCATIONS}
        settled["order"] = list(settled.get("populations", ()))
        gates = [self._marker_gates[name].records for name in markers if name in self._marker_gates]
        key = digest(self._key, file_digest(notebook), settled, depends_on, gates)
        work = self._folder.work / key
        files = [str(whole_path(file)) for file in settings.files]
        data = files if files[1:] else "".join(files)
        threads = self._threads if kind == "multivariate" else 1
        job = Job(kind, name, own_notebook, parameters, work, threads, settings.svg, self._shared)
        places = (data, *map(str, (self._cache, work, work / "results.json", job.checkpoint)))
        parameters |= {
            key: place for key, place in zip(LOCATIONS, places, strict=True) if key in declared
        }
        return job

    def _list_required_markers(self, kind: str, column: str) -> list[str]:
        """Return the markers whose gates a page reads, so that editing one reruns few pages."""
        outline = self._outline
        markers = {
            "marginal": outline.dependencies.get(column, []),
            "load": outline.parent_markers,
            "power": [],
        }
        return markers.get(kind, list(outline.dependencies))

    def _get_manual_gates(self, markers: Iterable[str]) -> dict[str, Gates]:
        """Return the user's gates for `markers`, except those that an edited notebook replaced."""
        return {
            marker: specs
            for marker, specs in self._given.items()
            if marker in markers
            and (marker not in self._marker_gates or self._marker_gates[marker].has_gates(specs))
        }

    def _clear(self, job: Job) -> None:
        shutil.rmtree(job.folder, ignore_errors=True)
        job.folder.mkdir(exist_ok=True)

    def _finish(self, summary: Summary, jobs: list[Job], runner: Runner) -> Job:
        """Publish the numbers, and last of all the index."""
        results = json.dumps(summary.to_dict(), indent=1, allow_nan=False)
        folders = {job.kind: job.folder for job in jobs if job.is_done}
        index = self._job("index", "index", [results, [job.folder.name for job in jobs]])
        if not index.is_done:
            self._clear(index)
            (index.folder / "summary.csv").write_bytes(serialize_csv(summary.table))
            (index.folder / "results.json").write_text(results)
            exports.write_labels(index.folder / "labels.csv", self._experiment(), summary, folders)
            list(runner([index]))
        files: dict[str, bytes | Path] = {name: index.folder / name for name in _NUMBERS}
        files |= tables_of(summary, folders)
        for name, content in files.items():
            self._folder.publish(name, content)
        if remark := self._gates.write(summary):
            self._say(remark)
        for job in jobs:
            own = {"specimens": TABLES[1:], "multivariate": TABLES[:1]}.get(job.kind, ())
            self._publisher.page(job, summary, tuple(name for name in own if name in files))
        self._publisher.page(index, summary, tuple(sorted([*files, "gates.csv"])))
        return index

    def _experiment(self, populations: Any = None) -> Experiment:
        names = {"within", "side", "control", "transform", "cofactor", "n_rows", "n_boot_skew"}
        experiment = find_specimens(
            self._table(),
            by=self._outline.by,
            populations=populations,
            gates=self._get_manual_gates(self._given),
            **self._settings.model_dump(include={*names, "seed"}),
        )
        return experiment.restore_gates(self._marker_gates)


def _in_words(column: str, gates: Gates) -> str:
    parts = [
        (" and ".join(map(format_number, parse_gate_spec(places)[0])) or "none")
        + (f" in {specimen}" if specimen else "")
        for specimen, places in gates.items()
    ]
    return f"{column} {format_list(parts, 4)}"
