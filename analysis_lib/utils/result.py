"""The base class of results, which display as a sentence, a small table and notes."""

from abc import ABC, abstractmethod

import pandas as pd

from .formatting import format_html, format_html_table, format_number


class Result(ABC):
    """A result with text and HTML representations.

    Declare a subclass with `@dataclass(frozen=True, eq=False, repr=False)`.
    """

    @property
    @abstractmethod
    def sentence(self) -> str:
        """The answer, in one or two sentences."""

    def _format_table(self) -> pd.DataFrame:
        """Return the table that is displayed below the sentence."""
        return pd.DataFrame()

    def _format_notes(self) -> tuple[str, ...]:
        """Return the notes that are displayed below the table."""
        return getattr(self, "notes", ())

    def __repr__(self) -> str:
        lines = [self.sentence]
        table = self._format_table()
        if len(table):
            lines.append(table.to_string(index=False, float_format=format_number, na_rep=""))
        return "\n".join([*lines, *self._format_notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f'<p class="note">{format_html(note)}</p>' for note in self._format_notes())
        # The two ignore classes stop JupyterLab from rendering `$` in a name as a formula.
        return (
            '<div class="result tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{format_html(self.sentence)}</strong></p>"
            f"{format_html_table(self._format_table())}{notes}</div>"
        )
