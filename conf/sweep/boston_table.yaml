# @package _global_
# The six full Boston models side by side, with their gaps and PSIS-LOO.
loo: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: boston_full_1,boston_full_2,boston_full_3,boston_full_4,boston_full_5,boston_full_6
