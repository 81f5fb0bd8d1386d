// Families: 1 normal, 2 Student-t, 3 Bernoulli, 4 binomial, 5 Poisson, 6 negative binomial.
data {
  int family, N, K, J, centred;
  matrix[N, K] X;
  vector[N] y;
  array[N] int trials;
  array[J ? N : 0] int group;
  vector[K] b_scale;
  real a_loc, a_scale, sd_rate, sigma_rate;
}
transformed data {
  array[N] int count = to_int(to_array_1d(y));
}
parameters {
  vector[K] b;
  real a;
  array[family <= 2] real<lower=0> sigma;
  array[family == 2 || family == 6] real<lower=0> shape;
  array[J > 0] real<lower=0> sd_u;
  vector[J] u;
}
model {
  b ~ normal(0, b_scale);
  a ~ normal(a_loc, a_scale);
  sigma ~ exponential(sigma_rate);
  if (J) {
    sd_u ~ exponential(sd_rate);
    u ~ normal(0, centred ? sd_u[1] : 1);
    vector[J] level = a + (centred ? u : sd_u[1] * u);
    if (family == 1) {
      y ~ normal_id_glm(X, level[group], b, sigma[1]);
    } else if (family == 3) {
      count ~ bernoulli_logit_glm(X, level[group], b);
    } else {
      count ~ poisson_log_glm(X, level[group], b);
    }
  } else if (family == 1) {
    y ~ normal_id_glm(X, a, b, sigma[1]);
  } else if (family == 2) {
    shape ~ gamma(2, 0.1);
    y ~ student_t(shape[1], a + X * b, sigma[1]);
  } else if (family == 3) {
    count ~ bernoulli_logit_glm(X, a, b);
  } else if (family == 4) {
    count ~ binomial_logit_glm(trials, X, a, b);
  } else {
    shape ~ lognormal(2, 2);
    count ~ neg_binomial_2_log_glm(X, a, b, shape[1]);
  }
}
