# @package model
# The prior of both group sds of hmda_states.
prior:
  sigma_scale: 1
parameters:
  sigma_alpha: half_normal(sigma_scale)
  sigma_delta: half_normal(sigma_scale)
