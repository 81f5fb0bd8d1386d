// Its data are simulated, so they depend on the seed.
transformed data {
  real y = normal_rng(0, 0.1);
}
parameters {
  real m;
}
model {
  y ~ normal(m, 1);
}
generated quantities {
  real seen = y;
}
