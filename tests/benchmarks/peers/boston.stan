data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> y;
}
transformed data {
  vector[N] sign = 2 * to_vector(y) - 1;
}
parameters {
  real a;
  vector[K] b;
}
model {
  a ~ normal(0, 10);
  b ~ normal(0, 10);
  target += std_normal_lcdf(sign .* (a + X * b) | );
}
