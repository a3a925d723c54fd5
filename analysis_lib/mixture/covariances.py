"""The covariance models: their names, and the parameters and rows that they take.

A code's letters say whether the components' volume, shape and orientation are Equal, Varying, or
those of the Identity matrix.
"""

from functools import cache

from ..utils.validation import check_choice

MODELS = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
_CODES = {"spherical": "VII", "tied": "EEE", "diag": "VVI", "full": "VVV"}
COVARIANCES = tuple(_CODES)


def checked_covariance(covariance: str) -> str:
    """One of the four names, or a code in capitals."""
    if isinstance(covariance, str) and covariance.upper() in MODELS:
        return covariance.upper()
    check_choice("covariance", covariance, COVARIANCES + MODELS)
    return covariance


def code_of(covariance: str) -> str:
    return _CODES.get(covariance, covariance)


def has_equal_volumes(covariance: str) -> bool:
    """In one column, this is all that tells the models apart."""
    return code_of(covariance)[0] == "E"


@cache
def count_parameters(k: int, n_columns: int, covariance: str, noise: bool = False) -> int:
    """Noise counts for two, as in mclust: its weight and its volume."""
    sizes = (1, n_columns - 1, n_columns * (n_columns - 1) // 2)
    copies = {"I": 0, "E": 1, "V": k}
    spread = sum(
        size * copies[letter] for size, letter in zip(sizes, code_of(covariance), strict=True)
    )
    return k - 1 + k * n_columns + spread + 2 * noise


def most_components(n: int, n_columns: int, covariance: str) -> int:
    """The largest k that n rows can carry."""
    most = {"V": n // (n_columns + 2), "E": min(n // 3, n - n_columns - 1), "I": n // 3}
    return max(0, most[code_of(covariance)[2]])
