defaults: [boston_base, _self_]
name: boston_full_3
title: Boston mortgage denials, probit with financial controls
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
family: bernoulli
link: probit
