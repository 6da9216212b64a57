"""An audit's findings as typed plain data. `docs/audit-format.md` says what each key means."""

from typing import Any, Literal, TypedDict

from fairtwin.measure.intervals import Estimate
from fairtwin.tables.columns import Level

FORMAT = 1
Group = dict[str, str]  # a level of each column
Figures = dict[str, Any]  # an estimate for each of some `measure.figures.FIGURES`, and what they are of
Status = Literal["passed", "warning", "failed", "not applicable"]


class Check(TypedDict):
    name: str
    question: str
    status: Status
    finding: str
    value: Estimate | None
    columns: list[str]
    bears_on_figures: bool
    protected: list[str]


class AtCutOff(TypedDict):
    cut_off: str
    share: float
    flip_rate: Estimate
    as_rank_gap: Estimate


class GroupPair(TypedDict):
    group: Group
    other: Group
    count: int
    rank_gap: Estimate
    flip_rate: Estimate | None
    lower_bounds: dict[str, Estimate]
    cut_offs: list[AtCutOff]


class Subgroup(TypedDict):
    group: Group
    other: Group
    columns: list[str]
    where: str
    count: int
    shift: Estimate
    source: str


class UnseenGap(TypedDict):
    columns: list[str]
    high: float


class Intersection(TypedDict):
    group: Group
    count: int
    rank_gap: Estimate
    cut_offs: list[AtCutOff]


class Gap(Estimate):
    group: Group
    reference: Group


class Part(Gap):
    through: str
    is_column: bool
    status: str


class PathEffect(TypedDict):
    group: Group
    reference: Group
    difference: Estimate
    odds_ratio: Estimate | None


class AdjustedRate(TypedDict):
    group: Group
    value: Estimate
    gap: Estimate | None


class AdjustedRates(TypedDict):
    applicable: bool
    reason: str | None
    measure: str
    columns: list[str]
    groups: list[AdjustedRate]


class Order(TypedDict):
    open: list[str]
    other: Figures | None


class Density(TypedDict):
    group: Group
    twins_in: Group | None
    people: list[float]
    twins: list[float]


class Densities(TypedDict):
    edges: list[float]
    groups: list[Density]


class Headline(TypedDict):
    rank_gap: Estimate | None
    twin_gap: Estimate | None
    flip_rate: Estimate | None


class DrawnFindings(Headline):
    """What is measured under every draw of groups that are not known."""

    lower_bounds: dict[str, Estimate]
    cut_offs: list[AtCutOff]
    twins: list[Figures]
    pairs: list[GroupPair]
    gaps: list[Gap]
    drivers: list[Part]
    paths: list[Part]
    path_specific: list[PathEffect]
    adjusted: AdjustedRates
    pay: dict[str, Any] | None
    premiums: dict[str, Any] | None


class AttributeFindings(DrawnFindings):
    """Of one protected column, or of several crossed."""

    reference: Group
    score_spread: float
    coupling: Figures | None
    worst_intersection: Intersection | None
    subgroups: list[Subgroup]
    direct_use: Figures | None
    direct_use_of_unknown: Figures | None
    densities: Densities
    graph: dict[str, Any]
    order: Order
    withheld: list[str]
    twins_miss: dict[str, float]
    hidden_gap: dict[str, float]
    unseen_gap: UnseenGap | None
    checks: list[Check]


class Fidelity(TypedDict):
    column: str
    measure: str
    fidelity: Estimate


class ModelDescription(TypedDict):
    name: str
    score: str
    amount: str | None
    is_pay: bool
    is_chance: bool
    threshold: float | None
    has_decisions: bool
    classes: list[Level]
    favourable: Level
    higher_is_better: bool | None
    basis: str | None
    stand_in: Fidelity | None


class LevelTables(TypedDict):
    level: str
    count: int
    median_score: float | None
    groups: list[dict[str, Any]]


class PooledRatio(TypedDict):
    group: Group
    reference: Group
    overall_ratio: Estimate | None
    pooled_ratio: Estimate | None
    level_ratios: list[Estimate | None]
    p_value: float | None
    differs: bool
    pooling: str | None


class Across(TypedDict):
    column: str
    are_periods: bool
    measure: str
    groups: list[PooledRatio]


class OutcomeGaps(TypedDict):
    measure: str
    groups: list[dict[str, Any]]


class GroupTables(TypedDict):
    """What needs no twins."""

    groups: list[dict[str, Any]]
    median_score: float | None
    not_stated: dict[str, int]
    unknown: list[dict[str, Any]]
    by: list[LevelTables]
    across: Across | None
    outcomes: OutcomeGaps | None
    calibration: dict[str, Any] | None
    weights: dict[str, float] | None
    probabilities: list[dict[str, Any]]


class Variation(TypedDict):
    change: str
    column: str | None
    share: float | None
    rank_gap: float
    worst_slice: float
    overturns: bool
    detail: str | None


class Sensitivity(TypedDict):
    limit: float
    verdict: str
    is_over: bool
    is_decisive: bool
    rows: list[Variation]


class Harm(TypedDict):
    group: Group
    reference: Group
    people: float
    harmed: float
    expected: float
    shortfall: float
    net_shortfall: Estimate


class ProfileTerm(TypedDict):
    column: str
    level: str | None
    between: list[float] | None


class GroupProfile(TypedDict):
    group: Group
    mean_score: Estimate
    means: list[float]


class Profile(TypedDict):
    terms: list[ProfileTerm]
    groups: list[GroupProfile]


class Movement(TypedDict):
    figure: str
    group: Group | None
    protected: list[str]
    then: float
    now: float
    change: Estimate
    changed: bool
    worse: bool


class Shift(TypedDict):
    group: Group
    from_people: Estimate
    from_model: Estimate


class Since(TypedDict):
    date: str
    figures: list[Movement]
    causes: list[str]
    shifts: list[Shift] | None
    caveats: list[str]


class Findings(AttributeFindings, GroupTables):
    format: int
    rows: int
    persons: int
    where: dict[str, Any] | None
    on_cut_off: dict[str, Any] | None
    model: ModelDescription
    reference_stated: list[str]
    attributes: list[AttributeFindings]
    profile: Profile
    sensitivity: Sensitivity | None
    harmed: list[Harm] | None
    since: Since | None
    assumptions: dict[str, Any]
    assumptions_toml: str
    notices: list[str]
    provenance: dict[str, Any]
