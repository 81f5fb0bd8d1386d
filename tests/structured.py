"""A model that uses every operation, transform and nesting, with its density from SciPy."""

import numpy as np
from scipy import special, stats

from harness.model import algebra
from harness.model.distributions import WRITABLE, excess_zeros, multivariate, nesting
from harness.model.expressions import Product, Ref, Take, call, number, spread
from harness.model.law import Law
from harness.model.tree import Definition, Factor, Input, Likelihood, Model, Parameter, Quantity

ROWS, GROUPS, K = 7, 4, 3


def law(name, *arguments, **others):
    distribution = WRITABLE[name] if isinstance(name, str) else name
    exprs = (number(x) if isinstance(x, int | float) else x for x in arguments)
    return Law(distribution, tuple(exprs), **others)


def data(seed):
    rng = np.random.default_rng(seed)
    return {
        "X": Input(rng.normal(size=(ROWS, K)), ("row", "k")),
        "group": Input(np.arange(ROWS) % GROUPS, ("row",), "index", "g"),
        "town": Input(np.arange(ROWS) % 6, ("row",), "index", "t"),
        "second": Input(np.array(1), (), "index", "k"),
        "alpha": Input(rng.uniform(1, 3, K), ("k",)),
        "y": Input(rng.normal(size=ROWS), ("row",)),
        "time": Input(rng.uniform(0.2, 2, ROWS), ("row",)),
        "until": Input(rng.uniform(2, 3, ROWS), ("row",)),
        "side": Input(np.arange(ROWS) % 4 - 1.0, ("row",)),
        "count": Input(np.array([0, 2, 0, 1, 5, 0, 3]), ("row",), "count"),
    }


def model(seed=0):
    inputs = data(seed)
    x = {name: Ref(item.dims, name) for name, item in inputs.items()}
    steps, normal = [], WRITABLE["normal"]

    def parameter(name, dims, prior):
        steps.append(Parameter(name, dims, prior.over(dims)))
        return Ref(dims, name)

    def define(name, expr):
        steps.append(Definition(name, expr))
        return Ref(expr.dims, name)

    s = parameter("s", (), law("half_normal", 1))
    z = parameter("z", (), law("beta", 2, 3))
    sd = parameter("sd", ("k",), law("exponential", 1))
    u = parameter("u", ("t",), law("normal", 0, s))
    cuts = parameter("cuts", ("k",), law("normal", 0, 2, ordered=True))
    rates = parameter("rates", ("k",), law("half_normal", 2, ordered=True))
    w = parameter("w", ("k",), law(multivariate.DIRICHLET, x["alpha"]))
    each = parameter("each", ("g", "k"), law(multivariate.DIRICHLET, x["alpha"] * s))
    L = parameter("L", ("k", "k"), law(multivariate.LKJ_CHOLESKY, 1 + s, algebra.positions("k")))
    root = define("root", algebra.as_columns(sd, "k") * L)
    b = parameter("b", ("g", "k"), law(multivariate.NORMAL_CHOLESKY, cuts, root))
    m = parameter("m", ("g", "k"), law("normal", cuts, sd, lower=number(-1)))
    covariance = define("covariance", algebra.inner(root, root) + s * algebra.identity("k"))
    zeros = spread(number(0), ("k",))
    v = parameter(
        "v", ("k",), law(multivariate.NORMAL_CHOLESKY, zeros, algebra.cholesky(covariance))
    )
    by_row = Take(("row", "k"), b + m * each, "group") * x["X"]
    mu = define(
        "mu",
        algebra.summed(by_row)
        + Product(("row",), "X", algebra.cumulative(w) * v)
        + Take(("row",), u, "town")
        + algebra.inner(x["X"], rates) * algebra.inner(w, v),
    )
    column = Take(("g",), algebra.transposed(b), "second")
    stack = algebra.stacked([mu, s, x["y"]], "k")
    shares = [Take((), w, "second"), 1 - Take((), w, "second")]
    poisson, lognormal = WRITABLE["poisson"], WRITABLE["lognormal"]
    cut = law(normal, mu, s, lower=number(-5), upper=number(5)).folded()
    likelihoods = (
        Likelihood(
            x["y"], law(nesting.mixture(normal, WRITABLE["laplace"]), *shares, mu, s, -1, 2)
        ),
        Likelihood(x["y"], cut),
        Likelihood(x["count"], law(excess_zeros.zero_inflated(poisson), call("exp", 0.1 * mu), z)),
        Likelihood(x["count"], law(excess_zeros.hurdle(poisson), s, z)),
        Likelihood(x["count"], law(excess_zeros.hurdle(WRITABLE["gamma"]), 2, s, z)),
        Likelihood(
            x["time"],
            law(
                nesting.censored(lognormal, tuple(nesting.SIDES)),
                0.1 * mu,
                s,
                x["side"],
                x["until"],
            ),
        ),
    )
    factors = (
        Factor("softly", -0.1 * algebra.log_sum_exp(stack), "y"),
        Factor("squares", -0.1 * column**2, "b"),
        Factor("three", algebra.stacked([s, z, number(1)], "k") * w, "w"),
    )
    reported = [
        Quantity(p.name, p.name, p.dims, p.ref, True) for p in steps if isinstance(p, Parameter)
    ]
    sizes = {"row": ROWS, "g": GROUPS, "k": K, "t": 6}
    labels = {dim: tuple("abcdef"[:size]) for dim, size in sizes.items() if dim != "row"}
    return Model(sizes, labels, inputs, tuple(steps), likelihoods, factors, tuple(reported))


