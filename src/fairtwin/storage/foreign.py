"""Users' own estimators, stored with skops, which builds only the types that it is told to trust."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fairtwin.errors import ModelFileError, listing

# Beyond skops's own list of scikit-learn estimators, NumPy and SciPy: the parts that common estimators are made of.
TRUSTED = frozenset(
    [
        "collections.OrderedDict",
        "collections.defaultdict",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._scorer._PassthroughScorer",
        "sklearn.model_selection._split.KFold",
        "sklearn.model_selection._split.StratifiedKFold",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.tree._tree.Tree",
    ]
)


def type_names(trusted: Iterable[str | type]) -> list[str]:
    items = [trusted] if isinstance(trusted, str | type) else trusted
    return [item if isinstance(item, str) else f"{item.__module__}.{item.__name__}" for item in items]


def dumps(estimator: Any, trusted: list[str]) -> bytes:
    import skops.io  # slow to import, and most models do not need it

    try:
        content = skops.io.dumps(estimator)
    except Exception as error:  # skops has no common base for what it cannot walk
        raise ModelFileError(
            f"skops cannot store this {type(estimator).__name__} ({error}). Use another estimator, or pickle the model."
        ) from error
    unknown = _unknown_types(content, trusted)
    if unknown:
        raise ModelFileError(
            f"The estimator holds {listing(unknown)}, which load would refuse. A function of your own cannot be "
            "stored: replace it with a scikit-learn step. For types that can be imported wherever the model is used, "
            f"pass trusted={unknown} to both save and load."
        )
    return content


def loads(content: bytes, trusted: list[str]) -> Any:
    import skops.io

    unknown = _unknown_types(content, trusted)
    if unknown:
        raise ModelFileError(
            f"The file asks for {listing(unknown)}, which fairtwin does not trust by default, as building a type can "
            f"run its code. If you know them and the file's source, pass trusted={unknown} (--trust)."
        )
    estimator = skops.io.loads(content, trusted=[*TRUSTED, *trusted])
    _check_trees(estimator, np.inf, set())
    return estimator


def _check_trees(part: Any, features: float, seen: set[int]) -> None:
    """scikit-learn follows a tree's indices unchecked, which is why skops leaves trusting them to us."""
    if id(part) in seen:
        return
    seen.add(id(part))
    if type(part).__name__ == "Tree":
        inner = part.children_left != -1
        _check_nodes(inner, part.children_left, part.children_right, part.feature, min(features, part.n_features))
    elif type(part).__name__ == "TreePredictor":
        nodes = part.nodes
        _check_nodes(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], features)
    elif isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
        for item in part.flat if isinstance(part, np.ndarray) else part:
            _check_trees(item, features, seen)
    elif isinstance(part, dict) or (hasattr(part, "__dict__") and not isinstance(part, type)):
        state = part if isinstance(part, dict) else vars(part)
        for item in state.values():
            _check_trees(item, state.get("n_features_in_", features), seen)


def _check_nodes(inner: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, features: float) -> None:
    place = np.flatnonzero(inner)
    forward = all(np.all((child[place] > place) & (child[place] < len(inner))) for child in (left, right))
    if not (len(inner) and forward and np.all((feature[place] >= 0) & (feature[place] < features))):
        raise ValueError("a tree points outside itself")


def _unknown_types(content: bytes, trusted: list[str]) -> list[str]:
    import skops.io

    asked = skops.io.get_untrusted_types(data=content)
    return [name for name in asked if name not in TRUSTED and (name not in trusted or name.endswith("<lambda>"))]
