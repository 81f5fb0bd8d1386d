numpyro: {}
