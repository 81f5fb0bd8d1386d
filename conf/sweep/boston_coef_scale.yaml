# @package _global_
# Does the width of the coefficients' prior matter in the fullest Boston model?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: boston_full_6
      model.prior.coef_scale: 0.5,1,2.5,10,100
