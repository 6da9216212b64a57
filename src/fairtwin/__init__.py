"""Causal fairness on tables: twins, fair models and audits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairtwin.version import __version__ as __version__

if TYPE_CHECKING:
    from fairtwin.assumptions import Assumptions as Assumptions
    from fairtwin.auditing.audit import audit as audit
    from fairtwin.auditing.result import AuditResult as AuditResult
    from fairtwin.causal.discovery.learned import learn_graph as learn_graph
    from fairtwin.causal.mechanisms.supplied import AdditiveNoise as AdditiveNoise
    from fairtwin.causal.mechanisms.supplied import Equation as Equation
    from fairtwin.causal.model import CausalModel as CausalModel
    from fairtwin.comparison.compare import compare as compare
    from fairtwin.comparison.result import Comparison as Comparison
    from fairtwin.errors import AssumptionsError as AssumptionsError
    from fairtwin.errors import DataError as DataError
    from fairtwin.errors import FairtwinError as FairtwinError
    from fairtwin.errors import ModelFileError as ModelFileError
    from fairtwin.errors import Notice as Notice
    from fairtwin.estimators.predictors import FairClassifier as FairClassifier
    from fairtwin.estimators.predictors import FairRegressor as FairRegressor
    from fairtwin.estimators.transformer import FairRepresentation as FairRepresentation
    from fairtwin.jobs.export import export as export
    from fairtwin.jobs.graph import plot_graph as plot_graph
    from fairtwin.jobs.graph import write_graph as write_graph
    from fairtwin.jobs.partitioned import score_parquet as score_parquet
    from fairtwin.jobs.predict import score_batch as score_batch
    from fairtwin.methods.papers.cgf_model import CGF as CGF
    from fairtwin.neural.vae.models import CVAE as CVAE
    from fairtwin.neural.vae.models import DCEVAE as DCEVAE
    from fairtwin.report.frontier import plot_frontier as plot_frontier
    from fairtwin.storage import load as load
    from fairtwin.storage import save as save


# Names are imported on first use, so that the command line's help needs no numeric library.
_HOMES = {
    "AdditiveNoise": "causal.mechanisms.supplied",
    "Assumptions": "assumptions",
    "AssumptionsError": "errors",
    "CVAE": "neural.vae.models",
    "DCEVAE": "neural.vae.models",
    "CausalModel": "causal.model",
    "DataError": "errors",
    "Equation": "causal.mechanisms.supplied",
    "FairClassifier": "estimators.predictors",
    "FairRegressor": "estimators.predictors",
    "FairRepresentation": "estimators.transformer",
    "FairtwinError": "errors",
    "ModelFileError": "errors",
    "Notice": "errors",
    "AuditResult": "auditing.result",
    "audit": "auditing.audit",
    "CGF": "methods.papers.cgf_model",
    "learn_graph": "causal.discovery.learned",
    "Comparison": "comparison.result",
    "compare": "comparison.compare",
    "export": "jobs.export",
    "plot_frontier": "report.frontier",
    "plot_graph": "jobs.graph",
    "write_graph": "jobs.graph",
    "load": "storage",
    "save": "storage",
    "score_batch": "jobs.predict",
    "score_parquet": "jobs.partitioned",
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
