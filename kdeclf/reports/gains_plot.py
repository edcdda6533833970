"""This module plots the gains by tenths."""

from matplotlib.axes import Axes

from kdeclf.reports.canvas import Plot, plot
from kdeclf.reports.screen import shortened
from kdeclf.statistics.metrics import Figures


def gains_plot(figures: Figures) -> Plot:
    """Return the plot of the share of the positive rows that is caught, against the share of all rows taken."""
    taken = [0.0, *(each["share"] for each in figures["gains"])]
    caught = [0.0, *(each["recall"] for each in figures["gains"])]
    whole = figures["gains"][-1]
    base_rate = whole["hits"] / whole["rows"]

    def draw(axes: Axes) -> None:
        axes.plot(taken, caught, "o-", color="#333", lw=1.3, markersize=4, label="the model")
        axes.plot([0, base_rate, 1], [0, 1, 1], "--", color="grey", lw=1, label="perfect")
        axes.plot([0, 1], [0, 1], ":", color="grey", label="at random")
        axes.set_xlabel("share of the rows taken, the likeliest first")
        axes.set_ylabel(f"share of {shortened(figures['positive'], 24)} caught")

    return plot("Gains", "Each dot adds a tenth of the rows.", draw)
