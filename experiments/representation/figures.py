"""Figures 5 and 9: the density of one student's predicted first-year average, and of their twin's."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from experiments.representation.cache import Piece
from experiments.representation.real_data import curves

ORDER = ("UF", "CA", "ICA", "CE", "CR", "Proposed")
LINES = ({"label": "factual", "color": "#1f5fa8"}, {"label": "counterfactual", "color": "#c8401e", "linestyle": "--"})


def draw(vae: str, path: Path) -> None:
    predictions = Piece(curves, (vae,)).read()
    grid = np.linspace(*np.quantile(list(predictions.values()), [0.0005, 0.9995]), 200)
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for axes, method in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, ORDER, strict=True):
        for values, line in zip(predictions[method], LINES, strict=True):
            axes.plot(grid, gaussian_kde(values)(grid), **line)
        axes.locator_params(axis="x", nbins=4, prune="both")
        axes.set_title(method, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.supxlabel(f"Predicted first-year average, {vae}", fontsize=10)
    figure.supylabel("Density", fontsize=10)
    figure.savefig(path, dpi=90)
