defaults: [stan, numpyro, pymc, emcee]
