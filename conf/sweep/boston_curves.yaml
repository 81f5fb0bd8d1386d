# @package _global_
# The linear, probit and logit curves of denial, overlaid.
loo: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: boston_lpm_2,boston_probit_2,boston_logit_2
