defaults: [boston_base, _self_]
name: boston_logit_1
title: Boston mortgage denials, logit on the payment-to-income ratio
formula: deny ~ pirat
family: bernoulli
link: logit
