"""Causal fairness on tables: twins, fair models and audits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairtwin.assumptions import Assumptions as Assumptions
    from fairtwin.causal.cgf import CGF as CGF
    from fairtwin.causal.discovery.learned import learn_graph as learn_graph
    from fairtwin.causal.mechanisms.supplied import AdditiveNoise as AdditiveNoise
    from fairtwin.causal.mechanisms.supplied import Equation as Equation
    from fairtwin.causal.model import CausalModel as CausalModel
    from fairtwin.causal.neural.models import CVAE as CVAE
    from fairtwin.causal.neural.models import DCEVAE as DCEVAE
    from fairtwin.errors import AssumptionsError as AssumptionsError
    from fairtwin.errors import DataError as DataError
    from fairtwin.errors import FairtwinError as FairtwinError
    from fairtwin.errors import ModelFileError as ModelFileError
    from fairtwin.errors import Notice as Notice
    from fairtwin.estimators.predictors import FairClassifier as FairClassifier
    from fairtwin.estimators.predictors import FairRegressor as FairRegressor
    from fairtwin.estimators.transformer import FairRepresentation as FairRepresentation
    from fairtwin.storage import load as load
    from fairtwin.storage import save as save
    from fairtwin.workflows.audit import audit as audit
    from fairtwin.workflows.audit_result import AuditResult as AuditResult
    from fairtwin.workflows.compare import compare as compare
    from fairtwin.workflows.compare_result import Comparison as Comparison
    from fairtwin.workflows.graphs import write_graph as write_graph
    from fairtwin.workflows.partitioned import score_parquet as score_parquet
    from fairtwin.workflows.scoring import score_batch as score_batch

__version__ = "0.1.0"

# Names are imported on first use, so that the command line's help needs no numeric library.
_HOMES = {
    "AdditiveNoise": "causal.mechanisms.supplied",
    "Assumptions": "assumptions",
    "AssumptionsError": "errors",
    "CVAE": "causal.neural.models",
    "DCEVAE": "causal.neural.models",
    "CausalModel": "causal.model",
    "DataError": "errors",
    "Equation": "causal.mechanisms.supplied",
    "FairClassifier": "estimators.predictors",
    "FairRegressor": "estimators.predictors",
    "FairRepresentation": "estimators.transformer",
    "FairtwinError": "errors",
    "ModelFileError": "errors",
    "Notice": "errors",
    "AuditResult": "workflows.audit_result",
    "audit": "workflows.audit",
    "CGF": "causal.cgf",
    "learn_graph": "causal.discovery.learned",
    "Comparison": "workflows.compare_result",
    "compare": "workflows.compare",
    "write_graph": "workflows.graphs",
    "load": "storage",
    "save": "storage",
    "score_batch": "workflows.scoring",
    "score_parquet": "workflows.partitioned",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("fairtwin.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'fairtwin' has no attribute {name!r}")
    return getattr(import_module(f"fairtwin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "datasets"]
