"""Seeded random specs, each with its log density written separately in SciPy."""

import numpy as np
import pandas as pd
from scipy import special, stats

# For each distribution: the kind of each argument, and SciPy's version of it.
SCIPY = {
    "normal": ("rp", stats.norm),
    "half_normal": ("p", lambda s: stats.halfnorm(0, s)),
    "student_t": ("prp", stats.t),
    "half_student_t": ("pp", stats.t),
    "cauchy": ("rp", stats.cauchy),
    "half_cauchy": ("p", lambda s: stats.halfcauchy(0, s)),
    "laplace": ("rp", stats.laplace),
    "lognormal": ("rp", lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    "exponential": ("p", lambda rate: stats.expon(scale=1 / rate)),
    "gamma": ("pp", lambda a, rate: stats.gamma(a, scale=1 / rate)),
    "weibull": ("pp", lambda k, scale: stats.weibull_min(k, scale=scale)),
    "skew_normal": ("rpr", lambda loc, scale, alpha: stats.skewnorm(alpha, loc, scale)),
    "inverse_gamma": ("pp", lambda a, scale: stats.invgamma(a, scale=scale)),
    "beta": ("pp", stats.beta),
    "bernoulli": ("u", stats.bernoulli),
    "binomial": ("nu", stats.binom),
    "beta_binomial": ("npp", stats.betabinom),
    "poisson": ("p", stats.poisson),
    "negative_binomial": ("pp", lambda mean, k: stats.nbinom(k, k / (k + mean))),
}
DISCRETE = ("bernoulli", "binomial", "beta_binomial", "poisson", "negative_binomial")
CONTINUOUS = tuple(name for name in SCIPY if name not in DISCRETE)
ON_THE_LINE = ("normal", "student_t", "cauchy", "laplace", "skew_normal")
LINKS = {
    "u": [
        ("logistic({})", special.expit),
        ("normal_cdf({})", special.ndtr),
        ("1 - exp(-exp({}))", lambda x: -np.expm1(-np.exp(x))),
        ("0.1 + 0.8 * logistic({})", lambda x: 0.1 + 0.8 * special.expit(x)),
    ],
    "p": [("exp({})", np.exp), ("0.5 + ({}) ** 2", lambda x: 0.5 + x**2)],
    "r": [("{}", lambda x: x), ("-abs({}) / 2", lambda x: -np.abs(x) / 2)],
}
WRAPPED = [
    *(f"{wrapper}/{name}" for wrapper in ("zero_inflated", "hurdle") for name in DISCRETE[1:]),
    *(f"hurdle/{name}" for name in ("gamma", "lognormal", "weibull", "beta")),
]
CENSORED = [
    *(name for name in CONTINUOUS if name != "half_student_t"),
    *("poisson", "negative_binomial"),
]
ROWS, LEVELS = 12, 3


def log_pdf(name, x, *arguments):
    if name == "half_student_t":
        return stats.t(arguments[0], 0, arguments[1]).logpdf(x) + np.log(2)
    law = SCIPY[name][1](*arguments)
    return law.logpmf(x) if name in DISCRETE else law.logpdf(x)


class RandomSpec:
    """`config` and `frame` describe a model, and `log_density` is what it should mean."""

    def __init__(self, seed, priors, likelihoods):
        self.rng = rng = np.random.default_rng(seed)
        self.config = {
            "parameters": {"b": "normal(0, 1)", "s": "half_normal(1)", "u": "normal(b, s, by=g)"},
            "likelihood": {},
        }
        self.frame = pd.DataFrame(
            {
                "x": rng.choice([-0.7, 0.2, 0.9], ROWS),
                "g": np.arange(ROWS) % LEVELS,
                "n": rng.integers(1, 9, ROWS),
                "row": range(ROWS),
            }
        )
        self.terms = [
            lambda v: (
                stats.norm.logpdf(v["b"])
                + stats.halfnorm.logpdf(v["s"])
                + stats.norm.logpdf(v["u"], v["b"], v["s"]).sum()
            )
        ]
        self.known = {"r": ["b"], "p": ["s"]}
        for i, name in enumerate(priors):
            self._prior(f"p{i}", name)
        for i, name in enumerate(likelihoods):
            self._likelihood(f"y{i}", name)

    def _scalar(self, kind):
        if self.rng.random() < 0.5:
            number = round(self.rng.uniform(1, 3), 2)
            return str(number), lambda v: number
        name = str(self.rng.choice(self.known[kind]))
        return name, lambda v: v[name]

    def _prior(self, parameter, name):
        bounds, suffix = (-np.inf, np.inf), ""
        if name.startswith("truncated_"):
            name = name.removeprefix("truncated_")
            suffix, bounds = [
                (", lower=0.5", (0.5, np.inf)),
                (", upper=2", (-np.inf, 2)),
                (", lower=0.5, upper=2", (0.5, 2)),
            ][self.rng.integers(3)]
        if name in ("flat", "half_flat", "uniform"):
            self.config["parameters"][parameter] = (
                "uniform(b, b + s + 1)" if name == "uniform" else f"{name}()"
            )
            self.terms.append(lambda v: -np.log(v["s"] + 1) * (name == "uniform"))
            if name == "flat":  # nutpie refuses a parameter that nothing reads.
                self.frame[column := f"near_{parameter}"] = 0.5
                self.config["likelihood"][column] = f"normal({parameter}, 3)"
                self.terms.append(lambda v: ROWS * stats.norm.logpdf(0.5, v[parameter], 3))
            return
        texts, values = zip(*map(self._scalar, SCIPY[name][0]), strict=True)
        self.config["parameters"][parameter] = f"{name}({', '.join(texts)}{suffix})"

        def term(v):
            arguments = [value(v) for value in values]
            kept = np.diff(SCIPY[name][1](*arguments).cdf(bounds))[0] if suffix else 1
            return log_pdf(name, v[parameter], *arguments) - np.log(kept)

        self.terms.append(term)
        self.known["r" if name in ON_THE_LINE else "p"].append(parameter)

    def _predictor(self, kind, link):
        text, inverse = LINKS[kind][
            self.rng.integers(len(LINKS[kind])) if link is None else int(link)
        ]
        x, g, slope = (
            self.frame["x"].to_numpy(),
            self.frame["g"].to_numpy(),
            str(self.rng.choice(self.known["r"])),
        )
        if self.rng.random() < 0.5:
            return text.format(f"b - {slope} * x / 2"), lambda v: inverse(v["b"] - v[slope] * x / 2)
        return text.format(f"u[g] + {slope} * x"), lambda v: inverse(v["u"][g] + v[slope] * x)

    def _likelihood(self, response, wish):
        wrapper, _, wish = wish.rpartition("/")
        name, _, link = wish.partition(":")
        kinds, trials = SCIPY[name][0], self.frame["n"].to_numpy()
        main = next(kinds.index(kind) for kind in "rup" if kind in kinds)
        parts = [
            (
                ("n", lambda v: trials)
                if kind == "n"
                else self._predictor(kind, link or None)
                if i == main
                else self._scalar(kind)
            )
            for i, kind in enumerate(kinds)
        ]
        y = self.rng.uniform(0.1, 0.9, ROWS)
        self.frame[response] = y = (
            np.round(y * (1 if name == "bernoulli" else trials)) if name in DISCRETE else y
        )
        first, law = int(self.rng.integers(3)), f"{name}({', '.join(text for text, _ in parts)}"
        if wrapper:
            share_text, share = self._predictor("u", None)
            law = f"{wrapper}({law}), {share_text}"
            self.frame[response] = y = y * (np.arange(ROWS) % 3 > 0)
        self.config["likelihood"][response] = f"{law}, where=row >= {first})"

        def term(v):
            arguments = [value(v) for _, value in parts]
            each = log_pdf(name, y, *arguments)
            if wrapper:
                zero = np.exp(log_pdf(name, 0, *arguments)) if name in DISCRETE else 0
                is_hurdle, p = wrapper == "hurdle", share(v)
                above = np.log1p(-p) + each - np.log1p(-zero * is_hurdle)
                each = np.where(y > 0, above, np.log(p + (1 - p) * zero * (not is_hurdle)))
            return each[first:].sum()

        self.terms.append(term)

    def with_vectors(self):
        """Add a simplex, an ordered vector, a mixture, a lag and a process over the groups."""
        size, (text, scale) = int(self.rng.integers(2, 5)), self._scalar("p")
        kernel, decay = [("squared_exponential", 2), ("matern12", 1)][self.rng.integers(2)]
        self.config["parameters"] |= {
            "w": f"dirichlet({text}, by={size})",
            "m": f"normal(b, {text}, by={size}, ordered=true)",
            "f": f"multivariate_normal(mean(u), {kernel}(g, s, 0.8), by=g, centred=true)",
        }
        self.config["likelihood"]["mixed"] = "mixture(w, normal(m + lag(f[g], first=b), s))"
        self.frame["mixed"] = y = self.rng.normal(size=ROWS)
        apart = np.abs(np.subtract.outer(range(LEVELS), range(LEVELS))) / 0.8

        def term(v):
            before = np.append(v["b"], v["f"][self.frame["g"]][:-1])
            each = stats.norm.logpdf((y - before)[:, None], v["m"], v["s"])
            covariance = v["s"] ** 2 * np.exp(-(apart**decay) / decay)
            return (
                stats.dirichlet.logpdf(v["w"], np.full(size, scale(v)))
                + stats.norm.logpdf(v["m"], v["b"], scale(v)).sum()
                + stats.multivariate_normal.logpdf(v["f"] - v["u"].mean(), None, covariance)
                + special.logsumexp(each, b=v["w"], axis=1).sum()
            )

        self.terms.append(term)
        return self

    def seen_in_part(self, name):
        """Add a weighted likelihood that is censored inside a truncation, with a bent predictor."""
        rng, is_count, x = self.rng, name in DISCRETE, self.frame["x"].to_numpy()
        y = rng.integers(1, 4, ROWS) if is_count else rng.uniform(0.2, 0.6, ROWS)
        end, low, high = (y + 1, 1, 6) if is_count else (y + 0.1, 0.1, 0.9)
        side, w = rng.integers(-1, 3, ROWS), rng.choice([0, 0.5, 2], ROWS)
        self.frame = self.frame.assign(part=y, end=end, side=side, w=w)
        text = "exp(ifelse(x > 0, sin(b) * log(x), max(tanh(u[g]), cos(pi * s)) / 2))"
        texts, values = zip(*map(self._scalar, SCIPY[name][0][:-1] + "p"), strict=True)
        extra = f"lower={low}, upper={high}, cens=side, until=end, weight=w"
        self.config["likelihood"]["part"] = f"{name}({', '.join([*texts[:-1], text, extra])})"

        def term(v):
            bent = np.maximum(np.tanh(v["u"][self.frame["g"]]), np.cos(np.pi * v["s"])) / 2
            last = np.exp(np.where(x > 0, np.sin(v["b"]) * np.log(np.abs(x)), bent))
            arguments = [*(value(v) for value in values[:-1]), last]
            law, start = SCIPY[name][1](*arguments), low - is_count

            def mass(a, b):
                is_low = law.cdf(a) < 0.5
                return np.log(np.where(is_low, law.cdf(b) - law.cdf(a), law.sf(a) - law.sf(b)))

            each = [mass(start, y), log_pdf(name, y, *arguments), mass(y, high), mass(y, end)]
            return w @ (np.choose(side + 1, each) - mass(start, high))

        self.terms.append(term)
        return self

    def log_density(self, values):
        values = {name: np.squeeze(x) for name, x in values.items()}
        return float(sum(term(values) for term in self.terms))


def small(seed):
    rng = np.random.default_rng([seed, 1])
    priors = [
        *CONTINUOUS,
        "uniform",
        "truncated_normal",
        "truncated_cauchy",
        "truncated_exponential",
    ]
    return RandomSpec(
        seed, rng.choice(priors, 3).tolist(), rng.choice([*SCIPY, *WRAPPED], 2).tolist()
    )


def whole_language(seed):
    """Every distribution as a prior, and every count with every link, in one model."""
    priors = [
        *CONTINUOUS,
        "uniform",
        "flat",
        "half_flat",
        "truncated_normal",
        "truncated_lognormal",
    ]
    links = [f"{name}:{i}" for name in DISCRETE for i in range(len(LINKS[SCIPY[name][0][-1]]))]
    return RandomSpec(
        seed, priors, [*links, "normal:0", "student_t", "gamma", WRAPPED[seed % len(WRAPPED)]]
    )


def of_categories(seed):
    """An ordinal and a categorical response, which share their parameters with a small spec's."""
    spec = small(seed)
    rng, count = spec.rng, 2 + seed % 4
    link = ("logit", "probit", "cloglog")[seed % 3]
    noise = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]
    spec.frame["rank"] = spec.frame["pick"] = y = rng.permutation(ROWS) % count
    texts, etas = zip(*(spec._predictor("r", 0) for _ in range(count)), strict=True)
    spec.config["parameters"]["cuts"] = f"normal(b, s, by={count - 1}, ordered=true)"
    spec.config["likelihood"]["rank"] = f'cumulative({texts[0]}, cuts, link="{link}", weight=n)'
    spec.config["likelihood"]["pick"] = f"categorical_logit(c({', '.join(texts)}))"

    def term(v):
        ends, odds = np.r_[-np.inf, v["cuts"], np.inf], np.array([eta(v) for eta in etas])
        mass = noise.sf(ends[y] - odds[0]) - noise.sf(ends[y + 1] - odds[0])
        picks = special.log_softmax(odds, axis=0)[y, np.arange(ROWS)]
        prior = stats.norm.logpdf(v["cuts"], v["b"], v["s"])
        return np.log(mass) @ spec.frame["n"] + picks.sum() + prior.sum()

    spec.terms.append(term)
    return spec
