"""What all figures share: colours, size, alt text, and users' text kept as text."""

import base64
import io
import warnings
from functools import partial
from math import ceil
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter

from ..utils.formatting import format_number
from ..utils.validation import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000")
GREY = "#B8BEC4"
INK = "#222222"
PATCH = {"fc": "white", "ec": "none", "pad": 1}  # behind a label that may cross a line
_NO_LABELS: dict = {"xticklabels": False, "yticklabels": False}  # quicker to add afterwards


class Plot(Figure):
    """A pyplot figure that shows itself with alt text."""

    alt = ""

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        image, size = io.BytesIO(), {"width": round(self.get_figwidth() * 96)}
        if self._has_glyphs():
            # `savefig` would draw it twice: once to lay it out, and once for the picture.
            canvas, dpi, self.dpi = self.canvas, self.dpi, 130
            FigureCanvasAgg(self).print_png(image)
            self.set_canvas(canvas)
            self.dpi = dpi
            kind, content = "image/png", base64.b64encode(image.getvalue()).decode()
        else:  # the reader's browser has fonts for every script
            with plt.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                self.savefig(image, format="svg", dpi=130, bbox_inches="tight")
            kind, content = "image/svg+xml", image.getvalue().decode()
        return {"text/plain": self.alt, kind: content}, {kind: size}

    def _has_glyphs(self) -> bool:
        letters = {letter for text in self.findobj(Text) for letter in text.get_text()}
        font = get_font(findfont(FontProperties()))
        return all(letter.isspace() or font.get_char_index(ord(letter)) for letter in letters)

    def _ipython_display_(self) -> None:
        """Draw it once. The inline backend would draw it twice, and again after the cell."""
        from IPython import get_ipython
        from IPython.display import display

        plt.close(self)
        bundle, metadata = self._repr_mimebundle_()
        as_svg = get_ipython().display_formatter.formatters["image/svg+xml"]
        if "image/png" in bundle and (svg := as_svg(self)):
            bundle["image/svg+xml"] = svg
        display(bundle, metadata=metadata, raw=True)

    def __repr__(self) -> str:
        return self.alt or "A figure"


def new_plot(
    alt: str,
    count: int = 1,
    across: int = 1,
    *,
    size: tuple[float, float] = (7, 3.2),
    ax: Axes | None = None,
    **grid: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and `count` axes, in rows of so many `across`; or the user's `ax` and its figure.

    Working out the margins takes as long as drawing, so figures that are drawn for every column
    give their own, in `gridspec_kw`.
    """
    if ax:
        if count > 1:
            raise InputError("This figure has several panels, so it cannot be drawn on one ax.")
        users: Any = ax.figure.figure
        users._ipython_display_ = partial(_show_once, users)
        return users, [ax]
    layout = "none" if "gridspec_kw" in grid else "constrained"
    plot = cast(Plot, plt.figure(figsize=size, layout=layout, FigureClass=Plot))
    plot.alt = alt
    panels = list(plot.subplots(ceil(count / across), across, squeeze=False, **grid).flat)
    for spare in panels[count:]:
        spare.remove()
    sns.despine(plot)
    return plot, panels[:count]


def _show_once(figure: Any) -> None:
    """As a cell's last value, a figure would show, and then show again when the cell ends."""
    from IPython.display import display

    del figure._ipython_display_
    display(figure)
    if "inline" in plt.get_backend():
        plt.close(figure)


def add_legend(axes: Axes, columns: int, **style: Any) -> None:
    """Of what `axes` holds: above our own figure, or inside the user's axes."""
    handles, labels = axes.get_legend_handles_labels()
    if old := axes.get_legend():
        old.remove()
    if handles and isinstance(axes.figure, Plot):
        place: Any = "outside upper center" if axes.figure.get_layout_engine() else "upper center"
        axes.figure.legend(handles, labels, loc=place, ncols=columns, frameon=False, **style)
    elif handles:
        axes.legend(**style)


def draw_heatmap(axes: Axes, table: pd.DataFrame, colours: str, least: float, bar: dict) -> None:
    """From `least` to 1, with every row and column named. The columns' names are the user's."""
    sns.heatmap(table, vmin=least, vmax=1, cmap=colours, cbar_kws=bar, ax=axes, **_NO_LABELS)
    names = list(map(as_text, table.columns))
    size = 9 if len(names) <= 16 else 7 if len(names) <= 50 else 5
    turn = 0 if max(map(len, names)) <= 3 else 90
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=turn, size=size)
    axes.set_yticks(np.arange(len(table)) + 0.5, table.index, rotation=0, size=size)


def plain_numbers() -> FuncFormatter:
    """Tick labels such as 10,000, in place of powers of ten."""
    return FuncFormatter(lambda value, _: format_number(value))


def as_text(name: object, longest: int = 48) -> str:
    """A user's name for matplotlib, which would read `$` as the start of a formula."""
    text = str(name)
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
    return text.replace("$", r"\$")
