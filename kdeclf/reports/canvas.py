"""This module draws with matplotlib into images that a page can carry."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib import colormaps, rc_context, rcdefaults, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

STYLE: Any = {
    # A label such as $5 to $9 is not a formula. Text stays text, so the browser's fonts can draw any script.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kdeclf",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Plot:
    """A plot is an SVG drawing, with the words that go above and below it."""

    title: str
    caption: str
    svg: bytes

    @property
    def source(self) -> str:
        """Return the drawing as a data: address. Inside an <img>, an SVG can neither run nor fetch anything."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


def class_colours(classes: int) -> list[str]:
    """Return a hex colour for each class. The colours repeat after thirty."""
    steps = {"tab10": range(10), "tab20": range(1, 20, 2), "tab20b": range(0, 20, 2)}
    palette = [colormaps[name](i) for name in steps for i in steps[name]]
    return [to_hex(palette[i % len(palette)]) for i in range(classes)]


def plot(title: str, caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (4.6, 3.6)) -> Plot:
    """Return the plot that `draw` makes on fresh axes, with a legend. `size` is its width and height in inches."""
    with rc_context(), warnings.catch_warnings():
        # A page must not depend on the user's matplotlibrc.
        rcdefaults()
        rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        draw(axes)
        _add_legend(figure, [*axes.lines, *axes.containers])
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(title, caption, image.getvalue())


def _add_legend(figure: Figure, drawn: list[Any]) -> None:
    """Add a legend of the labelled lines and bars below the plot, where it hides nothing."""
    unnamed = ("_child", "_container", "_nolegend_")
    named = [each for each in drawn if each.get_label() and not each.get_label().startswith(unnamed)]
    # matplotlib would skip a class whose name starts with an underscore.
    if names := ["\u200b" + each.get_label() for each in named]:
        columns = max(1, min(4, int(figure.get_figwidth() * 13 / (max(map(len, names)) + 7))))
        legend_rows = math.ceil(len(names) / columns)
        figure.set_figheight(figure.get_figheight() + 0.19 * legend_rows)
        figure.legend(named, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
