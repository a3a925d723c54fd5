"""A file of finished replicates, from which a killed bootstrap resumes."""

import hashlib
import os
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..utils.arrays import FloatArray, Sample
from ..utils.validation import OptionError

_LINE = re.compile(r"[0-9a-f]{16} \S+")
_TORN_LINE = re.compile(r"[0-9a-f]{0,16}( \S*)?\x00*")


@dataclass(frozen=True)
class Checkpoint:
    """A line a replicate: a key to the test that it belongs to, and its statistic."""

    path: Path
    test: str  # a hash of the data and the settings

    @classmethod
    def of(cls, path: str | Path, sample: Sample, settings: tuple) -> Checkpoint:
        if not isinstance(path, str | Path):
            raise OptionError(f"checkpoint must be a file's path, not {path!r}.")
        digest = hashlib.sha256(str([sample.values.shape, *map(str, settings)]).encode())
        digest.update(np.ascontiguousarray(sample.values).data)
        if sample.counts is not None:
            digest.update(np.ascontiguousarray(sample.counts).data)
        checkpoint = cls(Path(path), digest.hexdigest())
        checkpoint._lines()  # a file that cannot be used is refused before any fitting
        return checkpoint

    def _key(self, statistic: float) -> str:
        """The observed statistic is in it, so a version that fits otherwise starts afresh."""
        return hashlib.sha256(f"{self.test} {float(statistic)!r}".encode()).hexdigest()[:16]

    def _lines(self) -> list[str]:
        """Those that were written to their end."""
        try:
            self.path.touch()
            *lines, torn = self.path.read_text("ascii", errors="replace").split("\n")
        except OSError as error:
            raise OptionError(
                f"Cannot use {self.path} as a checkpoint: {error.strerror}."
            ) from None
        if not (all(map(_LINE.fullmatch, lines)) and _TORN_LINE.fullmatch(torn)):
            raise OptionError(
                f"{self.path} is not a checkpoint, and would be lost. Name a new file."
            )
        return lines

    def resume(self, statistic: float, batch_size: int, n_boot: int) -> FloatArray:
        """This test's replicates, in whole batches. The file is cut back to them."""
        key = self._key(statistic)
        own = list(takewhile(lambda line: line.startswith(key), self._lines()))[:n_boot]
        if len(own) < n_boot:
            own = own[: len(own) - len(own) % batch_size]
        os.truncate(self.path, sum(len(line) + 1 for line in own))
        return np.array([float(line.split()[1]) for line in own])

    def add(self, statistic: float, replicates: FloatArray) -> None:
        key = self._key(statistic)
        with self.path.open("a", newline="\n") as file:
            file.write("".join(f"{key} {replicate!r}\n" for replicate in replicates.tolist()))
