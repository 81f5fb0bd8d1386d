defaults: [boston_base, _self_]
name: boston_probit_2
title: Boston mortgage denials, probit on the payment-to-income ratio and race
formula: deny ~ pirat + black
family: bernoulli
link: probit
interest: [pirat, black]
analysis:
  effects: [pirat, black]
  predictions:
    white, pirat 0.3: {pirat: 0.3, black: 0}
    Black, pirat 0.3: {pirat: 0.3, black: 1}
  contrasts:
    Black-white gap: {black: [0, 1], pirat: 0.3}
  curves: {x: pirat, by: black}
