"""analysis.json."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict, final

type Number = float | None
type Numbers = Sequence[Number]


class Summary(TypedDict):
    """The mean, sd and 95% interval of some draws."""

    mean: Number
    sd: Number
    low: Number
    high: Number


class Band(TypedDict):
    """A summary at each of several points."""

    mean: Numbers
    sd: Numbers
    low: Numbers
    high: Numbers


@final
class NumericColumn(TypedDict):
    column: str
    mean: Number
    sd: Number
    min: Number
    median: Number
    max: Number


@final
class LabelledColumn(TypedDict):
    column: str
    levels: int
    commonest: str
    share: float


class Coefficient(TypedDict):
    estimate: Number
    error: Number


class WaldTest(TypedDict):
    F: Number
    df1: int
    df2: float
    p: Number


class Classical(TypedDict):
    exists: bool
    coefficients: NotRequired[dict[str, Coefficient]]
    statistics: NotRequired[dict[str, Number]]
    tests: NotRequired[dict[str, WaldTest]]


# Whose expected response it is, where that is not simply anyone's.
_Whom = TypedDict("_Whom", {"for": str}, total=False)


class AtMaximum(TypedDict, total=False):
    mle: Number
    mle_error: Number


class EffectSize(Summary, AtMaximum, _Whom):
    # The Monte Carlo error of the mean.
    error: Number


class OfPopulation(TypedDict, total=False):
    population: EffectSize


class Effect(EffectSize, OfPopulation):
    kind: str
    label: str


class Curves(_Whom):
    x: str
    y: str
    grid: list[float]
    series: dict[str, Band]
    # The data's x, and then their y.
    points: list[Numbers]


class Fitted(TypedDict):
    edges: Numbers
    counts: dict[str, list[float]]


class Unpooled(TypedDict):
    estimate: Numbers
    low: Numbers
    high: Numbers


class ByGroup(TypedDict):
    levels: list[str]
    series: dict[str, Band]


class PriorPredictive(TypedDict):
    response: str
    probabilities: list[float]
    simulated: Numbers
    observed: Numbers | None


class PredictiveCheck(Summary):
    statistic: str
    observed: Number
    p: Number
    alarm: NotRequired[bool]


class PredictedRows(Band):
    observed: Numbers


class PosteriorPredictive(TypedDict):
    response: str
    checks: list[PredictiveCheck]
    alarm_below: NotRequired[float]
    false_alarm_rate: NotRequired[float]
    share_not_simulated: NotRequired[float]
    coverage: NotRequired[Number]
    rows: NotRequired[PredictedRows]


class QuantitySensitivity(TypedDict):
    quantity: str
    prior: Number
    bounds: NotRequired[Number]
    likelihood: Number
    reading: str
    priors: list[str]


class Sensitivity(TypedDict):
    quantities: list[QuantitySensitivity]
    scaled: list[str]
    pareto_k: Number
    max_pareto_k: NotRequired[float]
    reliable: bool


class LeaveOneOut(TypedDict):
    elpd: Number
    error: Number
    effective_parameters: Number
    draws: NotRequired[int]
    max_pareto_k: NotRequired[float]
    unreliable_rows: int
    pointwise: Numbers
    # Whether each row is predicted from the observed ones before it.
    one_step_ahead: NotRequired[bool]
    # How many times each of those counts, unless all count once.
    weights: NotRequired[Numbers]
    # A digest of the responses, which is equal where two runs can be compared.
    outcomes: str


class Findings(TypedDict, total=False):
    """It is empty if no generated program converged."""

    interest: list[str]
    densities: list[str]
    descriptive: list[NumericColumn | LabelledColumn]
    classical: Classical
    effects: list[Effect]
    curves: Curves
    fitted: Fitted | None
    # None where the levels do not each have rows of their own.
    unpooled: dict[str, Unpooled | None]
    by_group: dict[str, ByGroup]
    prior_predictive: PriorPredictive | None
    posterior_predictive: PosteriorPredictive
    sensitivity: Sensitivity | None
    loo: LeaveOneOut
