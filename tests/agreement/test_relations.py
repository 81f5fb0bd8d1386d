"""Which parameters follow from shared quantities, where the answer is known by construction."""

import numpy as np
import pytest

from harness.agreement.coverage import assess
from harness.agreement.posterior import Posterior, Variable
from harness.agreement.relations import Dependence
from harness.backends import nearby


def posterior(values, sampled):
    def variable(name, size):
        coordinates = tuple(map(str, range(size))) if size > 1 else ()
        return Variable(name, name, name in sampled, "g" if size > 1 else None, coordinates)

    return Posterior.of(
        {variable(name, x.shape[1]): x.reshape(4, 1, -1, x.shape[1]) for name, x in values.items()},
        None,
        False,
    )


def left_free(program, dimension, sampled, shared, traced, seed=0):
    points = np.random.default_rng(seed).normal(size=(2000, dimension))
    values = program(points)
    own, other = posterior(values, sampled), posterior({x: values[x] for x in shared}, ())
    close = program(nearby.points(points[0], np.ones(dimension), (seed, 1)))
    steps = np.diff(np.column_stack(list(close.values())).T) if traced else None
    found = assess({"own": own, "other": other}, {"own": Dependence(own.sampled, steps)})
    return {text.partition("[")[0] for text in found.free.get(("own", "other"), ())}


def groups(points):
    mu, tau, z = points[:, :1], np.exp(points[:, 1:2]), points[:, 2:]
    noise = np.random.default_rng(7).normal(size=z.shape)
    return {
        "mu": mu,
        "tau": tau,
        "z": z,
        "theta": mu + tau * z,
        "precision": tau**-2,
        "total": z.sum(axis=1, keepdims=True),
        "simulated": z + 0.01 * noise,
    }


@pytest.mark.parametrize("traced", [True, False], ids=["traced", "from draws alone"])
@pytest.mark.parametrize(
    ("shared", "expected"),
    [
        (["mu", "tau", "theta"], set()),
        (["mu", "precision", "z"], set()),
        (["mu", "theta"], {"tau", "z"}),
        (["mu", "tau", "total"], {"z"}),
        (["mu", "tau", "simulated"], {"z"}),
    ],
)
def test_a_non_centred_model(shared, expected, traced):
    assert left_free(groups, 10, ["mu", "tau", "z"], shared, traced) == expected


@pytest.mark.parametrize("traced", [True, False], ids=["traced", "from draws alone"])
def test_a_near_perfect_correlation_is_no_cover(traced):
    def line(points):
        return {"slope": points[:, :1], "intercept": -2000 * points[:, :1] + 0.01 * points[:, 1:]}

    def in_own_coordinates(points):
        # A program moves each of its parameters by itself, however they are correlated.
        if len(points) == 2000:
            return line(points)
        return {"slope": points[:, :1], "intercept": 2000 * points[:, 1:]}

    assert left_free(in_own_coordinates, 2, ["slope", "intercept"], ["slope"], traced) == {
        "intercept"
    }


@pytest.mark.parametrize("seed", range(40))
def test_parameters_are_covered_just_when_the_shared_map_has_full_rank(seed):
    rng = np.random.default_rng(seed)
    size, lacking = int(rng.integers(2, 60)), seed % 2
    unit, origin = 10 ** rng.uniform(-6, 6, size), rng.normal(size=size) * 100
    mixing = rng.normal(size=(size, size - lacking)) @ rng.normal(size=(size - lacking, size + 5))

    def program(points):
        return {"raw": (points + origin) * unit, "shown": np.arcsinh(points @ mixing / size)}

    assert left_free(program, size, ["raw"], ["shown"], True, seed) == (
        {"raw"} if lacking else set()
    )
