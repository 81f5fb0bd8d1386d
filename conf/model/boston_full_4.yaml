defaults: [boston_base, _self_]
name: boston_full_4
title: Boston mortgage denials, probit with personal controls too
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
  + single + hschool + unemp
family: bernoulli
link: probit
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
      single: 0
      hschool: 1
