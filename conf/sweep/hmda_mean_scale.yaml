# @package _global_
# Does the prior on the two national means matter?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.prior.mean_scale: 0.25,0.5,2,10
