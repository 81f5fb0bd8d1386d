# After Antonella Basso, "Estimating Mortgage Lending Discrimination with Hierarchical
# Bayesian Modeling". Of n applications in a state, r were approved.
name: hmda_states
title: Mortgage approval by race and state
note: An effect here is a disparity given the columns in the model. It is not proof of its cause.
data: shipped:hmda_2017/reconstructed_counts.csv
prior:
  mean_scale: 2
  sigma_upper: 2
parameters:
  mu_alpha: normal(0, mean_scale)
  mu_delta: normal(0, mean_scale)
  sigma_alpha: uniform(0, sigma_upper)
  sigma_delta: uniform(0, sigma_upper)
  alpha: normal(mu_alpha, sigma_alpha, by=state)
  delta: normal(mu_delta, sigma_delta, by=state)
likelihood:
  r: binomial(n, logistic(alpha[state] + delta[state] * white))
derived:
  delta_new: normal(mu_delta, sigma_delta)
  delta_new_positive: delta_new > 0
  mu_delta_positive: mu_delta > 0
interest: [mu_delta, sigma_delta, delta_new, delta_new_positive]
analysis:
  unpooled: [delta]
  densities: [delta_new]
  by_group:
    Approval odds:
      Black: exp(alpha)
      white: exp(alpha + delta)
