import numpy as np


def log_prob(point, g, n, r, bug=0):
    mu, tau, theta = point[..., :1], point[..., 1:2], point[..., 2:]
    scale = np.sqrt(tau) if bug == 1 else tau
    eta = theta[..., g] * (-1 if bug == 2 else 1)
    rows = (r * eta - n * np.logaddexp(0, eta))[..., (bug == 3) :]
    prior = (
        -(mu**2) / (8.1 if bug == 4 else 8) + 5 * np.log(tau) - (1 / 12 if bug == 5 else 12) * tau
    )
    effects = -0.5 * ((theta - mu) / scale) ** 2 - np.log(scale) * (bug != 6)
    return rows.sum(axis=-1) + prior[..., 0] + effects.sum(axis=-1)
