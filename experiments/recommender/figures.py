"""Figure 7, and accuracy against exposure."""

from matplotlib.figure import Figure

METRICS = {"hit_rate": "HR@10", "ndcg": "NDCG@10", "gini": "Gini", "popularity_rate": "Popularity rate"}


def figure_7(sweeps, path):
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    figure.suptitle("CGF as published, on the validation item")
    grid = figure.subplots(2, 4, sharey="col")
    for place, (penalty, label) in enumerate({"alpha": "Fairness penalty", "beta_z": "Orthogonality penalty"}.items()):
        for axes, (metric, name) in zip(grid[place], METRICS.items(), strict=True):
            for base, both in sweeps.items():
                runs = both[penalty]
                values = [run[metric] for run in runs.values()]
                axes.plot([f"{pair[place]:g}" for pair in runs], values, "o-", label=f"{base}-CGF")
            axes.set(xlabel=label, ylabel=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def trade_off(curves, points, path):
    """`curves` maps a name to its runs and their style, and `points` to one run and its marker."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    figure.suptitle("MovieLens 100k, test item, mean of three seeds. Up and left is better.")
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("popularity_rate", "gini"), strict=True):
        for name, (runs, style) in curves.items():
            axes.plot([run[metric] for run in runs], [run["ndcg"] for run in runs], style, markersize=4, label=name)
        for name, (run, marker) in points.items():
            axes.plot(run[metric], run["ndcg"], marker, color="black", label=name)
        axes.set(xlabel=METRICS[metric], ylabel=METRICS["ndcg"], ylim=(0, 0.14))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
