"""The objective that a user's regressor was given, read from its settings."""

from typing import Any, NamedTuple

from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from fairtwin.adapters.settings import settings_of
from fairtwin.adapters.sklearn import last_step

USUAL_POWER = 1.5  # of a Tweedie objective, in every library that has a default
# Where LightGBM and XGBoost, CatBoost, scikit-learn and glum name it.
_SETTINGS = ("objective", "loss_function", "loss", "family")
_POWERS = {"poisson": 1.0, "count:poisson": 1.0, "gamma": 2.0, "reg:gamma": 2.0}
_SQUARED = (
    "regression", "regression_l2", "l2", "mean_squared_error", "mse", "l2_root", "root_mean_squared_error", "rmse",
    "reg:linear", "squared_error", "normal", "gaussian",
)  # fmt: skip
_UNSET = "reg:squarederror"  # XGBoost's regressor holds this unless it is given another


class Objective(NamedTuple):
    name: str
    power: float | None  # in Tweedie's family, where 0 is squared error. None for any other objective.


def objective_of(estimator: Any) -> Objective | None:
    """None if it states none."""
    model = last_step(estimator)
    if isinstance(model, PoissonRegressor | GammaRegressor | TweedieRegressor):
        usual = 1.0 if isinstance(model, PoissonRegressor) else 2.0
        return Objective(type(model).__name__, float(model.get_params().get("power", usual)))
    settings = settings_of(model)
    stated = next((settings[key] for key in _SETTINGS if settings.get(key) not in (None, _UNSET)), None)
    if stated is None:
        return None
    name = stated.lower() if isinstance(stated, str) else getattr(stated, "__name__", type(stated).__name__)
    if "tweedie" in name.lower():
        written = name.partition("variance_power=")[2].partition(";")[0] or name.partition("(")[2].rstrip(")")
        power = written or settings.get("tweedie_variance_power") or getattr(stated, "power", USUAL_POWER)
        return Objective(name, round(float(power), 6))  # XGBoost keeps it in single precision
    return Objective(name, 0.0 if name in _SQUARED else _POWERS.get(name))
