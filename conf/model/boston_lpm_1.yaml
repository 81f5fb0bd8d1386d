defaults: [boston_base, _self_]
name: boston_lpm_1
title: Boston mortgage denials, linear probability model on the payment-to-income ratio
formula: deny ~ pirat
family: normal
link: identity
