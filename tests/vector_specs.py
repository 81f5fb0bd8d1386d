"""Specs with vectors and matrices, each with its log density from SciPy and plain NumPy."""

import numpy as np
import pandas as pd
from scipy import special, stats

from tests.structured import lkj

N = 9
norm, half, joint = stats.norm.logpdf, stats.halfnorm.logpdf, stats.multivariate_normal.logpdf


def table(seed=0):
    rng = np.random.default_rng(seed)
    numbers = {name: rng.normal(size=N) for name in ("x", "z", "y", "y2")}
    counts = {"count": rng.poisson(2, N), "time": rng.permutation(N)}
    return pd.DataFrame(numbers | counts | {"g": list("abcabcabc"), "h": list("uuvvuvuuv")})


def codes(column):
    return pd.factorize(column, sort=True)[0]


def elements(d, beta, B, C, tau, f):
    g, h, B, C = codes(d.g), codes(d.h), B.reshape(3, 2), C.reshape(3, 2)
    mu = beta[0] + beta[1] * d.x + beta[2] * d.z + B[g, 0] + B[g, 1] * d.x + C[g, h] + f
    other = B[1, 1] + B[g] @ tau + (B[:, 0] - B[:, 0].mean())[g] + C.sum() + np.cumsum(f)
    other = other + (B[g] * d[["x", "z"]].to_numpy()).sum(axis=1) + beta[2] + C[0, h]
    return [
        norm(beta, [0, 1, 2], 3),
        half(tau),
        stats.truncnorm.logpdf(B, (-4 - beta[0]) / tau, np.inf, beta[0], tau),
        norm(C),
        norm(f, d.x, tau[0]),
        norm(d.y, mu - mu.mean(), tau[1]),
        norm(d.y2, other, 2),
    ]


def lagged(d, a, u, f, rho):
    residual = d.y - a * d.x - u[codes(d.g)] - f
    ordered = d.assign(residual=residual).sort_values("time")
    before = ordered.groupby("g").residual.shift().sort_index().fillna(a[0])
    mean = rho * residual.shift(2).fillna(0) + d.y2.shift() + np.append(0.5, u[:-1])[codes(d.g)]
    return [
        *map(norm, (a, u, f, rho)),
        norm(d.y, d.y - residual + rho * before),
        norm(d.y2[1:], mean[1:]),
    ]


def constrained(d, cuts, gaps, w, each, sd, Omega_cholesky, b, m_white):
    root = Omega_cholesky.reshape(2, 2)
    covariance, b = np.outer(sd, sd) * (root @ root.T), b.reshape(3, 2)
    m = cuts + np.linalg.cholesky(covariance) @ m_white
    mean = m + b[codes(d.g)] * d.x.to_numpy()[:, None] + (gaps @ w + each[1])
    return [
        norm(cuts, [-1, 1], 2),
        stats.expon.logpdf(gaps),
        stats.dirichlet.logpdf(w, [1, 2, 3]),
        stats.dirichlet.logpdf(each.reshape(3, 2).T, 2 * sd),
        half(sd),
        lkj(root, 2.5),
        joint(b, cuts, covariance),
        norm(m_white),
        joint(d[["y", "y2"]] - mean, None, covariance),
    ]


def matern(order, r):
    scaled = np.sqrt(2 * order) * np.maximum(r, 1e-30)
    return 2 ** (1 - order) / special.gamma(order) * scaled**order * special.kv(order, scaled)


def kernels(d, s, length, f_white):
    dx, dz = (np.subtract.outer(x, x) for x in (d.x.to_numpy(), d.z.to_numpy()))
    smooth = s**2 * np.exp(-(dx**2) / (2 * length[0] ** 2))
    f = np.linalg.cholesky(smooth + 0.01 * np.eye(N)) @ f_white
    wave = np.exp(-2 * np.sin(np.pi * dz / 1.5) ** 2 / length[1] ** 2)
    covariance = smooth * wave + matern(0.5, abs(dx) / 2) + np.diag(s**2 + d.z**2)
    covariance += 4 * matern(1.5, np.hypot(dx / length[0], dz / length[1]))
    covariance += s**2 * matern(2.5, np.hypot(dx, dz) / length[1])
    return [
        half(s),
        stats.gamma.logpdf(length, 3, scale=0.5),
        norm(f_white),
        joint(d.y - s, None, covariance),
        stats.poisson.logpmf(d["count"], np.exp(f)),
    ]


