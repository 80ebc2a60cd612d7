"""Write one layer's backward pass and have it checked. This batch normalisation has a bug."""

import numpy as np

from tinygrad_edu.tutor import check_layer


def forward(x, gamma, beta):
    std = np.sqrt(x.var(axis=0) + 1e-5)
    x_hat = (x - x.mean(axis=0)) / std
    return gamma * x_hat + beta, (x_hat, std, gamma)


def backward(dout, cache):
    x_hat, std, gamma = cache
    dx = dout * gamma / std
    return dx, (dout * x_hat).sum(axis=0), dout.sum(axis=0)


def mended_backward(dout, cache):
    x_hat, _, _ = cache
    direct, dgamma, dbeta = backward(dout, cache)
    through_mean = -direct.mean(axis=0)
    through_variance = -x_hat * (direct * x_hat).mean(axis=0)
    return direct + through_mean + through_variance, dgamma, dbeta


rng = np.random.default_rng(0)
x, gamma, beta = rng.normal(size=(5, 3)), rng.normal(size=3), rng.normal(size=3)
print(check_layer(forward, backward, x, gamma, beta))
print("\nWith the paths through the mean and the variance:\n")
print(check_layer(forward, mended_backward, x, gamma, beta))
print(
    "\nNotice that dgamma and dbeta were right all along: only x goes into the mean and variance."
)
print("In a notebook, the report also draws your Jacobian beside the right one.")
