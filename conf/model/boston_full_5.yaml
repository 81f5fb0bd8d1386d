defaults: [boston_base, _self_]
name: boston_full_5
title: Boston mortgage denials, probit with credit score indicators
columns:
  mhist_3: mhist == 3
  mhist_4: mhist == 4
  chist_3: chist == 3
  chist_4: chist == 4
  chist_5: chist == 5
  chist_6: chist == 6
formula: >-
  deny ~ black + pirat + hirat + lvrat_s + chist + mhist + phist + insurance + selfemp
  + single + hschool + unemp + mhist_3 + mhist_4 + chist_3 + chist_4 + chist_5 + chist_6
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
