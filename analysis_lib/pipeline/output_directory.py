"""The output folder, in which only files that mixcount wrote are ever replaced or removed."""

import gc
import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..utils.validation import InputError


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    if path.is_dir():  # a Parquet or Zarr dataset
        parts = sorted(filter(Path.is_file, path.rglob("*")))
        return digest([(part.relative_to(path).as_posix(), file_digest(part)) for part in parts])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomically(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to write; it becomes `path` only once the writing has finished."""
    partial = (scratch or path.parent) / f"{uuid.uuid4().hex}.partial"
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class OutputFolder:
    """Published files are known by a journal of their hashes, written before each file is.

    `work` holds finished results by key, for resuming.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.work = self.path / ".mixcount" / "work"
        self.proposed = self.work.parent / "proposed.json"  # the gates last written to gates.csv
        self.source = self.work.parent / "source.json"  # whose report this is
        self.mark = self.work.parent / "mark.txt"  # by which `--again` finds it, even half made
        self.run_id = self.work.parent / "run.txt"  # under which a browser keeps its changes
        self.replaced = self.work.parent / "replaced"
        self._journal = self.work.parent / "written.jsonl"
        self._written: dict[str, set[str]] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.work.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.work.parent / "lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait, or choose another --out."
            ) from None
        try:
            self._journal.touch()
            for line in self._journal.read_text().splitlines():
                if line.endswith('"]'):  # a kill may have cut a line short
                    name, content = json.loads(line)
                    self._written.setdefault(name, set()).add(content)
            yield
        finally:
            lock.release()

    def is_users(self, name: str) -> bool:
        """Whether something is there that mixcount did not write, or that was edited since."""
        path = self.path / name
        if path.is_symlink() or path.is_dir():
            return True
        return path.exists() and file_digest(path) not in self._written.get(name, ())

    def refuse_users(self, names: Iterable[str]) -> None:
        for name in names:
            if self.is_users(name):
                raise InputError(
                    f"{self.path / name} was not written by mixcount, or has been edited, so it "
                    "will not be replaced. Move it, or choose another --out."
                )

    @property
    def is_unknown(self) -> bool:
        """Whether nothing here is known to be ours, as in a report sent without `.mixcount`."""
        return not self._written

    def set_aside(self, names: Iterable[str]) -> None:
        """Move what may hold a user's work to `replaced`, under names that never clash."""
        self.replaced.mkdir(exist_ok=True)
        for path in filter(Path.is_file, (self.path / name for name in names)):
            path.replace(self.replaced / f"{path.stem}.{file_digest(path)[:8]}{path.suffix}")

    def withdraw(self, keep: Iterable[str] = ()) -> None:
        """Remove what earlier runs published, the index first, so that nothing stale is shown."""
        for name in sorted(set(self._written) - set(keep), key=lambda name: name != "index.html"):
            if not self.is_users(name):
                (self.path / name).unlink(missing_ok=True)

    def publish(self, name: str, content: bytes | Path) -> None:
        self.refuse_users([name])
        hashed = (
            file_digest(content)
            if isinstance(content, Path)
            else hashlib.sha256(content).hexdigest()
        )
        if hashed not in self._written.setdefault(name, set()):
            self._written[name].add(hashed)
            with self._journal.open("a") as journal:
                journal.write("\n" + json.dumps([name, hashed]))
        (self.path / name).parent.mkdir(exist_ok=True)
        with atomically(self.path / name, self.work) as partial:
            if isinstance(content, Path):
                shutil.copyfile(content, partial)
            else:
                partial.write_bytes(content)

    def discard_work(self, keep: Iterable[Path]) -> None:
        gc.collect()  # a table that is still mapped cannot be deleted on Windows
        for path in set(self.work.iterdir()) - set(keep):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()
