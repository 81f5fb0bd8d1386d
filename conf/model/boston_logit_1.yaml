defaults: [boston_base, _self_]
name: boston_logit_1
title: Boston mortgage denials, logit on the payment-to-income ratio
formula: deny ~ pirat
family: bernoulli
link: logit
interest: [pirat]
analysis:
  effects: [pirat]
  contrasts:
    pirat from 0.3 to 0.4: {pirat: [0.3, 0.4]}
  curves: {x: pirat}
