defaults: [boston_base, _self_]
name: boston_full_4
title: Boston mortgage denials, probit with personal controls too
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
  + single + hschool + unemp
family: bernoulli
link: probit
