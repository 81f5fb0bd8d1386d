data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  vector[K] b;
  real a;
}
model {
  a ~ normal(0, 10);
  b ~ normal(0, 10);
  y ~ bernoulli(Phi(a + X * b));
}
