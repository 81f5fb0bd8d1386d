# @package model
# The prior of both group sds of hmda_states.
prior:
  sigma_scale: 1
parameters:
  sigma_alpha: half_cauchy(sigma_scale)
  sigma_delta: half_cauchy(sigma_scale)
