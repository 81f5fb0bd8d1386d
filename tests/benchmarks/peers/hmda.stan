data {
  int N;
  int J;
  array[N] int state;
  vector[N] white;
  array[N] int n;
  array[N] int r;
}
parameters {
  vector[2] mu;
  vector<lower=0, upper=2>[2] sigma;
  vector[J] alpha;
  vector[J] delta;
}
model {
  mu ~ normal(0, 2);
  alpha ~ normal(mu[1], sigma[1]);
  delta ~ normal(mu[2], sigma[2]);
  r ~ binomial_logit(n, alpha[state] + delta[state] .* white);
}
