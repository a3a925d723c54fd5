"""The `mixcount` command. It imports nothing heavy until there is work to do."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ..utils.validation import InputError


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mixcount")
def main() -> None:
    """How many populations are in a table of markers, and how many rows it takes to tell."""


def start() -> None:
    """On Windows, click would expand a setting such as `CD*`, and a pipe would refuse IFNγ."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    main(windows_expand_args=False)


@main.command()
@click.argument("data", nargs=-1)
@click.option(
    "--params", metavar="FILE_OR_PRESET", help="A YAML file, or demo, study_a or study_b."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="Default: reports/ and the data's name."
)
@click.option(
    "-p", "overrides", nargs=2, multiple=True, metavar="NAME VALUE", help="Change a setting."
)
@click.option("--replace", is_flag=True, help="Replace the report of other data in --out.")
@click.option("--gates", metavar="FILE", help="An edited gates.csv to follow.")
@click.option("--again", metavar="MARK", help="Update the nearby report whose foot has this mark.")
@click.option(
    "--workers", type=click.IntRange(1), help="Pages to run at once. Default: one a core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the pages on this Dask scheduler.")
def run(
    data: tuple[str, ...],
    params: str | None,
    out: Path | None,
    overrides: tuple[tuple[str, str], ...],
    replace: bool,
    gates: str | None,
    again: str | None,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Analyse DATA and write HTML reports. With no arguments, run the demo on simulated data.

    DATA is a table, or several files or a folder with a specimen in each.
    After an interruption, the same command resumes.
    """
    from ..utils.parallel import get_thread_count
    from .executors import dask_runner, local_runner

    params = params or ("demo" if not (data or overrides) else None)
    workers = workers or get_thread_count()
    # The servers start first, and import what they need while the data are read.
    with (
        _one_line_errors(),
        dask_runner(scheduler) if scheduler else local_runner(workers) as runner,
    ):
        from .provenance import Source, default_folder, marked_reports
        from .runner import run_batch
        from .settings import read_settings

        if again and not out:
            out, gates = _to_update(marked_reports(again), gates)
        if gates:
            overrides += (("gates", gates),)
        settings = read_settings(list(data) if data[1:] else "".join(data), params, overrides)
        source = Source.of(settings)
        out = out or default_folder(source, Path(params or "simulated").name)
        threads = 1 if scheduler else workers
        try:
            failures = run_batch(
                settings,
                source,
                out,
                runner,
                threads=threads,
                replace=replace,
                mark=again or "",
                say=click.echo,
            )
        except KeyboardInterrupt:
            raise InputError("Stopped. The same command resumes from the finished pages.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write the report in {out}: {error.strerror or error}."
            ) from None
    for name, cause in failures.items():
        click.echo(f"Failed, {name}: {cause}", err=True)
    if (out / "index.html").exists():
        click.echo(f"Report: {(out / 'index.html').resolve()}")
    raise SystemExit(1 if failures else 0)


def _to_update(reports: list[Path], gates: str | None) -> tuple[Path | None, str | None]:
    """The report for `--again`, and any gates to follow. Whatever is passed over is named."""
    is_loose = Path("gates.csv").is_file() and not gates and Path() not in reports
    if not reports:
        click.echo("No report marked so is in this folder, so a new one is made.")
        return None, "gates.csv" if is_loose else gates
    for other in [*reports[1:], *[Path()] * is_loose]:
        click.echo(f"Not following {other / 'gates.csv'}, but {reports[0] / 'gates.csv'}.")
    return reports[0], gates


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Copy the notebooks and a commented parameter file into FOLDER, for editing."""
    from .settings import commented_file, shipped

    notebooks = {
        folder / "notebooks" / path.name: path for path in shipped("notebooks").glob("*.ipynb")
    }
    params = folder / "params.yaml"
    with _one_line_errors():
        for target in [params, *notebooks]:
            if target.exists():
                raise InputError(f"{target} exists already, so nothing was copied.")
        (folder / "notebooks").mkdir(parents=True, exist_ok=True)
        for target, source in notebooks.items():
            shutil.copyfile(source, target)
        params.write_text(commented_file(), encoding="utf-8")
    click.echo(f"Edit the files in {folder}, then: mixcount run DATA --params {params}")