def lkj(root, eta):
    """The density of a correlation matrix (Lewandowski and others 2009), moved to its root."""
    size, k = len(root), np.arange(1, len(root))
    half = eta + (size - k - 1) / 2
    log_c = np.sum((size - k) * ((2 * eta - 2 + size - k) * np.log(2) + special.betaln(half, half)))
    jacobian = (size - 1 - np.arange(size)) @ np.log(root.diagonal())
    return (eta - 1) * np.linalg.slogdet(root @ root.T)[1] - log_c + jacobian


def log_density(values, seed=0):
    """With no Jacobian. The truncation of m is left unnormalised, as the model leaves it."""
    d = {name: item.value for name, item in data(seed).items()}
    (s,), (z,), sd, u, cuts, rates, w, v = (
        values[k] for k in ["s", "z", "sd", "u", "cuts", "rates", "w", "v"]
    )
    each, L, b, m = (values[k].reshape(-1, K) for k in ["each", "L", "b", "m"])
    covariance = np.outer(sd, sd) * (L @ L.T)
    mu = ((b + m * each)[d["group"]] * d["X"]).sum(axis=1) + d["X"] @ (w.cumsum() * v)
    mu = mu + u[d["town"]] + d["X"] @ rates * (w @ v)
    y, count, time, side = d["y"], d["count"], d["time"], d["side"]
    life = stats.lognorm(s, scale=np.exp(0.1 * mu))
    seen = [life.cdf(time), life.pdf(time), life.sf(time), life.cdf(d["until"]) - life.cdf(time)]
    terms = [
        stats.halfnorm.logpdf(s),
        stats.beta.logpdf(z, 2, 3),
        stats.expon.logpdf(sd),
        stats.norm.logpdf(u, 0, s),
        stats.norm.logpdf(cuts, 0, 2),
        stats.halfnorm.logpdf(rates, 0, 2),
        stats.dirichlet.logpdf(w, d["alpha"]),
        stats.dirichlet.logpdf(each.T, d["alpha"] * s),
        lkj(L, 1 + s),
        stats.multivariate_normal.logpdf(b, cuts, covariance),
        stats.norm.logpdf(m, cuts, sd),
        stats.multivariate_normal.logpdf(v, None, covariance + s * np.eye(K)),
        np.log(w[1] * stats.norm.pdf(y, mu, s) + (1 - w[1]) * stats.laplace.pdf(y, -1, 2)),
        stats.truncnorm.logpdf(y, (-5 - mu) / s, (5 - mu) / s, mu, s),
        np.log(z * (count == 0) + (1 - z) * stats.poisson.pmf(count, np.exp(0.1 * mu))),
        np.log(np.where(count, (1 - z) * stats.poisson.pmf(count, s) / stats.poisson.sf(0, s), z)),
        np.log(np.where(count, (1 - z) * stats.gamma.pdf(count, 2, scale=1 / s), z)),
        np.log(np.choose(side.astype(int) + 1, seen)),
        -0.1 * np.log(np.exp(mu) + np.exp(s) + np.exp(y)),
        -0.1 * b[:, 1] ** 2,
        np.array([s, z, 1]) * w,
    ]
    return sum(np.sum(term) for term in terms)
