defaults: [boston_base, _self_]
name: boston_full_1
title: Boston mortgage denials, linear probability model with financial controls
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
family: normal
link: identity
