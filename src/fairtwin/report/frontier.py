"""A fitted model's frontier, plotted."""

from typing import TYPE_CHECKING

from sklearn.utils.validation import check_is_fitted

from fairtwin.estimators.predictors import FairClassifier, FairRegressor
from fairtwin.report.tradeoff import of_frontier

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_frontier(model: FairClassifier | FairRegressor, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a model's `frontier_`, its skill against its rank gap at each tolerance, on matplotlib axes.

    It returns the axes, which by default are new. The model's own tolerance is ringed.
    """
    from fairtwin.report.tradeoff_plot import plot_tradeoff  # matplotlib is slow to import

    check_is_fitted(model)
    rows = model.frontier_.to_dict("records")
    return plot_tradeoff(of_frontier(rows, model.tolerance_, needs_protected=model.reads_groups_), ax)