def mixtures(d, mu, sd, w, p, slab):
    x, y, y2, pdf = d.x.to_numpy()[:, None], d.y.to_numpy()[:, None], d.y2, stats.norm.pdf
    wide = w[0] * stats.t.pdf(y2, 4, slab) + w[1] * stats.uniform.pdf(y2, -0.5, 1)
    counts = [stats.poisson.pmf(d["count"], sd[0]), stats.nbinom.pmf(d["count"], 3, 3 / 5)]
    return [
        norm(mu, 0, 2),
        half(sd),
        stats.dirichlet.logpdf(w, [2, 2, 2]),
        stats.beta.logpdf(p, 2, 2),
        np.log(p * pdf(slab, 0, 0.5) + (1 - p) * pdf(slab, 0, 3)),
        np.log(pdf(y, mu + slab * x, sd) @ w),
        np.log(wide + w[2] * stats.lognorm.pdf(y2, sd[1])),
        np.log(p * counts[0] + (1 - p) * counts[1]),
    ]


SPECS = {
    elements: """
parameters:
  beta: normal([0, 1, 2], 3, by=[base, x, z])
  tau: half_normal(1, by=2)
  B: normal(beta["base"], tau, by=g, across=[level, slope], lower=-4)
  C: normal(0, 1, by=g, across=h)
  f: normal(x, tau[1], by=row)
define:
  X: "[1, x, z]"
  mu: X @ beta + B[g, "level"] + B[g, 2] * x + C[g, h] + f
  deviation: B[, 1] - mean(B[, 1])
  slopes: row_sums(B[g] * [x, z])
likelihood:
  y: normal(mu - mean(mu), tau[2])
  y2: normal(B["b", 2] + B[g] %*% tau + deviation[g] + sum(C) + cumsum(f) + slopes + beta[3]
    + C["a", h], 2)
""",
    lagged: """
parameters:
  a: normal(0, 1)
  u: normal(0, 1, by=g)
  f: normal(0, 1, by=row)
  rho: normal(0, 1)
define:
  mu: a * x + u[g] + f
likelihood:
  y: normal(mu + rho * lag(y - mu, by=g, order=time, first=a), 1)
  y2: normal(rho * lag(y - mu, 2, first=0) + lag(y2) + lag(u, first=0.5)[g], 1, where=row() > 1)
""",
    constrained: """
parameters:
  cuts: normal([-1, 1], 2, by=2, ordered=true)
  gaps: exponential(1, by=3, ordered=true)
  w: dirichlet([1, 2, 3])
  sd: half_normal(1, by=[y, y2])
  each: dirichlet(2 * sd, by=g)
  Omega: lkj(2.5, by=[y, y2])
  b: multivariate_normal(cuts, Sigma, by=g, centred=true)
  m: multivariate_normal(cuts, Sigma)
define:
  Sigma: covariance(sd, Omega)
likelihood:
  y, y2: multivariate_normal(m + b[g] * x + gaps @ w + each["a", 2], Sigma)
""",
    kernels: """
parameters:
  s: half_normal(1)
  length: gamma(3, 2, by=2)
  f: multivariate_normal(0, K + diagonal(0.01), by=row)
define:
  K: squared_exponential(x, s, length[1])
likelihood:
  y: multivariate_normal(s, K * periodic(z, 1, length[2], 1.5) + matern12(x, 1, 2)
    + matern32([x, z], 2, length) + matern52([x, z], s, length[2]) + diagonal(s^2 + z^2))
  count: poisson(exp(f))
""",
    mixtures: """
parameters:
  mu: normal(0, 2, by=3, ordered=true)
  sd: half_normal(1, by=3)
  w: dirichlet(2, by=3)
  p: beta(2, 2)
  slab: mixture(p, normal(0, [0.5, 3]))
likelihood:
  y: mixture(w, normal(mu + slab * x, sd))
  y2: mixture(w, student_t(4, slab, 1), uniform(-0.5, 0.5), lognormal(0, sd[2]))
  count: mixture(p, poisson(sd[1]), negative_binomial(2, 3))
""",
}
