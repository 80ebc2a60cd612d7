"""What the guard does not understand is traced again or refused. Ordinary code stays quick."""

import _random
import concurrent.futures
import contextvars
import copy
import ctypes
import dataclasses
import datetime
import decimal
import enum
import itertools
import math
import os
import pickle
import random
import secrets
import sys
import threading
import time
import types
import typing
import uuid
from os import urandom
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import weights
from scipy import stats

import tinygrad_edu as tg
from tinygrad_edu import Value, datasets, losses, nn, ops, optim
from tinygrad_edu.native import jitted, tracing
from tinygrad_edu.native.cut_off import CutOff, CutOffArray
from tinygrad_edu.native.guard import Guard, guard
from tinygrad_edu.ops import kinks

X, D = np.random.default_rng(0).normal(size=(6, 2)), [0, 1, 1, 0, 1, 0]
FRAME = pd.DataFrame({"a": np.arange(50_000.0)})


@pytest.fixture
def work(monkeypatch):
    """A list that names each recording and each walk."""
    done, record, walk = [], tracing.record, guard.walk
    monkeypatch.setattr(tracing, "record", lambda *args: done.append("run") or record(*args))
    monkeypatch.setattr(guard, "walk", lambda *args: done.append("walk") or walk(*args))
    return done


def assert_follows(make):
    """`make()` gives a function of one number, and another that changes it by its argument."""
    f, change = make()
    fast = tg.jit(f)
    for k, x in itertools.product((2, 3, 2), (-1.5, 0.5)):
        change(k)
        eager = f(leaf := Value(x))
        eager.backward()
        assert fast.value_and_grad(x) == pytest.approx((eager.data, leaf.grad), rel=1e-13)

    def train(jit):
        f, change = make()
        change(2)
        model = nn.MLP(2, [2, 1], f, seed=0)
        options = {"optimizer": optim.SGD(model.parameters(), 1e-3), "epochs": 4, "seed": 0}
        history = tg.fit(model, X, D, callback=lambda n, _: change(2 + n % 2), jit=jit, **options)
        return [*history.loss, *weights(model)]

    np.testing.assert_allclose(train(True), train(False), rtol=1e-10)


def assert_refused(f):
    with pytest.raises(tg.TraceError):
        tg.jit(f)(0.5)
    with pytest.raises(tg.TraceError):
        tg.fit(nn.MLP(2, [2, 1], f, seed=0), X, D, jit=True)


def test_a_query_reads_a_variable_that_the_code_does_not_name():
    def make():
        names = {"frame": FRAME[:5]}
        f = eval("lambda x: x * len(frame.query('a > @lim'))", names)
        return f, lambda k: names.update(lim=k)

    assert_follows(make)


def test_a_saved_model_is_loaded_again(tmp_path):
    def make():
        path = str(tmp_path / "model.json")
        return lambda x: nn.load(path)([x]), lambda k: nn.MLP(1, [1], seed=k).save(path)

    assert_follows(make)


@pytest.mark.parametrize("name", ["scaled", "tanh", "__mul__", "__imul__"])
@pytest.mark.parametrize("is_replaced_later", [False, True])
def test_methods_that_users_give_to_value(name, is_replaced_later, monkeypatch):
    def f(x):
        x *= 2
        return x.tanh() if name != "scaled" else x.scaled()

    def make():
        monkeypatch.undo()
        box = [0]

        def change(k):
            box[0] = k
            if is_replaced_later and k == 2 and name != "scaled":
                monkeypatch.undo()
            elif is_replaced_later:
                monkeypatch.setattr(Value, name, lambda v, *_: ops.mul(v, k), raising=False)

        if not is_replaced_later:
            monkeypatch.setattr(Value, name, lambda v, *_: ops.mul(v, box[0]), raising=False)
        return f, change

    assert_follows(make)


def test_a_module_from_an_installed_package(monkeypatch):
    def make():
        package = types.ModuleType("installed")
        package.__file__ = str(Path(np.__file__).parents[1] / "installed.py")
        monkeypatch.setitem(sys.modules, "installed", package)
        package.Module = nn.Module
        exec("class A(Module):\n k = 1\n def forward(self, x): return x * self.k", vars(package))
        return package.A(), lambda k: setattr(package.A, "k", k)

    assert_follows(make)


@dataclasses.dataclass
class Point:
    x: float = 1


