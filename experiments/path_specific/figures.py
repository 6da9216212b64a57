"""Figure 6's sweeps, and Theorem 4.1's two errors. All are on the first fold."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.path_specific.as_published import as_published
from experiments.path_specific.library import STRENGTHS, repaired

BETAS, ALPHAS = (0.001, 0.03, 1, 30), (0, 0.001, 0.03, 1, 30)
BLUE, ORANGE, GREY = "#1f6fb2", "#c8571b", "#555555"


def sweeps() -> dict[str, pd.DataFrame]:
    """The neural form's figures, indexed by the value that is swept."""
    found = {
        "As published: reconstruction weight β": {beta: as_published("neural", 1, beta, 0) for beta in BETAS},
        "As published: fairness weight": {alpha: as_published("neural", alpha, 1, 0) for alpha in ALPHAS},
        "Repaired: strength": {strength: repaired("neural", 0)[f"strength {strength}"] for strength in STRENGTHS},
    }
    return {name: pd.DataFrame(points).T for name, points in found.items()}


def draw_sweeps(path: Path) -> None:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    axes = figure.subplots(2, 3, sharex="col", sharey="row")
    for (top, bottom), (name, found) in zip(axes.T, sweeps().items(), strict=True):
        values = [f"{value:g}" for value in found.index]
        top.plot(values, found.auc, "o-", color=GREY)
        bottom.axhline(0, color=GREY, linewidth=0.6)
        bottom.plot(values, found.difference_women, "o-", color=BLUE, label="women as reference")
        bottom.plot(values, found.difference_men, "s--", color=ORANGE, label="men as reference")
        bottom.set_xlabel(name)
    axes[0, 0].set_ylabel("AUC")
    axes[1, 0].set_ylabel("Unfair risk difference")
    axes[1, 1].legend(frameon=False, loc="center")
    figure.savefig(path, dpi=90)


def draw_errors(path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    (left, right), (by_beta, by_alpha, _) = figure.subplots(1, 2), sweeps().values()
    left.plot(by_beta.reconstruction, by_beta.error, "o", color=BLUE, label="reconstruction weight swept")
    left.plot(by_alpha.reconstruction, by_alpha.error, "x", color=ORANGE, label="fairness weight swept")
    for form, style, colour in (("neural", "o-", BLUE), ("linear", "s--", ORANGE)):
        found = pd.DataFrame([repaired(form, 0)[f"strength {strength}"] for strength in STRENGTHS])
        right.plot(found.reconstruction, found.error, style, color=colour, label=form)
    for axis, title in ((left, "As published, neural"), (right, "Repaired, strength from 0 to 1")):
        axis.set(title=title, xlabel="Reconstruction error", ylabel="Held-out squared error", ylim=(0.1, 0.17))
        axis.legend(frameon=False)
    figure.savefig(path, dpi=90)
