"""Run as a script on a CSV file and some prior scales, this is a Bambi user's whole program."""

import os
import sys

import bambi
import pandas as pd


def boston(frame, scale=10):
    prior = bambi.Prior("Normal", mu=0, sigma=scale)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    priors = {"Intercept": prior, "common": prior}
    return bambi.Model(formula, frame, family="bernoulli", link="probit", priors=priors)


def hmda(frame):
    mean = bambi.Prior("Normal", mu=0, sigma=2)
    effect = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("Uniform", lower=0, upper=2))
    return bambi.Model(
        "p(r, n) ~ white + (white | state)",
        frame,
        family="binomial",
        priors={"Intercept": mean, "common": mean, "group_specific": effect},
        noncentered=False,
        center_predictors=False,
    )


def build(data, variant):
    from tests.benchmarks.peers.with_pymc import with_nutpie

    if data["model"] == "hmda":
        model = hmda(pd.DataFrame({key: data[key] for key in ("state", "white", "n", "r")}))
        first = ["Intercept", "white"]
    else:
        frame = pd.DataFrame(data["X"]).add_prefix("x")
        model, first = boston(frame.assign(y=data["y"])), list(frame)
    model.build()
    return with_nutpie(model.backend.model, variant, first)


if __name__ == "__main__":
    import arviz

    for scale in map(float, sys.argv[2:]):
        model = boston(pd.read_csv(sys.argv[1]), scale)
        # By default Bambi would leave half of the cores idle.
        fit = model.fit(chains=4, cores=os.cpu_count(), progressbar=False, random_seed=0)
        print("ESS", arviz.summary(fit)[["ess_bulk", "ess_tail"]].min(axis=None))