def test_a_match_on_fields():
    def make():
        point = Point()

        def f(x):
            match point:
                case Point(k):
                    return x * k

        return f, lambda k: setattr(point, "x", k)

    assert_follows(make)


def test_the_precision_of_decimal():
    with decimal.localcontext() as context:
        one = decimal.Decimal(1)
        assert_follows(
            lambda: (lambda x: x * float(one / 3), lambda k: setattr(context, "prec", k))
        )


def test_an_object_written_in_c_is_not_taken_for_a_plain_one():
    from kiwisolver import Variable  # matplotlib brings it

    def make():
        variable = Variable()
        return lambda x: x * len(variable.name()), lambda k: variable.setName("a" * k)

    assert_follows(make)


def test_a_patched_leak(monkeypatch):
    for f in (tg.leaky_relu, Value.leaky_relu, lambda x: nn.Neuron(1, "leaky_relu", seed=0)([x])):
        assert_follows(lambda f=f: (f, lambda k: monkeypatch.setattr(kinks, "LEAK", k / 10)))


@pytest.mark.parametrize("op", [ops.relu, ops.sin, tg.Op("mine", math.tanh, lambda out, x: (1,))])
def test_a_replaced_rule(op, monkeypatch):
    def change(k):
        monkeypatch.setattr(op, "partials", lambda out, x: (k * x,))

    assert_follows(lambda: (lambda x: op(x), change))


@pytest.mark.parametrize(
    ("op", "part", "new"),
    [
        (ops.sin, "forward", math.cos),
        (ops.cos, "forward", math.sin),
        (ops.mul, "partials", lambda out, a, b: (a, b)),
    ],
)
def test_a_change_that_native_code_cannot_follow_is_refused(op, part, new, monkeypatch):
    fast = tg.jit(f := lambda x: (x * 2).sin())
    fast(1.0)
    monkeypatch.setattr(op, part, new)
    for _ in range(2):
        with pytest.raises(tg.TraceError, match="built-in op"):
            fast(1.0)
    assert_refused(f)


@pytest.mark.parametrize("holder", [types.SimpleNamespace, threading.local])
def test_an_op_changes_on_a_branch_that_the_trace_does_not_take(holder):
    box = holder()
    op = tg.Op("bent", lambda x: x if x < 0 else box.k * x, lambda out, x: (1,))
    fast = tg.jit(lambda x: op(x[0]))
    for box.k in (2, 3):
        assert fast([[-1], [1]]).tolist() == [-1, box.k]
    w = Value(2)
    for rare in (lambda: w.data, lambda: random.random() > 0.001):
        risky = tg.Op("risky", lambda x, rare=rare: x if x < 0 else rare(), lambda out, x: (1,))
        with pytest.raises(tg.TraceError):
            tg.jit(risky)(-1.0)


FROZEN = stats.uniform()
FROZEN.random_state = np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: FRAME.sample(500)["a"].sum(),
        lambda: abs(datasets.moons(1000)[0]).sum(),
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState().rand(),
        lambda: random.Random().random(),
        lambda: secrets.randbits(30),
        lambda: uuid.uuid4().int,
        lambda: sum(urandom(8)),
        lambda: stats.uniform.rvs(),
        lambda: FROZEN.rvs(),
    ],
)
def test_rare_draws_are_refused(draw):
    assert_refused(lambda x: x * (draw() > 1e-9))
    assert os.urandom is urandom and random.Random.seed.__name__ == "seed"


def test_a_draw_that_is_switched_on_later_is_refused():
    for box in (types.SimpleNamespace(), threading.local()):
        box.is_on = False
        fast = tg.jit(
            lambda x, box=box: x * (not box.is_on or np.random.default_rng().random() > 0)
        )
        assert fast(2.0) == 2
        box.is_on = True
        for _ in range(2):
            with pytest.raises(tg.TraceError, match="random"):
                fast(2.0)


def test_a_rare_draw_that_cannot_be_seen_is_never_passed_over():
    hidden = contextvars.ContextVar("coins")
    hidden.set(iter([1] * 30 + [2] + [1] * 30))
    fast = tg.jit(lambda x: x * next(hidden.get()))
    assert fast(1.0) == 1
    with pytest.raises(tg.TraceError, match="random"):
        for _ in range(40):
            fast(1.0)


def c_generator():
    generator = _random.Random(0)
    return lambda: generator.random() < 0.005


