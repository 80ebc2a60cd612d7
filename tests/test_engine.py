import gc
import itertools
import math
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from helpers import points, programs, run_program
from hypothesis import given

import tinygrad_edu as tg
from tinygrad_edu import Value, engine, losses, nn, ops

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("f", "point", "value", "gradients"),
    [
        (lambda x: sum(x * i for i in range(5000)), [1], 12497500, [12497500]),
        (lambda x: (h := x * 3) * h + h, [2], 42, [39]),
        (lambda a, b: a**b, [1.5, 2.5], 1.5**2.5, [4.592793267718459, 1.1173304512883486]),
        (lambda x: 2**x, [3], 8, [5.545177444479562]),
        (lambda x: x**2, [-3], 9, [-6]),
        (lambda a, b: a**b, [-3, 2], 9, [-6, NAN]),
        (lambda x: 4 * x**0 + 3 * x**1 + 2 * x**2, [0], 4, [3]),
        (lambda x: x.sqrt(), [0], 0, [INF]),
        (lambda x: x**0.5, [0], 0, [INF]),
        (lambda a, b: a / b, [1e200, 1e200], 1, [1e-200, -1e-200]),
        (lambda x: x.tanh(), [400], 1, [0]),
        (lambda x: x.tanh(), [1e-17], 1e-17, [1]),
        (lambda x: x.sigmoid(), [-800], 0, [0]),
        (lambda x: x.sigmoid(), [-400], 1.9151695967140057e-174, [1.9151695967140057e-174]),
        (lambda x: x.sigmoid(), [400], 1, [1.9151695967140057e-174]),
        (lambda *z: losses.cross_entropy(z, 1), [800, 0], 800, [1, -1]),
        (lambda *z: tg.logsumexp(z), [1e308, 1e308], 1e308, [0.5, 0.5]),
        (lambda *z: tg.softmax(z)[0], [1e308, 1e308], 0.5, [0.25, -0.25]),
        (lambda *z: tg.log_softmax(z)[0], [1e308, 1e308], -math.log(2), [0.5, -0.5]),
        (lambda *z: tg.logsumexp(z), [1000, NAN, 1], NAN, [NAN] * 3),
        (lambda x: x.softplus(), [1000], 1000, [1]),
        (lambda x: x.relu(), [NAN], NAN, [NAN]),
        (lambda x: x ** np.int64(2), [3], 9, [6]),
        (lambda v: v * v, [np.uint8(200)], 40000, [400]),
        (lambda x: np.float64(2) * x - np.float32(1) / x + np.bool_(True), [2], 4.5, [2.25]),
        (lambda x: x * Fraction(1, 4) + np.array(2) * x, [2], 4.5, [2.25]),
        (lambda x: x * x.detach(), [3], 9, [3]),
    ],
)
def test_values_and_gradients_that_other_engines_get_wrong(f, point, value, gradients):
    leaves = [Value(x) for x in point]
    out = f(*leaves)
    out.backward()
    expected = pytest.approx([value, *gradients], rel=1e-15, abs=0, nan_ok=True)
    assert [out.data, *(leaf.grad for leaf in leaves)] == expected


class Mpmath:
    """mpmath under the names that the random programs use."""

    sin, cos, exp, log, log1p, sqrt, erf, arctan, tanh = map(
        staticmethod, (mp.sin, mp.cos, mp.exp, mp.log, mp.log1p, mp.sqrt, mp.erf, mp.atan, mp.tanh)
    )
    sigmoid, dot = staticmethod(mp.sigmoid), staticmethod(mp.fdot)
    mean = staticmethod(lambda xs: mp.fsum(xs) / len(xs))
    logsumexp = staticmethod(lambda xs: mp.log(mp.fsum(map(mp.exp, xs))))


@given(programs, points)
def test_random_graphs_with_shared_nodes_match_mpmath(program, point):
    leaves = [Value(x) for x in point]
    run_program(program, leaves).backward()
    with mp.workdps(40):
        exact = [
            float(mp.diff(lambda *x: run_program(program, x, Mpmath), point, order))
            for order in np.eye(3, dtype=int).tolist()
        ]
    assert [leaf.grad for leaf in leaves] == pytest.approx(exact, rel=1e-10, abs=1e-12)


def test_division_is_exact():
    assert (Value(49) / Value(49)).data == 1


def test_leaves_accumulate_and_inner_nodes_do_not():
    x = Value(2)
    y = (x * x + 1) * 5
    for expected in (20, 40):
        y.backward()
        assert (x.grad, y.inputs[0].grad) == (expected, 5)
    x.grad = 0
    y.backward()
    assert x.grad == 20


def test_backward_uses_the_point_of_the_forward_pass():
    a, b = Value(2), Value(3)
    y = a * b + tg.dot([a], [b])
    b.data += 7
    y.backward()
    assert a.grad == 6


