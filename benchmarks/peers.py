"""SGD in JAX and in PyTorch, each in its fastest form that we know."""

import functools

import numpy as np


def jax_trainer(weights, activation, is_classifier, batches, lr):
    """The whole loop is compiled, over batches that are cut up beforehand."""
    import jax
    import jax.numpy as jnp

    f = {"relu": jax.nn.relu, "sigmoid": jax.nn.sigmoid, "tanh": jnp.tanh}[activation]

    def loss(weights, x, d):
        for w, b in zip(weights[:-2:2], weights[1:-2:2]):
            x = f(x @ w + b)
        out = x @ weights[-2] + weights[-1]
        if is_classifier:
            return -(jax.nn.log_softmax(out) * jax.nn.one_hot(d, out.shape[1])).sum() / len(x)
        return 0.5 * (((f(out) if activation == "sigmoid" else out) - d) ** 2).sum() / len(x)

    train = _jax_loop(loss, [w.T for w in weights], batches, lr)
    return lambda epochs: [w.T for w in train(epochs)]


def _jax_loop(loss, weights, batches, lr):
    import jax
    import jax.numpy as jnp

    def step(weights, batch):
        value, gradients = jax.value_and_grad(loss)(weights, *batch)
        return [w - lr * g for w, g in zip(weights, gradients)], value

    @jax.jit
    def train(weights, batches, epochs):
        def epoch(_, carried):
            weights, values = jax.lax.scan(step, carried[0], batches)
            return weights, values.mean()

        return jax.lax.fori_loop(0, epochs, epoch, (weights, 0.0))

    weights, batches = [jnp.array(w) for w in weights], tuple(map(jnp.array, batches))
    return lambda epochs: [np.array(w) for w in train(weights, batches, epochs)[0]]


def torch_trainer(weights, activation, is_classifier, batches, lr):
    """Bare tensors and one fused update, without the overhead of modules and optimizers."""
    import torch
    from torch.nn import functional

    f = getattr(torch, activation)
    batches = [(torch.tensor(x), torch.tensor(d)) for x, d in zip(*batches)]

    def train(epochs):
        tensors = [torch.tensor(w, requires_grad=True) for w in weights]
        for x, d in batches * epochs:
            for w, b in zip(tensors[:-2:2], tensors[1:-2:2]):
                x = f(functional.linear(x, w, b))
            out = functional.linear(x, *tensors[-2:])
            if is_classifier:
                loss, rate = functional.cross_entropy(out, d), lr
            else:
                out = f(out) if activation == "sigmoid" else out
                loss, rate = functional.mse_loss(out, d, reduction="sum"), 0.5 * lr / len(x)
            gradients = torch.autograd.grad(loss, tensors)
            with torch.no_grad():
                torch._foreach_add_(tensors, gradients, alpha=-rate)
        return [tensor.detach().numpy() for tensor in tensors]

    return train


def recurrent(weights, x, tanh, scan, _):
    into, loop, bias, out, out_bias = weights
    return out @ scan(lambda state, item: tanh(item + loop @ state), x @ into.T + bias) + out_bias


def convolutional(weights, x, tanh, _, convolve):
    for kernel, bias in (weights[:2], weights[2:4]):
        x = tanh(convolve(x[None], kernel)[0] + bias[:, None, None])
    return tanh(weights[6] @ tanh(weights[4] @ x.reshape(-1) + weights[5]) + weights[7])


def jax_online(weights, forward, X, D, lr):
    import jax

    def scan(step, items):
        return jax.lax.scan(lambda state, item: (step(state, item), None), 0 * items[0], items)[0]

    def convolve(x, kernel):
        return jax.lax.conv(x, kernel, (2, 2), [(2, 2)] * 2)

    def loss(weights, x, d):
        return 0.5 * ((forward(weights, x, jax.numpy.tanh, scan, convolve) - d) ** 2).sum()

    return _jax_loop(loss, weights, (X, D), lr)


def torch_online(weights, forward, X, D, lr):
    import torch

    def scan(step, items):
        return functools.reduce(step, items, torch.zeros_like(items[0]))

    def train(epochs):
        tensors = [torch.tensor(w, requires_grad=True) for w in weights]
        for x, d in patterns * epochs:
            loss = ((forward(tensors, x, torch.tanh, scan, convolve) - d) ** 2).sum()
            gradients = torch.autograd.grad(loss, tensors)
            with torch.no_grad():
                torch._foreach_add_(tensors, gradients, alpha=-0.5 * lr)
        return [tensor.detach().numpy() for tensor in tensors]

    patterns = list(zip(torch.tensor(X), torch.tensor(D)))
    convolve = functools.partial(torch.nn.functional.conv2d, stride=2, padding=2)
    return train
