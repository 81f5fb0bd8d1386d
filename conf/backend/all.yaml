defaults: [stan, numpyro, pymc, emcee, _self_]
all: true  # one of these that cannot take the model sits out