def foreign_generator():
    if sys.platform == "win32":
        pytest.skip("the C library has another name")
    library = ctypes.CDLL(None)
    library.srand(1)
    return lambda: library.rand() % 200 == 0


@pytest.mark.parametrize("make", [c_generator, foreign_generator])
def test_a_generator_in_c_is_drawn_from_for_each_row(make):
    is_rare = make()
    fast = tg.jit(lambda x: x[0] * (2 if is_rare() else 1))
    assert 1 <= np.count_nonzero(fast(np.ones((2000, 1))) == 2) <= 30

    is_rare = make()
    model = nn.Neuron(1, "linear", seed=0)
    loss = lambda out, d: 0 * out + (1 if is_rare() else 0)  # noqa: E731
    rows = np.ones(1000)
    history = tg.fit(model, rows, rows, loss=loss, validation=(rows, rows), epochs=1, jit=True)
    assert 0 < history.loss[0] < 0.02 and 0 < history.validation_loss[0] < 0.02


@pytest.mark.parametrize(
    "now",
    [
        time.perf_counter,
        lambda: time.time(),
        lambda: getattr(time, "TIME".lower())(),
        lambda: datetime.datetime.now().timestamp(),
    ],
)
def test_the_clock_is_read_for_each_row(now, monkeypatch):
    rows_run, eager = [], jitted.Jitted._eager
    monkeypatch.setattr(jitted.Jitted, "_eager", lambda *args: rows_run.append(1) or eager(*args))
    fast = tg.jit(lambda x: x[0] * (2 if now() > 0 else 1))
    assert fast([[1], [2], [3]]).tolist() == [2, 4, 6] and len(rows_run) == 3


def test_an_op_may_call_into_c(no_replay):
    twice = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: 2 * x)
    op = tg.Op("twice", lambda x: twice(x), lambda out, x: (2,))
    assert tg.jit(lambda x: op(x[0]))([[1], [2]]).tolist() == [2, 4]


def test_a_rare_draw_from_pytorch_is_refused():
    torch = pytest.importorskip("torch")
    assert_refused(lambda x: x * (torch.rand(1).item() > 1e-9))


@pytest.mark.parametrize(
    "read",
    [
        lambda: getattr(np.linalg, "K".lower()),
        lambda: vars(np.linalg)["K".lower()],
        lambda: np.linalg.__dict__["K".lower()],
        lambda: getattr(getattr(np, "LINALG".lower()), "K".lower()),
        lambda modules=(np.linalg,): getattr(modules[0], "K".lower()),
    ],
)
def test_a_computed_name_in_a_library(read, monkeypatch):
    def change(k):
        monkeypatch.setattr(np.linalg, "K".lower(), k, raising=False)

    assert_follows(lambda: (lambda x: x * read(), change))


def test_reflection_beside_a_library_is_traced_once(work):
    point = Point()
    fast = tg.jit(lambda x: np.tanh(x) * np.linalg.norm(X) * getattr(point, "x", 2))
    assert fast(1.0) == fast(1.0) and work.count("run") == 1


@pytest.mark.parametrize(
    "f",
    [lambda x, m=nn.Neuron(1, "tanh", seed=0): m([x]), lambda x: np.tanh(x)],  # noqa: B008
)
def test_a_patched_table_of_ops(f, monkeypatch):
    others = {2: ops.sin, 3: tg.Op("half", lambda x: x / 2, lambda out, x: (0.5,))}
    fast = tg.jit(f)
    fast(1.0)
    monkeypatch.setitem(ops.TABLE, "tanh", ops.sin)
    assert fast(1.0) == pytest.approx(f(Value(1.0)).data)
    assert_follows(lambda: (f, lambda k: monkeypatch.setitem(ops.TABLE, "tanh", others[k])))


def test_an_op_that_the_compiler_uses_may_not_be_replaced(monkeypatch):
    fast = tg.jit(lambda x: x * 3)
    fast(1.0)
    monkeypatch.setattr(ops, "mul", ops.add)
    with pytest.raises(tg.TraceError, match="built-in op mul"):
        fast(1.0)


def test_a_seeded_generator_is_a_formula(work):
    fast = tg.jit(lambda x: x * np.random.default_rng(0).random() * random.Random(0).random())
    assert fast(1.0) == fast(1.0) == pytest.approx(fast.f(1.0)) and work.count("run") == 1
    assert not Guard(lambda: np.random.default_rng().random()).holds()


