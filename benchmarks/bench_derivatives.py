"""`grad` and `hessian` against HIPS autograd and eager PyTorch, on scalar programs."""

import autograd
import autograd.numpy
import numpy as np
import torch
from measure import duration, row, seconds, table, times
from programs import pendulum, rosenbrock

import tinygrad_edu as tg

PROGRAMS = [
    *(
        (f"pendulum, {11 * n:,} ops", lambda x, sin, n=n: pendulum(x, sin, n), 3)
        for n in (1, 10, 100, 1000, 9091)
    ),
    *((f"Rosenbrock, {n} inputs", lambda x, sin, n=n: rosenbrock(x, n), n) for n in (2, 30)),
]


def torch_grad(f):
    def gradient(x):
        x = torch.tensor(x, requires_grad=True)
        return torch.autograd.grad(f(x), x)[0]

    return gradient


def torch_hessian(f):
    return lambda x: torch.autograd.functional.hessian(f, torch.tensor(x))


def compare(program, x, ours, hips, pytorch):
    functions = (
        ours(lambda x: program(x, tg.sin)),
        hips(lambda x: program(list(x), autograd.numpy.sin)),
        pytorch(lambda x: program(x.unbind(), torch.sin)),
    )
    for function in functions[1:]:
        np.testing.assert_allclose(function(x), functions[0](x), rtol=1e-7, atol=1e-9)
    our_time, *their_times = (seconds(lambda f=f: f(x), rounds=2) for f in functions)
    return duration(our_time), *(times(theirs / our_time) for theirs in their_times)


def main():
    against = ("against autograd", "against PyTorch")
    table("Derivatives of functions", "Program", "`grad`", *against, "`hessian`", *against)
    for name, program, inputs in PROGRAMS:
        x = np.linspace(0.9, 0.3, inputs)
        first = compare(program, x, tg.grad, autograd.grad, torch_grad)
        row(name, *first, *compare(program, x, tg.hessian, autograd.hessian, torch_hessian))
