emcee: {}