@pytest.mark.parametrize(
    "look", [lambda v: v.data, lambda v: (v * 2).data, lambda v: v.detach(), lambda v: f"{v:.3f}"]
)
def test_another_thread_may_not_look_at_a_number(look):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert_refused(lambda x: x * (pool.submit(look, x).result() is not None))


def test_another_thread_may_compute_and_may_look_at_other_values():
    w = Value(2)

    def in_thread(f):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(f).result()

    fast = tg.jit(lambda x: in_thread(lambda: x * x * w.data))
    for w.data in (2, 3):
        assert fast.value_and_grad(2.0) == (4 * w.data, 4 * w.data)


@pytest.mark.parametrize("text", [repr, str, "{:.3f}".format, lambda v: str([v]), "%s".__mod__])
def test_a_number_may_not_be_parsed_from_text(text):
    w = Value(1)
    assert_refused(lambda x: x * ("-" in text(x)))
    assert_refused(lambda x: x * ("-" in text(w)))
    assert tg.jit(lambda x: x * ("-" in text(Value(-1))))(2.0) == 2


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
def test_a_copy_would_freeze_a_number(copied):
    w = Value(1)
    assert_refused(lambda x: x * copied(w))
    assert_refused(lambda x: x * copied(x))


def test_a_loss_may_not_read_the_optimizers_count():
    model = nn.MLP(2, [1])
    optimizer = optim.SGD(model.parameters(), 0.1)
    with pytest.raises(tg.TraceError, match="optimizer"):
        loss = lambda out, d: losses.mse(out, d) * min(1, optimizer.steps / 9)  # noqa: E731
        tg.fit(model, X, D, loss=loss, optimizer=optimizer, jit=True)


def test_a_failed_trace_does_not_make_the_old_code_current():
    box = [1]
    fast = tg.jit(lambda x: x * (1 / box[0]))
    assert fast(1.0) == 1
    box[0] = 0
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            fast(1.0)


def test_a_large_frame_costs_one_run(work, monkeypatch):
    f = lambda xs: [xs[0] * len(FRAME)]  # noqa: E731
    first = tracing.trace(f, [1.0], [f])
    work.clear()
    monkeypatch.setattr(pickle, "dump", lambda *_, **__: work.append("pickle"))
    assert tracing.trace(f, [2.0], [f], earlier=first).trace is first.trace and work == ["run"]


def test_data_is_compared_if_tracing_would_take_longer(work):
    data = [float(i) for i in range(5000)]
    uses_all, uses_one = tg.jit(lambda x: sum(x * d for d in data)), tg.jit(lambda x: x * data[1])
    uses_all(1.0), uses_one(1.0)
    work.clear()
    assert uses_all(1.0) == sum(data) and not work
    assert uses_one(1.0) == 1 and work == ["run"]
    data[1] = 7.0
    assert (uses_all(1.0), uses_one(1.0)) == (sum(data), 7)


class Mode(enum.Enum):
    FAST = 2


class Pair(typing.NamedTuple):
    a: float
    b: float


class Usual(nn.Module):
    def __init__(self):
        self.net = nn.MLP(2, [3, 1], "tanh")
        self.scale = Value(random.uniform(0.5, 1))
        self.calls, self.log, self.kept, self.frame = 0, [], {}, FRAME

    def forward(self, x):
        self.calls += 1
        self.kept["out"] = self.net(x)
        self.log.append((self.calls, x))
        return self.kept["out"] * self.scale

    def write(self, path):
        Path(path).write_text(str(self.frame))


SETTINGS = {"folder": Path("runs"), "k": 2.0, "point": Point(), "pair": Pair(1, 2)}
USUAL, MLP = Usual(), nn.MLP(2, [3, 1])


