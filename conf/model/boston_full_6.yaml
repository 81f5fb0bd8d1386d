defaults: [boston_base, _self_]
name: boston_full_6
title: Boston mortgage denials, probit with interactions of race and payment ratios
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
  + single + hschool + unemp + black:pirat + black:hirat
family: bernoulli
link: probit
