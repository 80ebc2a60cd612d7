"""`jit` of a function, with its gradient, against JAX, Dr.Jit and CasADi."""

import os
from functools import partial

import casadi
import drjit
import drjit.llvm.ad
import jax
import numpy as np
from measure import duration, row, table, times
from programs import pendulum, rosenbrock
from release import in_turns

import tinygrad_edu as tg
from tinygrad_edu.native.compiler.llvm import machine

SWING = np.array([9.8, 0.2, 1.0])


def valley(size):
    return lambda x, sin: rosenbrock(x, size)


def swinging(steps):
    return lambda x, sin: pendulum(x, sin, steps)


def by_us(f, x):
    return partial(tg.jit(lambda x: f(x, tg.sin)).value_and_grad, x)


def by_casadi(f, x):
    symbols = casadi.SX.sym("x", len(x))
    value = f(symbols, casadi.sin)
    function = casadi.Function("f", [symbols], [value, casadi.gradient(value, symbols)])
    buffer, call = function.buffer()  # CasADi's quickest way in

    def value_and_gradient():
        results = np.empty(1), np.empty(len(x))
        buffer.set_arg(0, memoryview(x))
        buffer.set_res(0, memoryview(results[0]))
        buffer.set_res(1, memoryview(results[1]))
        call()
        return results

    return value_and_gradient


def by_jax(f, x):
    function = jax.jit(jax.vmap(jax.value_and_grad(lambda x: f(x, jax.numpy.sin))))
    x = jax.numpy.asarray(x)
    return lambda: [np.asarray(part) for part in function(x)]


def by_drjit(f, x):
    drjit.set_thread_count(len(os.sched_getaffinity(0)))

    def value_and_gradient():
        columns = [drjit.llvm.ad.Float64(column) for column in x.T]
        drjit.enable_grad(columns)
        value = f(columns, drjit.sin)
        drjit.backward(value)
        results = [value, *map(drjit.grad, columns)]
        drjit.eval(results)
        return [part.numpy() for part in results]

    return value_and_gradient


NAMES = {by_jax: "JAX", by_casadi: "CasADi", by_drjit: "Dr.Jit"}


def compare(name, f, x, peers):
    calls = [make(f, x) for make in (by_us, *peers)]
    our_value, our_gradient = calls[0]()
    for call in calls[1:]:
        value, *gradient = call()
        np.testing.assert_allclose(np.ravel(value), our_value, rtol=1e-8, atol=1e-12)
        np.testing.assert_allclose(np.column_stack(gradient).squeeze(), our_gradient, 1e-7, 1e-9)
    ours, *theirs = in_turns(calls)
    row(name, duration(ours), NAMES[peers[np.argmin(theirs)]], times(min(theirs) / ours))


def on_rows():
    table(
        f"200,000 rows, on {len(os.sched_getaffinity(0))} cores",
        "Function",
        "Ours",
        "Peer",
        "Ratio",
    )
    for name, f, columns in (
        ("x·sin(x·y) + y", lambda x, sin: x[0] * sin(x[0] * x[1]) + x[1], 2),
        ("Rosenbrock in 3", valley(3), 3),
        ("Rosenbrock in 12", valley(12), 12),
        ("Rosenbrock in 30", valley(30), 30),
        ("10 steps of a pendulum", swinging(10), 3),
    ):
        compare(name, f, np.random.default_rng(0).random((200_000, columns)), (by_jax, by_drjit))


def first_call(make):
    machine.Code.cache_clear()
    make(swinging(17_000), SWING)()


def main():
    on_rows()
    table("One point", "Function", "Ours", "Peer", "Ratio")
    compare("Rosenbrock in 30", valley(30), np.linspace(0, 1, 30), [by_casadi])
    for steps in (10, 1500, 17_000):
        compare(f"{steps:,} steps of a pendulum", swinging(steps), SWING, [by_casadi])
    ours, theirs = in_turns([partial(first_call, make) for make in (by_us, by_casadi)], rounds=2)
    row("its first call, building included", duration(ours), "CasADi", times(theirs / ours))
