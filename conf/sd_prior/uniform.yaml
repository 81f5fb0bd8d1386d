# @package model
# The prior of both group sds of hmda_states.
parameters:
  sigma_alpha: uniform(0, sigma_upper)
  sigma_delta: uniform(0, sigma_upper)