def test_each_operator_is_one_node_with_its_operands_in_order():
    a, b = Value(2), Value(3)
    assert (a.op, a.inputs, a.grad) == (None, (), 0.0)
    assert ((a - b).op.name, (a - b).inputs, (a * a).inputs) == ("sub", (a, b), (a, a))
    assert [x.data for x in (5 / a).inputs] == [5, 2]
    assert tg.dot([a, b], [b, 4]).inputs[:3] == (a, b, b)


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: Value(-4, "x") ** 0.5, ValueError, r"power\(x=-4.0, 0.5\).*negative base"),
        (lambda: Value(0, "p").log(), ValueError, r"log\(p=0.0\).*above 0"),
        (lambda: Value(1, "a") / Value(0, "b"), ZeroDivisionError, r"div\(a=1.0, b=0.0\)"),
        (lambda: Value(1000).exp(), OverflowError, r"exp\(1000.0\).*too large"),
        (lambda: tg.sqrt(-1), ValueError, r"sqrt\(-1.0\)"),
        (lambda: tg.take([1, 2], Value(2)), IndexError, "from 0 to 1, not 2"),
        (lambda: tg.take([1, 2], -1), IndexError, "from 0 to 1, not -1"),
        (lambda: tg.take([1, 2], 0.5), IndexError, "whole number"),
        (lambda: tg.dot([1, 2], [1]), ValueError, "2 and 1"),
        (lambda: tg.mean([]), ValueError, "empty"),
        (lambda: tg.total(Value(1)), TypeError, "sequence"),
        (lambda: Value(1, (Value(2),), "+"), TypeError, "no _children.*tg.Op"),
        (lambda: Value(1) + "3", TypeError, "add needs a real number"),
        (lambda: tg.maximum(Value(1)), TypeError, "maximum"),
    ],
)
def test_errors_name_the_op_the_operands_and_their_labels(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()


def test_a_deep_graph_is_freed_at_once():
    gc.disable()
    try:
        y = Value(1.0)
        leaf = weakref.ref(y)
        for _ in range(100_000):
            y = tg.total([y.tanh() + 1])
        y.backward()
        pickle.dumps(y)
        del y
        assert leaf() is None
    finally:
        gc.enable()


def test_one_seed_gives_the_same_bits_in_20_processes():
    code = (
        "from tinygrad_edu import *; m = nn.MLP(3, [8, 8, 1], 'tanh', seed=1)\n"
        "sum(m([i, 1, -i / 7]) ** 2 for i in range(9)).backward()\n"
        "print([p.grad.hex() for p in m.parameters()])"
    )
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(20)}) == 1


@pytest.mark.parametrize(
    ("forward", "rule", "words"),
    [
        (lambda x: x, lambda out, x: (1, 2), "one partial per input: 1, not 2"),
        (lambda x: x, lambda out, x: 1, r"\(slope,\)"),
        (lambda x: x, lambda out, x: (x.cos(),), r"tg\.cos\(x\)"),
        (lambda x: x**0.5, lambda out, x: (1,), "complex"),
        (lambda x: None, lambda out, x: (1,), "real number"),
    ],
)
def test_a_faulty_op_of_a_users_is_named(forward, rule, words):
    with pytest.raises((TypeError, ValueError), match=f"mine.*{words}"):
        tg.Op("mine", forward, rule)(Value(-1))


def seen_of(build):
    """All that can be seen of a node after `backward`, or the error in making it."""
    try:
        node = build()
    except (ArithmeticError, ValueError) as error:
        return type(error), str(error)
    node.backward()
    return repr((node, node.op, list(node.slopes), node.inputs))


@pytest.mark.parametrize("op", ops.TABLE.values(), ids=ops.TABLE)
def test_the_forward_steps_for_one_two_and_any_number_of_inputs_agree(op):
    numbers = [0.0, -0.0, 1.0, -2.5, 0.3, 800.0, 1e300, 5e-324, INF, -INF, NAN]
    count = op.partials.__code__.co_argcount - 1
    if count == 1 or (count == 2 and not op.selects):
        step = engine.unary if count == 1 else engine.binary
    else:
        count, step = count or 4, lambda op, *inputs: op(*inputs)
    for x, y in itertools.product(numbers, repeat=2):
        point = [x, y, 1.0, 0.0][:count]
        own = seen_of(lambda point=point: step(op, *map(Value, point)))
        assert own == seen_of(lambda point=point: engine.n_ary(op, tuple(map(Value, point)), point))


@pytest.mark.parametrize("weight", [lambda: Value(2) * Value(3), lambda: 6.0])
def test_a_neuron_takes_weights_that_are_not_leaves(weight):
    neuron, x = nn.Neuron(1, "linear"), Value(2)
    neuron.w[0] = weight()
    neuron([x]).backward()
    assert x.grad == 6


def test_threads_may_search_one_graph_at_once():
    y = x = Value(1.0)
    for _ in range(20_000):
        y = y * x + y * 0
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: len(engine.topological_order(y)), range(16))) == {60_000}
