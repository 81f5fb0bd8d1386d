"""result.json."""

from typing import Any, NotRequired, TypedDict


class ParityEntry(TypedDict):
    state: str
    detail: str


class Seconds(TypedDict):
    compile: float
    prepare: float
    sample: float
    total: float


class Reported(TypedDict, total=False):
    """What a library says that it did. A backend may add keys of its own."""

    algorithm: str | None
    engine: str
    warmup: int | None
    thin: int
    max_depth: int


class _OfAProgram(Reported, total=False):
    """A contender that is a stored run has none of these."""

    backend: str
    sampler: str
    target_accept: float | None
    repeat_speeds: list[float]
    evaluations: int
    peak_megabytes: float | None
    versions: dict[str, str]
    retunings: int
    compiles: bool
    counts: str


class ContenderEntry(_OfAProgram):
    status: str
    error: str | None
    problems: list[str]
    parity: ParityEntry
    min_ess: float | None
    max_rhat: float | None
    divergences: int | None
    autocorrelation_times: float | None
    chains: int | None
    draws: int | None
    compiled: bool
    seconds: Seconds
    speed: float | None
    # Paths in the run's folder.
    program: str | None
    plain_program: NotRequired[str | None]
    dependence: NotRequired[str | None]


class GapEntry(TypedDict):
    first: str
    second: str
    quantity: str
    statistic: str
    difference: float | None
    error: float | None
    margin: float
    state: str


class FreeEntry(TypedDict):
    contender: str
    against: str
    parameters: list[str]


class ComparisonEntry(TypedDict):
    compared: list[str]
    statistics: int
    gaps: list[GapEntry]
    heavy_tailed: list[str]
    not_finite: list[str]
    # How many were chosen, and among how many.
    correlated_parameters: list[int]
    unmatched: dict[str, list[str]]
    free: NotRequired[list[FreeEntry]]
    waived: NotRequired[list[str]]


class ColumnEntry(TypedDict):
    column: str
    kind: str
    reference: str | None
    detail: str


class DataEntry(TypedDict):
    source: str
    rows: int
    columns: NotRequired[list[ColumnEntry]]


class QuantityEntry(TypedDict):
    name: str
    label: str
    sampled: bool
    dim: str | None
    definition: str


class SpecEntry(TypedDict):
    prior: dict[str, float]
    link: str | None
    likelihood: list[str]
    quantities: list[QuantityEntry]


class Result(TypedDict):
    format: int
    model: str
    title: str
    verdict: str | None
    exit_status: int
    odd_one_out: str | None
    explanation: list[str]
    errors: NotRequired[list[str]]
    sat_out: NotRequired[dict[str, str]]
    backends: dict[str, ContenderEntry]
    comparison: ComparisonEntry
    data: DataEntry | None
    notes: list[str]
    spec: SpecEntry | None
    # The fields of `Settings`, which the user's config gave.
    settings: dict[str, Any]
    fingerprint: str
    versions: dict[str, str]
    # Whether other jobs of a sweep ran at the same time.
    shared_cores: NotRequired[bool]
