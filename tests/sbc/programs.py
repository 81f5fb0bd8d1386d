"""Small models, and Stan programs of them that are right or have one fault."""

import pandas as pd

SPEC = {
    "parameters": {"slope": "normal(0, 1)", "sigma": "lognormal(0, 1)"},
    "likelihood": {"y": "normal(slope * x, sigma)"},
}
TABLE = pd.DataFrame({"x": [0.3, -0.5, 0.2], "y": [0.1, 0.9, -0.4]})
RIGHT = """
data { int N; vector[N] x; vector[N] y; }
parameters { real slope; real log_sigma; }
transformed parameters { real sigma = exp(log_sigma); }
model {
  slope ~ normal(0, 1);
  sigma ~ lognormal(0, 1);
  target += log_sigma;
  y ~ normal(slope * x, sigma);
}
"""
FAULTS = {
    "jacobian": ("  target += log_sigma;\n", ""),
    "prior": ("slope ~ normal(0, 1)", "slope ~ normal(0, 2)"),
    "row": ("y ~ normal(slope * x, sigma)", "y[2:] ~ normal(slope * x[2:], sigma)"),
}


def written(folder, name, source=None):
    path = folder / f"{name}.stan"
    path.write_text(source or RIGHT.replace(*FAULTS.get(name, ("", ""))))
    return {name: str(path)}
