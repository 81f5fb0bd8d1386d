"""JAGS, through pyjags. Its samplers work on the graph of the model as it was written."""

from harness.backends.declaration import Backend

BACKEND = Backend(
    __name__,
    libraries=("pyjags",),
    requires={"pyjags": "Add it with `pip install '.[jags]'` in the folder of ppl-harness."},
    counts="sweeps",
    suffixes=(".bug", ".bugs", ".jags"),
    colour="#882255",
)
