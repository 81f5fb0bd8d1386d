"""Holds an export to the model that it came from, with nothing compiled."""

import numpy as np

from harness import backends
from harness.backends.protocol import Plan, Probe
from harness.model.evaluate import constrain, log_posterior, split
from harness.model.simulate import outputs
from harness.store.export import quantities_of

PLAN = Plan(chains=1, draws=1, cores=1, seed=(0,))


def parameters_at(model, points):
    scope = constrain(model, points)
    return {name: scope[name] for name in model.slices}


def log_jacobian(printer, model, point):
    """Measure that of the map from the model's coordinates to the export's."""
    steps = 1e-5 * np.eye(len(point))
    up, down = (printer.own_points(parameters_at(model, point + x)) for x in (steps, -steps))
    return np.linalg.slogdet((up - down) / 2e-5)[1]


def on_stan(printer, probe):
    from harness.backends.stan.stanli_port import StanliPort

    return StanliPort(printer.program(), PLAN, print).log_density(probe).log_density


def on_numpyro(printer, probe):
    import jax
    from numpyro.infer.util import log_density

    model, data = printer.program().module().model, printer.inputs()
    with jax.enable_x64():
        return np.array([log_density(model, (), data, x)[0] for x in probe.each()])


def on_pymc(printer, probe):
    import pytensor

    from harness.backends.pymc.stock import StockRunner

    runner = object.__new__(StockRunner)  # Its constructor compiles a sampler.
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        runner._model = printer.program().module().model(**printer.inputs())
        return runner._at_values(probe).log_density


def assert_is_the_model(backend, model, centring, points):
    """The program has the model's density, and the draws given to it have the model's values."""
    printer = backends.plain_printer(backend, model, centring)
    assert max(map(len, printer.source.splitlines())) <= 100
    parameters = parameters_at(model, points)
    own, draws = printer.own_points(parameters), printer.own_draws(parameters)
    expected = log_posterior(model, points)
    if printer.written.slices != model.slices:
        expected -= [log_jacobian(printer, model, point) for point in points]
    if backend == "emcee":
        module = printer.program().module()
        found = module.log_prob(own, **printer.inputs())
        for name, x in module.constrain(own, **printer.inputs()).items():
            np.testing.assert_allclose(x, draws[name], rtol=1e-9, atol=1e-12)
    else:
        names, whole = printer.names, printer.whole
        values = {names[name]: draws[names[name]] for name in whole.slices}
        probe = Probe(None, values, {names[name]: x for name, x in split(whole, own).items()})
        found = {"stan": on_stan, "numpyro": on_numpyro, "pymc": on_pymc}[backend](printer, probe)
        found += log_posterior(whole, own) - log_posterior(whole, own, jacobian=False)
    # PyMC keeps a literal such as 2.5 in single precision.
    assert np.ptp(found - expected) < 1e-5 + 1e-7 * np.ptp(expected)
    ours = outputs(constrain(model, points), (len(points),), np.random.default_rng(0))
    columns = [x for item in printer.quantities for x in ours[item.name].T]
    for (name, element), x in zip(quantities_of(printer).values(), columns, strict=True):
        np.testing.assert_allclose(draws[name].reshape(len(x), -1)[:, element], x, 1e-7, 1e-10)
    assert {item.name for item in model.outputs if item.sampled} <= {
        item.name for item in printer.quantities
    }
