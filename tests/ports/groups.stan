// Non-centred, with a switch that plants one bug at a time.
data {
  int<lower=1> N;
  int<lower=1> J;
  array[N] int<lower=1, upper=J> g;
  array[N] int<lower=0> n;
  array[N] int<lower=0> r;
  int bug;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] z;
}
transformed parameters {
  vector[J] theta = mu + (bug == 1 ? 1 / sqrt(tau) : tau) * z;
}
model {
  mu ~ normal(0, 2);
  tau ~ gamma(6, 12);
  z ~ std_normal();
  if (bug == 2) {
    target += -3 * log(tau);
  }
  for (i in 1:N) {
    r[i] ~ binomial_logit(n[i], theta[bug == 3 ? max(g[i] - 1, 1) : g[i]]);
  }
}
