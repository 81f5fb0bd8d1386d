defaults: [boston_base, _self_]
name: boston_probit_2
title: Boston mortgage denials, probit on the payment-to-income ratio and race
formula: deny ~ pirat + black
family: bernoulli
link: probit
