import pymc as pm


def model(J, g, n, r, bug=0):
    with pm.Model() as built:
        mu = pm.Normal("mu", 0, tau=2) if bug == 1 else pm.Normal("mu", 0, 2)
        tau = pm.Gamma("tau", 6, 12, initval=0.5)
        theta = pm.Normal("theta", mu, tau, shape=J)
        p = pm.math.invprobit(theta[g]) if bug == 2 else pm.math.invlogit(theta[g])
        pm.Binomial("r", n, p, observed=r)
    return built
