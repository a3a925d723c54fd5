"""Errors in reading a file, as one line that names the file and the cause."""

import csv
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, PasswordError

from ..utils.validation import InputError

_MAX_CAUSE_LENGTH = 200


class NoNumericRowsError(InputError):
    """A text file has no numeric data. In a directory, it may be a sample sheet."""


class CorruptFileError(Exception):
    """A file's content contradicts its format."""


@contextmanager
def report_file_errors(path: Path) -> Iterator[None]:
    """Re-raise any error in reading `path` as an `InputError` that starts with the file's name."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path.name}: {error}") from None
    except Exception as error:
        cause = " ".join(str(error).replace(str(path), path.name).split())[:_MAX_CAUSE_LENGTH]
        raise InputError(f"{path.name} cannot be read: {_explain_error(error, cause)}") from error


def _explain_error(error: Exception, cause: str) -> str:
    """Return what `error`, whose message is `cause`, says about the file."""
    match error:
        case UnicodeError():
            return f"is the setting `encoding` right? ({cause})"
        case PermissionError():
            return "permission is denied. Is it open in another program?"
        case OSError(strerror=str(description)):
            return f"{description}."
        case PasswordError():
            return "it is protected by a password."
        case csv.Error():
            return f"is a quotation mark left open? ({cause})"
        # gzip, HDF5 and Parquet report corruption as an OSError that has no errno.
        case (
            CorruptFileError()
            | CalamineError()
            | EOFError()
            | OSError()
            | pa.ArrowInvalid()
            | zlib.error()
        ):
            return f"is it truncated or damaged? ({cause})"
    return f"the reader failed with {type(error).__name__} ({cause})."
