"""The templates of pages and of the index. Whatever they are given is escaped."""

import re
from dataclasses import dataclass
from html import unescape

import jinja2
import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from ..gating import thresholds
from ..utils.formatting import format_html, format_interval, format_number, format_percentage

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("analysis_lib.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(thresholds=thresholds, share_range=format_interval)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters.update(
    number=format_number, share=format_percentage, prose=lambda text: Markup(format_html(text))
)


@dataclass(frozen=True, repr=False)
class Html:
    markup: str

    def __repr__(self) -> str:
        return unescape(
            " ".join(re.sub(r"(?s)<!--assets.*?/assets-->|<[^>]*>", " ", self.markup).split())
        )

    def _repr_html_(self) -> str:
        return f'<div class="result tex2jax_ignore mathjax_ignore">{self.markup}</div>'


def outline(counts: ArrayLike) -> str:
    """An SVG path, 120 by 28, of the square roots of a histogram's counts, where a tail shows."""
    heights = np.asarray(counts)
    tops = 28 - 27 * np.sqrt(heights / heights.max(initial=1))
    return "M0 28" + "".join(f"V{top:.4g}h{120 / len(tops):.5g}" for top in tops) + "V28z"
