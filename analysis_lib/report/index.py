"""The index page's HTML: findings, a sortable table with small histograms, and methods."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd

from ..clustering.grouping import Grouping
from ..utils.formatting import format_html, format_html_table
from ..utils.result import Result
from .html import TEMPLATES, Html, outline
from .summary import Summary


def _render(name: str, summary: Summary) -> Html:
    columns = summary.to_dict()["columns"]
    tested = [row for row in columns if row.get("replicates")]
    macros = TEMPLATES.get_template("index.html").make_module(
        {
            "base": quote(f"{Path(summary.folder).as_posix()}/") if summary.folder else "",
            "summary": summary,
            "columns": columns,
            "tested": tested,
            "outline": _outline,
        }
    )
    return Html(str(getattr(macros, name)()))


def show_verdict(result: Result | None, *others: Result | str | None) -> Html:
    """A result's sentence, without its table.

    Parameters
    ----------
    result : any result, or None
        None is a test that lacked the rows.
    *others : result, str or None
        Their sentences go below it.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> mice = al.simulate_experiment(3, 300)
    >>> al.show_verdict(mice)
    Simulated data, not measurements: 1,800 rows of 2 markers.
    """
    sentence = result.sentence if result else "There are too few rows for a test."
    more = "".join(
        f"<p>{format_html(one if isinstance(one, str) else one.sentence)}</p>"
        for one in others
        if one
    )
    return Html(f"<p><strong>{format_html(sentence)}</strong></p>{more}")


def show_medians(grouping: Grouping) -> Html:
    """Each group's median of each marker, in the columns' own units.

    Parameters
    ----------
    grouping : Grouping
        What `find_groups` gave.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> grouping = al.find_groups(al.simulate_experiment(1, 300).markers, ks=[1, 2, 3])
    >>> repr(al.show_medians(grouping))[:14]
    'group CD4 CD69'
    """
    return show_table(grouping.medians.reset_index())


def show_table(table: pd.DataFrame) -> Html:
    """Every row and column, where a notebook would show only the first and last.

    Parameters
    ----------
    table : DataFrame
        Its index is not shown.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import pandas as pd
    >>> al.show_table(pd.DataFrame({"gate": [1234.5678]}))
    gate 1,235
    """
    return Html(format_html_table(table))


def show_findings(summary: Summary) -> Html:
    """The sentence of findings, and any failures.

    Parameters
    ----------
    summary : Summary
        From `summarise` or `Summary.load`.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
    >>> al.show_findings(summary)  # doctest: +ELLIPSIS
    Simulated data. 2 columns: 2 with separate groups (CD4, CD69). 2 specimens, by sample...
    """
    return _render("findings", summary)


def show_columns(summary: Summary) -> Html:
    """A table with a row for each column. On a rendered page, its headings sort it.

    Parameters
    ----------
    summary : Summary
        From `summarise` or `Summary.load`.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
    >>> "separate" in repr(al.show_columns(summary))
    True
    """
    return _render("table", summary)


def show_pages(summary: Summary) -> Html:
    """The answers of the run's other pages, with links.

    Parameters
    ----------
    summary : Summary
        From `summarise` or `Summary.load`.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
    >>> al.show_pages(summary)
    There are no other pages.
    """
    return _render("pages", summary)


def show_methods(summary: Summary) -> Html:
    """A paragraph for a paper, with the settings that were used.

    Parameters
    ----------
    summary : Summary
        From `summarise` or `Summary.load`.

    Returns
    -------
    Html
        It shows itself in a notebook.

    Examples
    --------
    >>> import analysis_lib as al
    >>> summary = al.summarise(al.simulate_experiment(1, 300), n_boot=19)
    >>> repr(al.show_methods(summary))[:56]
    'Simulated data (600 rows from 2 specimens) were analysed'
    """
    return _render("methods", summary)


def _outline(histogram: dict[str, list[float]]) -> tuple[str, list[float]]:
    """An SVG path for the counts, 120 by 28, and the gates' places along it."""
    low, high = histogram["range"]
    gates = [round(120 * (gate - low) / (high - low), 1) for gate in histogram["gates"]]
    return outline(histogram["counts"]), gates
