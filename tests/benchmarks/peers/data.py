"""The numbers that the peers read. `labels` names their first K parameters."""

import numpy as np
import pandas as pd

from tests.support import problem, shipped

FAMILIES = ("normal", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial")


def hmda(counts):
    state, levels = pd.factorize(counts["state"])
    columns = {key: counts[key].to_numpy() for key in ("white", "n", "r")}
    sizes = {"N": len(counts), "J": len(levels), "K": 2}
    return {"model": "hmda", "labels": ["mu_alpha", "mu_delta"], "state": state} | columns | sizes


def boston():
    model = problem(**shipped("boston_full_6")).model
    x, y = model.data["X"], model.data["deny"]
    return {"model": "boston", "labels": model.labels["term"], "X": x, "y": y, "N": len(x), "K": 15}


def regression(config, frame=None, centred=False):
    """Take the design and the default priors from the harness. Centre the columns, as brms does."""
    model = problem(frame, **config).model
    data, (likelihood,) = model.data, model.likelihoods

    def ending(suffix, otherwise):
        return next((x for name, x in data.items() if name.endswith(suffix)), otherwise)

    x, trials = data["X"], likelihood.law.named.get("n")
    group = ending("_idx", np.zeros(0, dtype=int))
    return {
        "model": "regression",
        "labels": model.labels["term"],
        "family": config["family"],
        "N": len(x),
        "K": x.shape[1],
        "J": int(group.max(initial=-1)) + 1,
        "X": x - x.mean(axis=0),
        "y": data[likelihood.response.name],
        "trials": data[trials.name] if trials else np.ones(len(x), dtype=int),
        "group": group,
        "centred": int(centred),
        "b_scale": data["beta_scale"],
        "a_loc": float(data["Intercept_loc"]),
        "a_scale": float(data["Intercept_scale"]),
        "sd_rate": float(ending("Intercept_rate", 1)),
        "sigma_rate": float(data.get("sigma_rate", 1)),
    }
