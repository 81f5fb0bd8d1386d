jags: {}
