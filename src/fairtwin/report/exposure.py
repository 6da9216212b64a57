"""A recommender's accuracy against its exposure, as a picture."""

from collections.abc import Mapping

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fairtwin.recommend import Quality
from fairtwin.report.axes import GRID, NAVY, RED, STYLE, image_of


def draw_exposure(curve: Mapping[float, Quality], chosen: float, k: int, favoured: str, form: str) -> bytes:
    """An "svg", "png" or "pdf" image, with a point for each setting of the dial."""
    with rc_context(STYLE):
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        figure.suptitle("Accuracy against exposure, at each influence (the chosen one is red). Left is more even.")
        rate, gini = figure.subplots(1, 2, sharey=True)
        _draw_curve(rate, {dial: (at.popularity_rate, at.hit_rate) for dial, at in curve.items()}, chosen)
        _draw_curve(gini, {dial: (at.gini, at.hit_rate) for dial, at in curve.items()}, chosen)
        top = 1.25 * max(at.hit_rate for at in curve.values()) or 1
        rate.set(xlabel=f"Share of slots that hold {favoured}", ylabel=f"Hit rate in the top {k}", ylim=(0, top))
        gini.set(xlabel="Gini index of the items' exposure")
        for axis in (rate.xaxis, rate.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        return image_of(figure, form)


def _draw_curve(axes: Axes, points: Mapping[float, tuple[float, float]], chosen: float) -> None:
    axes.plot(*zip(*points.values(), strict=True), marker="o", markersize=4, color=NAVY)
    axes.plot(*points[chosen], marker="o", markersize=8, color=RED)
    for dial, point in points.items():
        colour, lift = (RED, -15) if dial == chosen else (NAVY, 7)
        axes.annotate(f"{dial:g}", point, xytext=(0, lift), textcoords="offset points", ha="center", color=colour)
    axes.grid(color=GRID)
    axes.spines[["top", "right"]].set_visible(False)
