defaults: [boston_base, _self_]
name: boston_lpm_2
title: Boston mortgage denials, linear probability model on the payment-to-income ratio and race
formula: deny ~ pirat + black
family: normal
link: identity
