defaults: [boston_base, _self_]
name: boston_logit_2
title: Boston mortgage denials, logit on the payment-to-income ratio and race
formula: deny ~ pirat + black
family: bernoulli
link: logit
