"""A run's settings: read from a parameter file and the command line, and validated by type."""

import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ..io.readers.options import ReadOptions
from ..io.sheets import is_sheet_path, read_populations
from ..mixture.covariances import checked_covariance
from ..model_selection.bootstrap import check_replicates
from ..utils.names import parse_list
from ..utils.validation import MAX_K, MAX_REPLICATES, InputError, check_choice, format_suggestion

# A batch reads linear values, and gives the cofactor to the notebooks.
READING = {field.name for field in fields(ReadOptions)} - {"cofactor"}
PATHS = ("data", "gates", "notebooks", "conditions")

Page = Literal["load", "marginal", "multivariate", "specimens", "power"]
Size = Annotated[int, Field(ge=3, le=10**9)]


def shipped(folder: str) -> Path:
    """`notebooks` or `params`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def whole_path(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


class Settings(BaseModel):
    """Every setting. The line under each is its comment in the file that `mixcount init` writes."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    data: str | list[str] = ""
    """the table, or a folder, pattern or list of them; empty to simulate"""
    columns: list[str] = []
    """names, patterns or features to read; empty for all markers"""
    marginal_columns: list[str] = []
    """which of those get a page; empty for all"""
    pages: list[Page] = list(get_args(Page))
    """which kinds of page to make"""
    seed: int = Field(0, ge=0, lt=2**63)
    """fixes every random draw"""
    simulated_rows: int = Field(20_000, ge=3, le=10**7)
    """rows to simulate if there is no data"""
    transform: Literal["auto", "none", "zscore", "log", "arcsinh", "study"] = "auto"
    """auto, none, zscore, log, arcsinh or study"""
    notebooks: str = ""
    """a folder of edited notebooks to run in place of the built-in ones"""
    svg: bool = False
    """also save every figure as SVG"""

    separator: str = ""
    """comma, semicolon, tab, bar or space; empty to find it"""
    decimal: Literal["", ".", ","] = ""
    """the decimal mark; empty to find it"""
    header: int | None = Field(None, ge=0)
    """the line of names, from 1, or 0 for none; null to find it"""
    encoding: str = ""
    """the text encoding; empty to find it"""
    missing: list[str] = []
    """further codes for a missing value; none if one such as -999 is a measurement"""
    sheet: str = ""
    """the sheet of a workbook; empty for the first with numbers"""
    layer: str = ""
    """of AnnData: a key of layers or obsm, or raw; empty for X"""
    compensate: bool | Literal["always"] = True
    """apply an FCS file's spillover matrix if it is due; always, whatever the values show"""
    cofactor: float | None = Field(None, ge=0)
    """use arcsinh with this cofactor, or 0 for linear; null to choose"""

    by: list[str] = []
    """the column that names specimens; empty to find it, or none"""
    within: list[str] = []
    """conditions that pick a parent population, such as CD4+"""
    populations: dict[str, list[str]] | str = {}
    """names with their conditions, a file of those, or a column of labels"""
    compare: str = ""
    """the condition whose levels are compared"""
    paired: str = ""
    """the column that pairs specimens; empty to find it, or none"""
    unit: str = ""
    """the column of independent subjects; empty to find it, or none"""
    adjust: list[str] = []
    """covariates to allow for; empty to check findings against the others, or none"""
    conditions: str = ""
    """a sheet of conditions, with a row for each file or specimen"""

    n_rows: int = Field(0, ge=0)
    """rows to sample for each column's verdict; 0 for all"""
    max_k: int = Field(6, ge=2, le=30)
    """the most components in one column's ladder of tests"""
    alpha: float = Field(0.05, gt=0, lt=1)
    """the level of the bootstrap tests"""
    n_boot: int = Field(999, ge=1, le=MAX_REPLICATES)
    """simulations for each bootstrap test"""
    n_boot_skew: int = Field(1999, ge=99, le=MAX_REPLICATES)
    """simulations for the test of one skewed population"""
    side: Literal["high", "low"] = "high"
    """which tail to seek: high or low"""
    control: list[str] = []
    """conditions that pick a negative control, such as dose=0"""
    gates: str = ""
    """a gates.csv whose gates replace the proposed ones"""
    power_every_step: bool = False
    """power curves for every step, not only 1 against 2"""
    column_sizes: list[Size] = []
    """sample sizes of those curves; empty to suit the column"""
    n_sim: int = Field(100, ge=2, le=100_000)
    """simulated data sets for each point of a power curve"""

    grid_rows: int = Field(100_000, ge=0)
    """rows to sample for the groups and the BIC grid; 0 for all"""
    grid_max_k: int = Field(20, ge=1, le=MAX_K)
    """the most components in the BIC grid"""
    covariances: list[str] = []
    """the grid's covariance models, or all; empty to suit the size"""
    n_groups: int = Field(0, ge=0, le=120)
    """cut the tree into this many groups; 0 for as many as are found"""
    overlap: float = Field(0.1, gt=0, lt=1)
    """how much groups may overlap; raise it for finer groups"""
    k0: int = Field(1, ge=1, lt=MAX_K)
    """components under the null, for all columns together"""
    k1: int = Field(0, ge=0, le=MAX_K)
    """components under the alternative; 0 for BIC's choice"""
    test: Literal["auto", "bootstrap", "split", "both"] = "auto"
    """auto, bootstrap, split or both"""
    label_column: str = ""
    """a column of known labels to compare with the groups"""
    ignore_labels: list[str] = ["Unlabeled", "Unlabelled"]
    """labels left out of that comparison"""

    share: float = Field(0.05, gt=0, lt=1)
    """the share of the population to plan for"""
    distance: float = Field(6, gt=0, le=100)
    """how many sds it lies from the rest"""
    markers: int = Field(1, ge=1, le=50)
    """in how many markers it lies that far out"""
    null_mixture: dict[str, list[Any]] = {"weights": [1], "means": [0], "covariances": [1]}
    """the power page's null"""
    alternative_mixture: dict[str, list[Any]] = {
        "weights": [0.4, 0.2, 0.4],
        "means": [-2, 0, 2],
        "covariances": [1, 1, 1],
    }
    """and its alternative"""
    sizes: list[Size] = Field([20, 40, 80, 120, 160, 320], min_length=1)
    """the power page's sample sizes"""

    @field_validator("header", "cofactor", mode="before")
    @classmethod
    def _null_is_none(cls, value: Any) -> Any:
        return None if value in ("", "null", "~") else value

    @field_validator("populations", mode="before")
    @classmethod
    def _are_lists(cls, given: Any) -> Any:
        return (
            {n: parse_list(own) for n, own in given.items()} if isinstance(given, dict) else given
        )

    @field_validator("covariances")
    @classmethod
    def _are_models(cls, names: list[str]) -> list[str]:
        return [name if name == "all" else checked_covariance(name) for name in names]

    @field_validator("null_mixture", "alternative_mixture")
    @classmethod
    def _is_a_mixture(cls, parts: dict[str, list[Any]]) -> dict[str, list[Any]]:
        from ..mixture.model import Mixture

        names = ("weights", "means", "covariances")
        if set(parts) != set(names):
            raise ValueError(f"needs exactly {', '.join(names)}")
        mixture = Mixture(parts["weights"], parts["means"], parts["covariances"])
        flat = mixture.n_columns == 1
        return {
            name: (getattr(mixture, name).ravel() if flat else getattr(mixture, name)).tolist()
            for name in names
        }

    @model_validator(mode="after")
    def _agree(self) -> Settings:
        if 0 < self.k1 <= self.k0:
            raise ValueError(f"k1 ({self.k1}) must be greater than k0 ({self.k0})")
        for name in ("paired", "unit", "adjust"):
            if getattr(self, name) and not self.compare:
                raise ValueError(f"{name} needs a condition in compare")
        check_replicates(self.n_boot, self.alpha)
        if len(self.null_mixture["weights"]) >= len(self.alternative_mixture["weights"]):
            raise ValueError("alternative_mixture needs more components than null_mixture")
        return self

    @property
    def reading(self) -> dict[str, Any]:
        sheet = {"conditions": str(whole_path(self.conditions))} if self.conditions else {}
        return self.model_dump(include=READING, exclude_defaults=True) | sheet

    @property
    def changed(self) -> dict[str, Any]:
        """Those that differ from their defaults, but for the data and the gates."""
        return self.model_dump(exclude_defaults=True, exclude={"data", "gates"})

    @property
    def files(self) -> list[str]:
        return [self.data] if isinstance(self.data, str) and self.data else list(self.data)

    def shareable(self) -> dict[str, Any]:
        """Every setting, with paths cut to their last part."""
        names = [whole_path(file).name for file in self.files]
        cut = {name: Path(getattr(self, name)).name for name in PATHS if name != "data"}
        return dict(self) | cut | {"data": names if names[1:] else "".join(names)}


