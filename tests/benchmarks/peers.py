"""Mini-batch SGD on an MLP in JAX and in PyTorch, each in its fastest form that we know."""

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

    def step(weights, batch):
        value, gradients = jax.value_and_grad(loss)(weights, *batch)
        return [w - lr * g for w, g in zip(weights, gradients)], value

    @jax.jit
    def train(weights, batches, epochs):
        def epoch(_, carried):
            weights, values = jax.lax.scan(step, carried[0], batches)
            return weights, values.mean()

        return jax.lax.fori_loop(0, epochs, epoch, (weights, 0.0))

    weights, batches = [jnp.array(w.T) for w in weights], tuple(map(jnp.array, batches))
    return lambda epochs: [np.array(w).T for w in train(weights, batches, epochs)[0]]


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
