"""Exceptions for invalid input, and checks of arguments that many functions share."""

import math
import time
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real

MAX_K = 100
MAX_COLUMNS = 5000
MAX_REPLICATES = 1_000_000
_MAX_SUGGESTIONS = 12


class InputError(ValueError):
    """The data or a setting is invalid. The message is one line and names the cause."""

    def _render_traceback_(self) -> list[str]:
        """Return the message without a stack trace. IPython calls this to display the error."""
        # A kernel aborts only the cells that are already queued, so wait for the rest of a Run All.
        time.sleep(0.5)
        return [f"InputError: {self}"]


class OptionError(InputError):
    """An argument is invalid for any data."""


def format_suggestion(name: str, choices: Collection[str]) -> str:
    """Return a sentence that suggests the closest match to `name`, or else lists `choices`."""
    choice_by_key = {choice.casefold(): choice for choice in choices}
    close_keys = get_close_matches(name.casefold(), choice_by_key, n=1)
    if close_keys:
        return f"Did you mean {choice_by_key[close_keys[0]]!r}?"
    listing = ", ".join(map(repr, list(choices)[:_MAX_SUGGESTIONS]))
    ending = ", ..." if len(choices) > _MAX_SUGGESTIONS else "."
    return f"Choose from {listing}{ending}"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `OptionError` unless `value`, the argument `name`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"Unknown {name} {value!r}. {format_suggestion(str(value), choices)}")


def check_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    """Raise `OptionError` unless `value` is an integer from `minimum` to `maximum`, inclusive."""
    if isinstance(value, bool) or not (
        isinstance(value, Integral) and minimum <= int(value) <= maximum
    ):
        raise OptionError(
            f"{name} must be an integer from {minimum} to {maximum:,}; got {value!r}."
        )


def check_seed(seed: object) -> None:
    """Raise `OptionError` unless `seed` is a non-negative 64-bit integer."""
    check_integer("seed", seed, 0, 2**63 - 1)


def check_probability(name: str, value: object) -> None:
    """Raise `OptionError` unless 0 < `value` < 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise OptionError(f"{name} must lie between 0 and 1; got {value!r}.")


def check_positive(name: str, value: object) -> None:
    """Raise `OptionError` unless `value` is a finite number above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise OptionError(f"{name} must be a number above 0; got {value!r}.")
