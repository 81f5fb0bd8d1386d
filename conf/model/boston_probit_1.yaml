defaults: [boston_base, _self_]
name: boston_probit_1
title: Boston mortgage denials, probit on the payment-to-income ratio
formula: deny ~ pirat
family: bernoulli
link: probit
