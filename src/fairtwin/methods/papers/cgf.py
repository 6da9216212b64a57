"""Path-specific fairness with a learned graph (CGF), in the repaired form.

As published, one loss learns the graph, penalises the unfair edges and fits the outcome, and the
unfair effect just moves to other edges. Here the graph is learned with no penalty, the outcome
is fitted on its observed parents, and the unfair edges are cut only when scoring. With slopes
W that all groups share, centred rows D and the fairness mask M, the corrected rows are

    D (I - W) (I - W * (1 - strength * M))^-1

which keeps each person's residuals. That equals the mean of the person's twins along the unfair
edges, and twins are what is computed, since a discrete mediator needs a discrete counterfactual.
"""

from dataclasses import replace

from fairtwin.causal.fitting import independent_rows
from fairtwin.methods.alignment import align
from fairtwin.methods.base import Problem
from fairtwin.methods.learners import fit_learner
from fairtwin.methods.papers.cgf_model import CGF, with_graph
from fairtwin.neural.cgf.mechanisms import fit_network_outcome
from fairtwin.scoring.aligned import Aligned, Shifted
from fairtwin.scoring.base import Scorer
from fairtwin.scoring.edge_cut import EdgeCut
from fairtwin.scoring.learners import Learner
from fairtwin.scoring.mixture import Mixture


def with_learned_graph(problem: Problem) -> Problem:
    """The problem, under assumptions that hold the learned graph. Models that share training data learn it once."""
    data = problem.data
    if data.under_learned_graph is None:
        labelled = data.with_target(problem.target.column(data.target_name), problem.target.values)
        model = CGF() if problem.causal_model is None else problem.causal_model
        learner = model if isinstance(model, CGF) else CGF()
        graph = learner.learn(labelled.stated, *independent_rows(labelled.table, labelled.design), data.seed)
        stated = with_graph(labelled.stated, graph)
        data.under_learned_graph = replace(data, stated=stated, model=model, order=None, graph=graph)
    return replace(problem, data=data.under_learned_graph)


def fit_cgf(problem: Problem) -> Scorer:
    data, graph = problem.data, problem.data.graph
    assert graph is not None
    # The protected columns are always read: left out, their direct effect would settle on their proxies.
    parents = [*data.stated.protected, *(edge.cause for edge in graph.edges if edge.effect == data.target_name)]
    fair = align(
        Mixture(problem.data.fit_twins(), problem.groups, _fit_outcome(problem, parents), problem.uniforms), problem
    )
    assert isinstance(fair, Mixture | Aligned | Shifted)
    return EdgeCut(fair, problem.strength, graph, data.target_name)


def _fit_outcome(problem: Problem, parents: list[str]) -> Learner:
    model, target = problem.data.model, problem.target
    if isinstance(model, CGF) and model.form == "neural" and problem.estimator is None:
        return fit_network_outcome(problem.table, parents, target.values, target.count, target.weight, problem.seed)
    design = problem.design.straightened() if isinstance(model, CGF) else problem.design
    return fit_learner(problem.estimator, problem.table, design.select(parents), target, problem.seed)