@pytest.mark.parametrize(
    "f",
    [
        USUAL,
        MLP,
        nn.Sequential(nn.Layer(2, 2, "softmax"), nn.Layer(2, 1)),
        lambda x, m=nn.RNN(1, 2): tg.total(np.ravel(m([[x[0]], [x[1]]]))),  # noqa: B008
        lambda x: USUAL(x) + sum(p * p for p in MLP.parameters()),
        lambda x: losses.cross_entropy(x, 0) + losses.mse(MLP(x), 1),
        lambda x: np.sum(np.tanh(X @ tg.array(x))) * math.sqrt(np.linalg.norm(X)),
        lambda x: x[0] * SETTINGS["k"] * SETTINGS["point"].x * SETTINGS["pair"].b * Mode.FAST.value,
        lambda x: tg.grad(lambda y: y[0] ** 2 * tg.erf(y[1]))(x)[1],
        *(lambda x, op=op: op(x[0]) for op in (tg.softplus, tg.sigmoid, tg.log10, tg.tan)),
        lambda x: tg.take(x, 0) + tg.logsumexp(x) + tg.mean(x) + tg.where(*x, 1) + x[0] ** x[1],
    ],
)
def test_ordinary_functions_are_traced_once(f, work):
    fast = tg.jit(f)
    fast([1.0, 2.0])
    work.clear()
    expected = f([Value(0.5), Value(0.25)]).data
    random.random()
    assert fast([0.5, 0.25]) == pytest.approx(expected) and not work


def test_a_callback_beside_a_path_needs_no_new_trace(work):
    model = nn.MLP(2, [3, 1], lambda net: net.tanh() * SETTINGS["k"])
    tg.fit(model, X, D, epochs=5, callback=lambda *_: model.predict(X) is None, jit=True)
    assert work.count("run") <= 2  # `predict` may trace the activation for itself


@pytest.mark.parametrize("seed", range(100, 200))
def test_random_programs_that_keep_state(seed):
    """Each writes to some places, and may read one so that only its 40th call would differ."""
    choose = random.Random(seed)
    places = ["n", "box.n", "Box.m", "d['n']", "row[1]", "slots.n", "local.n", "long[7]", "a[0]"]
    logs = ["log", "box.log", "d['log']", "queue", "pair[0]"]
    counts = [(f"{p} += 1", p) for p in choose.sample(places, 2)]
    writes = [*counts, *((f"{p}.append(x)", f"len({p})") for p in choose.sample(logs, 1))]
    read = choose.choice([None, *(reading for _, reading in writes)])
    source = f"""
import collections, threading, numpy
class Box: m = 0
class Slots: __slots__ = ("n",)
box, slots, local = Box(), Slots(), threading.local()
n = box.n = slots.n = local.n = 0
box.log, log, queue, pair = [], [], collections.deque(), ([], 0)
d, row, long, a = dict(n=0, log=[]), [0, 0], [0] * 9000, numpy.zeros({choose.choice([1, 10**6])})
is_on = {choose.random() < 0.5}
def f(x):
    global n
    {"; ".join(write for write, _ in writes)}
    return x * (2 if is_on and {read or 0} >= 40 else 1)
"""
    native, eager = {}, {}
    exec(source, native), exec(source, eager)
    fast = tg.jit(native["f"])
    try:
        for call in range(60):
            if call == 20:
                native["is_on"] = eager["is_on"] = True
            assert fast(1.0) == eager["f"](1.0)
    except tg.TraceError:
        is_hard_to_hide = any(
            place in source.split("global")[1] for place in ("long", "a[", "pair")
        )
        assert read or is_hard_to_hide


def test_rows_that_depend_on_values_may_not_join_a_graph():
    rows, w = np.array([1.0, 2.0]).view(CutOffArray), Value(2)
    for use in (
        lambda r: w * r,
        lambda r: r + w,
        lambda r: r[0] * w,
        lambda r: r[::-1].sum() * w,
        lambda r: np.mean(np.exp(r) - 1) * w,
        lambda r: sum(r) + w,
        lambda r: r.tolist()[0] + w,
        lambda r: r @ [w, w],
        lambda r: np.dot(r, [w, w]),
        lambda r: np.concatenate([r, r])[0] * w,
        lambda r: tg.dot(r, [w, w]),
        lambda r: nn.Neuron(2)(r),
    ):
        with pytest.raises(tg.TraceError, match="no gradient"):
            use(rows)
    assert (np.asarray(rows) * w)[1].data == 4 and type(rows.max()) is CutOff
    assert repr(rows) == "array([1., 2.])" and str(rows) == "[1. 2.]"
    assert type(pickle.loads(pickle.dumps(rows))) is type(rows > 1) is np.ndarray
    assert pd.Series(rows).sum() == 3 and np.allclose(rows, [1, 2]) and rows.std() == 0.5