def read_settings(
    data: str | list[str] | None, params: str | None, overrides: Iterable[tuple[str, str]]
) -> Settings:
    """Later sources win: the defaults, the parameter file or preset, DATA, then each -p."""
    given = _read_file(params) if params else {}
    given |= {"data": data} if data else {}
    for name, text in overrides:
        is_text = name in Settings.model_fields and Settings.model_fields[name].annotation is str
        given[name] = _parse(text, f"-p {name}") if text[:1] in ("[", "{") and not is_text else text
    for name, value in given.items():
        check_choice("setting", name, Settings.model_fields)
        if get_origin(Settings.model_fields[name].annotation) is list and isinstance(value, str):
            given[name] = [item.strip() for item in value.split(",") if item.strip()]
    if "populations" in given:  # a file is read now, so that the run's records hold what it said
        given["populations"] = read_populations(given["populations"])
    try:
        return Settings(**given)
    except ValidationError as invalid:
        raise InputError(_explain(invalid.errors()[0])) from None


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value if key.value not in list(Settings.model_fields)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{twice[0]!r} is given twice.")
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, where: str) -> Any:
    # Everything is read as text and typed by Settings, so NO stays a name and 1e-3 is a number.
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None


def _read_file(params: str) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(shipped("params").glob("*.yaml"))}
    path = Path(params).expanduser()
    if not path.is_file():
        if params not in presets:
            hint = format_suggestion(params, presets)
            raise InputError(f"No parameter file or preset named {params!r}. {hint}")
        path = presets[params]
    given = _parse(path.read_bytes(), path.name) or {}
    if not isinstance(given, dict):
        raise InputError(f"{path.name} must hold lines of the form `name: value`.")
    for name in [*PATHS, *["populations"] * is_sheet_path(given.get("populations"))]:
        if given.get(name) and isinstance(given[name], str):
            given[name] = str(path.parent / Path(given[name]).expanduser())
    if isinstance(given.get("data"), list):
        given["data"] = [str(path.parent / Path(str(file)).expanduser()) for file in given["data"]]
    return given


def _explain(error: Any) -> str:
    problem = (
        error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    )
    if not error["loc"]:
        return f"The settings disagree: {problem}."
    hint = ""
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        hint = " " + format_suggestion(str(error["input"]), choices)
    return f"Setting {error['loc'][0]!r} cannot be {error['input']!r}: {problem}.{hint}"


def commented_file() -> str:
    """A parameter file that lists every setting at its default, commented out."""
    lines = [
        "# Settings for `mixcount run --params params.yaml`. To change one, remove its single #."
    ]
    for name, field in Settings.model_fields.items():
        commented = f"# {name}: {json.dumps(field.default)}"
        line = "notebooks: notebooks" if name == "notebooks" else commented
        lines.append(f"\n## {field.description}\n{line}")
    return "\n".join(lines) + "\n"
