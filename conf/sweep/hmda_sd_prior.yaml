# @package _global_
# Does the family of the prior on the two group sds matter?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sd_prior: uniform,half_normal,half_cauchy
