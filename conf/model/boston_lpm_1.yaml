defaults: [boston_base, _self_]
name: boston_lpm_1
title: Boston mortgage denials, linear probability model on the payment-to-income ratio
formula: deny ~ pirat
family: normal
link: identity
interest: [pirat]
analysis:
  effects: [pirat]
  contrasts:
    pirat from 0.3 to 0.4: {pirat: [0.3, 0.4]}
  curves: {x: pirat}
