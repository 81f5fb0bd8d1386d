import numpyro
import numpyro.distributions as dist


def model(J, g, n, r, bug=0):
    location = numpyro.sample("location", dist.Normal(0, 2.02 if bug == 1 else 2))
    tau = numpyro.sample("tau", dist.Gamma(6, 12))
    with numpyro.plate("group", J):
        theta = numpyro.sample("theta", dist.Normal(location, tau))
    numpyro.sample("r", dist.Binomial(n, logits=theta[g + (bug == 2)]), obs=r)
