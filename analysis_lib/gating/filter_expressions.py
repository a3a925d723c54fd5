"""The parser of the filters in `within`, `control` and `populations`. It never calls `eval`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..io.specimens import get_levels
from ..io.table import Table
from ..utils.arrays import BoolArray
from ..utils.names import filter_names, format_label, match_labels, parse_list
from ..utils.validation import InputError, format_suggestion

ROOT_POPULATION = "all"  # the rows that `within` selects
GATE_OPERATORS = ("+", "-", "dim", "bright")
_COMPARISON = re.compile(r"(.+?) *([<>]=?) *([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)", re.I)
_GATE = re.compile(r"(.+?) *(dim|bright|[-+])()", re.I)
_EQUALS_SIGN = re.compile(r"(?<=[^<>=])==?")
_TYPOGRAPHIC_MINUS = re.compile("[\u2212\u2013](?=[\\d.]*$)")
_COMPOUND_EXPRESSION = re.compile(r"[-+][ &;]|\+\w|[<!]")


class Filter(NamedTuple):
    """A predicate on rows.

    `operator` is one of `GATE_OPERATORS`, a comparison or "=" on `column`; "group" for a cluster;
    "|" for the union of `operands`; or "&" for a named population, their intersection.
    """

    text: str
    column: str = ""
    operator: str = ""
    value: str = ""
    operands: Filters = ()

    def iter_terms(self, expand_populations: bool = True) -> Iterator[Filter]:
        """Yield the filters without operands, optionally also those within named populations."""
        if not self.operands:
            yield self
        elif self.operator == "|" or expand_populations:
            for operand in self.operands:
                yield from operand.iter_terms(expand_populations)


type Filters = tuple[Filter, ...]


class Population(NamedTuple):
    filters: Filters  # those that select it within its parent
    parent: str = ROOT_POPULATION
    parent_filters: Filters = ()


def list_gated_markers(filters: Iterable[Filter], expand_populations: bool = True) -> list[str]:
    """Return the distinct markers whose gates `filters` use."""
    terms = (term for item in filters for term in item.iter_terms(expand_populations))
    return list(dict.fromkeys(term.column for term in terms if term.operator in GATE_OPERATORS))


def has_cluster_term(filters: Iterable[Filter]) -> bool:
    return any(term.operator == "group" for item in filters for term in item.iter_terms())


def list_interpretations(text: str) -> list[Filter]:
    """Return each way to read `text` as a filter on one column, whose name may contain "="."""
    normalized = _TYPOGRAPHIC_MINUS.sub("-", text.strip())
    terms = [
        Filter(text, normalized[: match.start()].strip(), "=", normalized[match.end() :].strip())
        for match in _EQUALS_SIGN.finditer(normalized)
    ]
    for pattern in (_COMPARISON, _GATE):
        if match := pattern.fullmatch(normalized):
            terms.append(Filter(text, match[1], match[2].lower(), match[3]))
    return terms


def parse_filter(
    text: str, table: Table, populations: Mapping[str, Population] = {}, has_clusters: bool = False
) -> Filter:
    """Parse `CD4+`, `CD56 dim`, `FSC-A>5e4`, `label=T cell`, one of `populations`, or `a|b`.

    Column names are resolved in `table`. If `has_clusters`, `group=3` refers to a cluster.
    """
    operands: list[Filter] = []
    for word in [text] if text in populations else map(str.strip, text.split("|")):
        previous = operands[-1] if operands else Filter("")
        terms = list_interpretations(word)
        if name := _match_name(word, populations):
            filters = populations[name].parent_filters + populations[name].filters
            operands.append(Filter(name, operator="&", operands=filters))
        elif previous.operator in ("=", "group") and (
            not terms or _is_label(word, previous.column, table)
        ):  # as in label=B cell|T cell
            operands.append(previous._replace(value=word))
        elif not terms:
            message = f"The filter {word!r} must be like CD4+, CD8-, CD56 dim, Area>50 or dose=0"
            if populations:
                message += f", or a population's name. {format_suggestion(word, populations)}"
            raise InputError(message)
        elif has_clusters and (terms[0].column.casefold(), terms[0].operator) == ("group", "="):
            operands.append(Filter(word, operator="group", value=terms[0].value))
        else:
            operands.append(_resolve_term(terms, table))
    return operands[0] if len(operands) == 1 else Filter(text, "", "|", "", tuple(operands))


def parse_filters(texts: Any, table: Table) -> Filters:
    """Parse a list of filters, or a string with commas between them."""
    return tuple(parse_filter(text, table) for text in parse_list(texts))


def _resolve_term(terms: list[Filter], table: Table) -> Filter:
    """Return the one of `terms` with the longest column name in `table`, spelled as it is there.

    It raises `InputError` for an unknown column or label, or for a threshold on text.
    """
    columns = [*table.markers, *table.others]
    valid_terms = [term for term in terms if filter_names([term.column], columns)]
    term = max(valid_terms, key=lambda term: len(term.column), default=terms[0])
    if not valid_terms and _COMPOUND_EXPRESSION.search(term.column):
        raise InputError(f"Write {term.text!r} as single filters, with commas between them.")
    column = table.column(term.column)
    if term.operator == "=":
        match_rows(column, term.value)
    else:
        table.get_values(term.column)
    return term._replace(column=str(column.name))


def _is_label(word: str, column: str, table: Table) -> bool:
    return bool(column) and match_labels([word], get_levels(table.column(column))[1]) != [-1]


def parse_populations(
    definitions: Mapping[Any, Any], table: Table, has_clusters: bool
) -> dict[str, Population]:
    """Return the populations in dependency order. The first that one refers to is its parent."""
    texts = {
        str(name).strip(): [text for text in parse_list(definition) if text != ROOT_POPULATION]
        for name, definition in definitions.items()
    }
    populations: dict[str, Population] = {}

    def add_population(name: str, path: tuple[str, ...]) -> None:
        if name in populations:
            return
        if name in path:
            raise InputError(f"The populations are circular: {' needs '.join((*path, name))}.")
        if name.casefold() in ("", ROOT_POPULATION) or not texts[name]:
            raise InputError(f"Population {name!r} requires filters, and a name other than 'all'.")
        for word in (word for text in texts[name] for word in (text, *text.split("|"))):
            # A name such as CD4+ refers to the marker until a population has defined it.
            dependency = _match_name(word.strip(), texts)
            if dependency and not list_interpretations(word):
                add_population(dependency, (*path, name))
        try:
            filters = [parse_filter(text, table, populations, has_clusters) for text in texts[name]]
        except InputError as error:
            raise InputError(f"Population {name!r}: {error}") from None
        parent = next((item for item in filters if item.operator == "&"), Filter(ROOT_POPULATION))
        filters = [item for item in filters if item != parent] or filters
        populations[name] = Population(tuple(filters), parent.text, parent.operands)

    for name in texts:
        add_population(name, ())
    return populations


def _match_name(word: str, names: Mapping[str, Any]) -> str:
    """Return the key of `names` that equals `word` in any letter case, or an empty string."""
    matches = (name for name in names if name.casefold() == word.casefold())
    return word if word in names else next(matches, "")


def match_rows(column: pd.Series, label: str) -> BoolArray:
    """Return a mask of the rows where `column` has this `label`, which may be a number."""
    codes, levels = get_levels(column)
    (index,) = match_labels([label], levels)
    if index < 0:
        hint = format_suggestion(label, list(map(format_label, levels)))
        raise InputError(f"No row has {column.name} = {label}. {hint}")
    return codes == index
