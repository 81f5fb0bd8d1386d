defaults: [boston_base, _self_]
name: boston_full_2
title: Boston mortgage denials, logit with financial controls
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
family: bernoulli
link: logit
interest: [pirat, black]
analysis:
  effects: [pirat, black]
  contrasts:
    Black-white gap:  # the columns that are not named stay at their means
      black: [0, 1]
      lvrat_s: medium
      phist: 0
      insurance: 0
      selfemp: 0
