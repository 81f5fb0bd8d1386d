defaults: [boston_base, _self_]
name: boston_full_2
title: Boston mortgage denials, logit with financial controls
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
family: bernoulli
link: logit
