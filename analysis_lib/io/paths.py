"""Expansion of directories and glob patterns to files, and specimen names from their paths."""

import glob
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..utils.formatting import format_list
from ..utils.names import clean_column_names, format_label, normalize_label
from ..utils.validation import InputError

type Files = str | Path | Sequence[str | Path]

_TABLE_FORMATS = "csv|tsv|tab|txt|dat|fcs|lmd|parquet|pq|npy|h5ad|xls[xm]?|ods"
_IMAGE_FORMATS = (
    "ome|(?:qp)?tiff?|czi|nd2|lif|lsm|oi[bfr]|svs|vsi|ndpi|im[3s]|mcd|zarr|png|jpe?g|bmp"
)
_TABLE_SUFFIX = re.compile(rf"(?i)\.(?:{_TABLE_FORMATS})(?:\.gz)?$")
FILE_SUFFIXES = re.compile(rf"(?i)(?:\.(?:{_TABLE_FORMATS}|{_IMAGE_FORMATS}|gz))+$")


def is_dataset_directory(path: Path) -> bool:
    """Return whether `path` is a directory that stores one table, as Parquet or Zarr parts."""
    return path.suffix.lower() in (".parquet", ".pq", ".zarr") and path.is_dir()


def require_file(location: str | Path) -> Path:
    """Return `location` as a path, or raise `InputError` unless it is a file or a dataset."""
    path = Path(location).expanduser()
    if is_dataset_directory(path):
        return path
    if not path.is_file():
        problem = "Not a file" if path.is_dir() else "No such file"
        raise InputError(f"{problem}: {path.absolute()}")
    if path.stat().st_size == 0:
        raise InputError(f"{path.name} is empty.")
    return path


def is_single_file(files: Files) -> bool:
    """Return whether `files` names one file, and not a directory, a glob pattern or a list."""
    if not isinstance(files, str | Path):
        return False
    path = Path(files).expanduser()
    if path.exists():
        return path.is_file() or is_dataset_directory(path)
    return not re.search(r"[*?[]", str(files))


def list_files(files: Files) -> list[Path]:
    """Return the files that a path, a directory, a glob pattern or a list of those refers to."""
    if not isinstance(files, str | Path):
        # An item that matches nothing is returned as it is, so that it is reported as missing.
        paths = [path for item in files for path in list_files(item) or [Path(item)]]
        return list({path.resolve(): path for path in paths}.values())
    location = Path(files).expanduser()
    if is_single_file(files):
        return [location]
    if location.is_dir():
        paths = [path for path in location.glob("[!.~]*") if _TABLE_SUFFIX.search(path.name)]
    else:
        paths = list(map(Path, glob.glob(str(location), recursive=True)))  # noqa: PTH207
        if "**" in location.parts:
            paths = [path for path in paths if not _is_report_directory(path.parent)]
    datasets = set(filter(is_dataset_directory, paths))
    paths = [path for path in paths if not path.is_dir() and datasets.isdisjoint(path.parents)]
    # Paths sort without case on Windows, and their parts sort alike on every system.
    return sorted([*paths, *datasets], key=lambda path: path.parts)


def list_data_subdirectories(files: Files) -> list[str]:
    """Return the subdirectories of `files`, to a depth of 2, that hold tables and not reports."""
    if not isinstance(files, str | Path):
        return []
    root = Path(files).expanduser()
    paths = [*root.glob("[!.]*/*.*"), *root.glob("[!.]*/*/*.*")]
    directories = sorted({path.parent for path in paths if _TABLE_SUFFIX.search(path.name)})
    return [
        directory.relative_to(root).as_posix()
        for directory in directories
        if not _is_report_directory(directory)
        and not any(map(is_dataset_directory, [directory, directory.parent]))
    ]


def _is_report_directory(directory: Path) -> bool:
    return (directory / ".mixcount").exists() or (directory / "executed").is_dir()


def format_source_name(files: Files) -> str:
    """Return a short name for `files` that has no parent directories."""
    if isinstance(files, str | Path):
        return Path(files).expanduser().absolute().name or "data"
    return format_list([Path(item).name for item in files], 3)


def make_specimen_names(paths: Sequence[Path]) -> list[str]:
    """Return each file's stem, with as many parent directories as make the names unique."""
    path_parts = [[_TABLE_SUFFIX.sub("", part) for part in path.absolute().parts] for path in paths]
    names_by_depth = (
        ["/".join(parts[-depth:]) for parts in path_parts] for depth in range(1, len(path_parts[0]))
    )
    return clean_column_names(max(names_by_depth, key=lambda names: len(set(names))))


def make_path_key(specimen_names: Iterable[object]) -> Callable[[object], str]:
    """Return a key function under which a specimen equals its file, image or directory path."""
    *directories, stem = max((format_label(name).split("/") for name in specimen_names), key=len)
    depth = len(directories) + 1

    def get_path_key(label: object) -> str:
        parts = [FILE_SUFFIXES.sub("", part) for part in re.split(r"[/\\]", format_label(label))]
        return normalize_label("/".join(parts[-depth:]).removesuffix(f"/{stem}"))

    return get_path_key
