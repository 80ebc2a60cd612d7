"""Native code gives what eager code would give at that moment, or raises TraceError."""

import argparse
import collections
import contextlib
import contextvars
import copy
import dataclasses
import functools
import logging
import math
import operator
import os
import random
import sys
import threading
import types
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import weights

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn, optim
from tinygrad_edu.native import tracing

X, D = np.random.default_rng(0).normal(size=(6, 2)), [0, 1, 1, 0, 1, 0]


# Each route holds one thing, and gives a function that reads it and one that replaces it.


def attribute(make):
    def route(thing):
        holder = make(thing)
        return lambda: holder.k, lambda new: setattr(holder, "k", new)

    return route


def item(make, key):
    def route(thing):
        holder = make(thing)
        return lambda: holder[key], lambda new: holder.__setitem__(key, new)

    return route


@dataclasses.dataclass
class Plain:
    k: object

    def get(self):
        return self.k

    shown = property(get)


@dataclasses.dataclass(slots=True)
class Slotted:
    k: object


class Lookup(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


def a_module(thing):
    module = types.ModuleType("settings")
    module.k = thing
    return module


def inherited(thing):
    base = type("Base", (), {"k": thing})
    instance = type("Derived", (base,), {})()
    return lambda: instance.k, lambda new: setattr(base, "k", new)


def shadowed(thing):
    instance = type("Base", (), {"k": thing})()
    return lambda: instance.k, lambda new: setattr(instance, "k", new)


def cell(thing):
    def write(new):
        nonlocal thing
        thing = new

    return lambda: thing, write


def a_global(thing):
    names = {"k": thing}
    return eval("lambda: k", names), lambda new: names.update(k=new)


def default(thing):
    def read(k=thing):
        return k

    return read, lambda new: setattr(read, "__defaults__", (new,))


def through(reader):
    def route(thing):
        holder = Plain(thing)
        return reader(holder), lambda new: setattr(holder, "k", new)

    return route


def context_variable(thing):
    variable = contextvars.ContextVar("k")
    variable.set(thing)
    return variable.get, variable.set


def thread_local(thing):
    holder = threading.local()
    holder.k = thing
    return holder


def an_object_array(thing):
    array = np.empty(2, object)
    array[1] = thing
    return array


def annotated(holder, thing):
    holder.k = thing
    return holder


ROUTES = [
    attribute(lambda thing: types.SimpleNamespace(k=thing)),
    attribute(Plain),
    attribute(Slotted),
    attribute(a_module),
    attribute(lambda thing: Lookup(k=thing)),
    attribute(lambda thing: type("Config", (), {"k": thing})),
    attribute(lambda thing: functools.update_wrapper(lambda: 0, Plain(thing), ())),
    item(lambda thing: [0, thing], 1),
    item(lambda thing: {"a": 0, "k": thing}, "k"),
    item(lambda thing: collections.OrderedDict(k=thing), "k"),
    item(lambda thing: collections.deque([thing]), 0),
    item(an_object_array, 1),
    inherited,
    shadowed,
    cell,
    a_global,
    default,
    through(lambda holder: holder.get),
    through(lambda holder: lambda: holder.shown),
    through(lambda holder: functools.partial(getattr, holder, "k")),
    through(lambda holder: lambda: getattr(holder, chr(107))),
    through(lambda holder: lambda: vars(holder)[chr(107)]),
    through(lambda holder: lambda: holder.__dict__["k"]),
    through(lambda holder: lambda: copy.copy(holder).k),
    through(lambda holder: lambda: dataclasses.replace(holder).k),
    through(lambda holder: lambda: Plain.get(holder)),
    through(lambda holder: lambda: next(map(operator.attrgetter("k"), [holder]))),
    through(lambda holder: lambda: operator.methodcaller("get")(holder)),
    through(lambda holder: functools.partial(operator.attrgetter("k"), holder)),
    item(lambda thing: collections.defaultdict(list, k=thing), "k"),
    item(lambda thing: collections.ChainMap({}, {"k": thing}), "k"),
    item(lambda thing: collections.UserList([thing]), 0),
    item(lambda thing: [0] * 200 + [thing], -1),
    item(lambda thing: [0] * 5000 + [thing], -1),
    item(lambda thing: [Value(1), thing], 1),
    attribute(lambda thing: argparse.Namespace(k=thing)),
    attribute(lambda thing: type("Number", (float,), {"k": thing})(1)),
    attribute(lambda thing: type("Node", (Value,), {"k": thing})(1)),
    attribute(lambda thing: type("Error", (Exception,), {"k": thing})()),
    attribute(lambda thing: type("Net", (nn.Module,), {"k": thing})()),
    attribute(lambda thing: annotated(nn.Neuron(1, seed=0), thing)),
    attribute(lambda thing: annotated(functools.partial(abs), thing)),
    attribute(lambda thing: annotated(tg.array([Value(1)]), thing)),
    attribute(lambda thing: annotated(random.Random(0), thing)),
    attribute(lambda thing: annotated(logging.Logger("log"), thing)),
    attribute(lambda thing: annotated(tg.grad(abs), thing)),
    attribute(lambda thing: annotated(tg.jit(abs), thing)),
    attribute(lambda thing: annotated(tg.Op("op", abs, abs), thing)),
]
UNWATCHABLE = [
    attribute(thread_local),
    context_variable,
    through(lambda holder: functools.partial(lambda ref: ref().k, weakref.ref(holder))),
]


def in_array(make, key):
    def route(number):
        array = make(number)
        return lambda: float(array[key]), lambda new: array.__setitem__(key, new)

    return route


def in_frame(number):
    frame = pd.DataFrame({"k": [number]})
    return lambda: float(frame["k"].iloc[0]), lambda new: frame.loc.__setitem__((0, "k"), new)


def in_value(number):
    value = Value(number)
    return lambda: value, lambda new: setattr(value, "data", new)


NUMBER_ROUTES = [
    *ROUTES,
    in_array(lambda number: np.full((2, 3), number)[:, ::2], (1, 1)),
    in_array(lambda number: pd.Series({"k": number}), "k"),
    in_frame,
    in_value,
]


def random_state(choose, routes):
    """A number behind up to four holders. `change` replaces it, or any holder on the way."""

    def build(depth):
        if depth == 0:
            read, write = choose.choice(NUMBER_ROUTES)(choose.uniform(0.5, 1.5))
            return read, lambda: write(choose.uniform(0.5, 1.5))
        inner = list(build(depth - 1))
        read, write = choose.choice(routes)(types.SimpleNamespace(read=inner[0]))

        def change():
            if choose.random() < 0.3:
                inner[:] = build(depth - 1)
                write(types.SimpleNamespace(read=inner[0]))
            else:
                inner[1]()

        return lambda: read().read(), change

    return build(choose.randrange(4))


@pytest.fixture
def traces(monkeypatch):
    """A list that grows with each run that is recorded."""
    runs, record = [], tracing.record
    monkeypatch.setattr(tracing, "record", lambda *args: runs.append(1) or record(*args))
    return runs


@pytest.mark.parametrize("seed", range(150))
def test_random_programs_on_changing_state(seed, no_replay):
    choose, is_watchable = random.Random(seed), seed % 5 > 0
    routes = ROUTES if is_watchable else UNWATCHABLE
    (a, change_a), (b, change_b) = random_state(choose, routes), random_state(choose, routes)

    def f(x):
        return (a() * x[0]).tanh() + x[1] * b() * x[0]

    fast = tg.jit(f)
    for _ in range(6):
        point = [Value(choose.random()), Value(choose.random())]
        eager = f(point)
        eager.backward()
        value, slopes = fast.value_and_grad([x.data for x in point])
        assert [value, *slopes] == pytest.approx([eager.data, *(x.grad for x in point)], rel=1e-13)
        fast([1.0, 2.0])
        choose.choice([change_a, change_b])()


@pytest.mark.parametrize("route", [*NUMBER_ROUTES, *UNWATCHABLE])
def test_each_route_alone(route):
    read, write = route(2.0)
    fast = tg.jit(lambda x: x * read())
    assert fast(1.0) == 2
    write(3.0)
    assert fast(1.0) == 3


@pytest.mark.parametrize("seed", range(40))
def test_random_training_on_changing_state(seed, no_replay, monkeypatch):
    def train(jit):
        choose = random.Random(seed)
        (a, change_a), (b, change_b) = (random_state(choose, ROUTES + UNWATCHABLE) for _ in "ab")
        model, seen = nn.MLP(2, [3, 1], lambda net: (a() * net).tanh(), seed=seed), []

        def meddle(*_):
            seen.extend([*model.predict(X[:1])[0], model.parameters()[0].grad])
            choose.choice([change_a, change_b, lambda: None])()
            choose.choice(model.parameters()).data *= 0.9
            return 0.05

        history = tg.fit(
            model,
            X,
            D,
            loss=lambda out, d: b() * (out - d) ** 2,
            optimizer=optim.SGD(model.parameters(), 0.05, choose.choice([0, 0.5])),
            epochs=5,
            batch_size=choose.choice([1, 4, None]),
            validation=choose.choice([None, (X, D)]),
            seed=0,
            jit=jit,
            **{choose.choice(["schedule", "callback"]): meddle},
        )
        return [*history.loss, *history.validation_loss, *seen, *weights(model)]

    native = train(True)
    monkeypatch.undo()
    np.testing.assert_allclose(native, train(False), rtol=1e-10, atol=1e-13)


PRELUDE = """
k, box = 2, SimpleNamespace(k=[2])
class Base:
    def __init__(self): self.q = k
class Derived(Base):
    make = classmethod(lambda cls: cls())
    append = lambda self, x: x * k
    def store(self, x): self.r = x * k
    p = property(None, store)
    kept = functools.cached_property(lambda self: k)
it, Alias = Derived(), Base
"""


@pytest.mark.parametrize(
    ("setup", "body", "change"),
    [
        ("", "return it.append(x)", "k = 3"),
        ("box.it = it", "return box.it.append(x)", "k = 3"),
        ("", "return x * Alias().q", "k = 3"),
        ("", "return x * Derived().q", "k = 3"),
        ("", "return x * type(it)().q", "k = 3"),
        ("", "return x * it.make().q", "k = 3"),
        ("", "it.p = 1; return x * it.r", "k = 3"),
        ("", "return x * it.kept", "k = 3; del it.kept"),
        ("def g(*, a=2): return a", "return x * g()", "g.__kwdefaults__ = {'a': 3}"),
        ("", "return x * getattr(f, 'a', 2)", "f.a = 3"),
        ("M = type('M', (type,), {'a': 2}); A = M('A', (), {})", "return x * A.a", "M.a = 3"),
        ("m = ModuleType('m')", "return x * getattr(m, 'a', 2)", "m.a = 3"),
        ("m = ModuleType('m'); m.__getattr__ = lambda name: k", "return x * m.a", "k = 3"),
        ("g = functools.cache(lambda: [2])", "return x * g()[0]", "g()[0] = 3"),
        ("g = functools.lru_cache(lambda n: [2])", "return x * g(1)[0]", "g(1)[0] = 3"),
        ("g = functools.cache(lambda: n); n = 2; g(); n = 3", "return x * g()", "g.cache_clear()"),
        ("g = functools.singledispatch(lambda a: k)", "return x * g(1)", "k = 3"),
        ("g = np.vectorize(lambda a: k)", "return x * float(g(1))", "k = 3"),
        ("g = np.frompyfunc(lambda a: k, 1, 1)", "return x * g(1)", "k = 3"),
        ("g = operator.attrgetter('k')", "return x * g(box)[0]", "box.k[0] = 3"),
        ("d = {1: 2}; view = d.values()", "return x * sum(view)", "d[1] = 3"),
        ("a = np.ones(1).view(type('A', (np.ndarray,), {})); a.k = 2", "return x * a.k", "a.k = 3"),
        ("c = (Value(1) * 2).inputs[1]", "return x * c", "c.data = 3"),
        ("g = logging.Logger('g', 2)", "return x * g.level", "g.setLevel(3)"),
        ("", "print(end='', file=sys.stderr); return x * k", "k = 3"),
        (
            "@contextlib.contextmanager\ndef g(): yield k",
            "with g() as a: return x * a",
            "k = 3",
        ),
        (
            "def h(a):\n def g():\n  class A: q = a[0]\n  return A.q\n return g\ng = h(box.k)",
            "return x * g()",
            "box.k[0] = 3",
        ),
    ],
)
def test_indirect_routes_in_a_notebook(setup, body, change, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := types.ModuleType("notebook"))
    names = vars(notebook)
    names.update(contextlib=contextlib, functools=functools, logging=logging, operator=operator)
    names.update(SimpleNamespace=types.SimpleNamespace, ModuleType=types.ModuleType)
    names.update(np=np, sys=sys, Value=Value)
    exec(f"{PRELUDE}\n{setup}\ndef f(x):\n {body}", names)
    fast = tg.jit(notebook.f)
    assert fast(1.0) == 2
    assert fast(2.0) == 4
    exec(change, names)
    assert fast(1.0) == 3


@pytest.mark.parametrize(
    "check",
    [
        lambda self: hasattr(self, "w") and getattr(self, "is_on", True),
        lambda self: type(self.w) is list,
        lambda self: type(self).__name__ + self.__class__.__name__.replace("a", "b"),
    ],
)
def test_a_model_that_looks_at_itself_is_traced_once(check, traces):
    class Drawn(nn.Module):
        def __init__(self):
            self.w = [Value(np.random.default_rng().normal())]

        def forward(self, x):
            return self.w[0] * x if check(self) else x

    fast = tg.jit(model := Drawn())
    fast(1.0)
    traces.clear()
    assert fast(2.0) == 2 * model.w[0].data and not traces


def test_weights_stay_native_around_a_schedule_that_cannot_reach_them(monkeypatch):
    set_state, writes = optim.Optimizer.set_state, []
    monkeypatch.setattr(optim.Optimizer, "set_state", lambda *a: writes.append(1) or set_state(*a))

    def train(make, jit):
        model = nn.MLP(2, [3, 1], "tanh", seed=0)
        schedule = make(model)
        writes.clear()
        return tg.fit(model, X, D, epochs=9, schedule=schedule, jit=jit).loss

    for make, is_sealed in (
        (lambda model: lambda epoch: 0.1 * math.cos(epoch / 9) * np.exp(-min(epoch, 3)), True),
        (lambda model: lambda epoch: abs(model.predict(X)[0, 0]) / 10, False),
        (
            lambda model: functools.partial(lambda w, _: abs(w.data) / 10, model.parameters()[0]),
            False,
        ),
    ):
        native = train(make, True)
        assert (len(writes) <= 1) == is_sealed
        np.testing.assert_allclose(native, train(make, False), rtol=1e-10)


def swap_weight(model, optimizer):
    model.layers[0].neurons[0].b = optimizer.params[2] = Value(0.3)


def reorder(model, optimizer):
    optimizer.params = optimizer.params[::-1]


def reload(model, optimizer):
    model.load_state_dict(nn.MLP(2, [3, 1], seed=1).state_dict())


def train_inside(model, optimizer):
    tg.fit(model, X, D, optimizer=optimizer, epochs=2)


def interrupt(model, optimizer):
    model.parameters()[0].data = 0.5
    raise KeyboardInterrupt


@pytest.mark.parametrize("meddle", [swap_weight, reorder, reload, train_inside, interrupt])
@pytest.mark.parametrize("patience", [None, 3])
def test_a_callback_may_rearrange_the_training(meddle, patience):
    def train(jit):
        model = nn.MLP(2, [3, 1], "tanh", seed=0)
        optimizer = optim.Adam(model.parameters(), 0.2)
        with contextlib.suppress(KeyboardInterrupt):
            tg.fit(
                model,
                X,
                D,
                optimizer=optimizer,
                epochs=9,
                validation=(X, D[::-1]),
                patience=patience,
                callback=lambda epoch, _: epoch == 2 and meddle(model, optimizer),
                jit=jit,
            )
        return [*weights(model), *optimizer.averages.ravel(), optimizer.steps]

    np.testing.assert_allclose(train(True), train(False), rtol=1e-8)


def test_the_outside_world_is_read_again(tmp_path, monkeypatch):
    path, large = tmp_path / "k", np.zeros(1_000_000)
    monkeypatch.setitem(sys.modules, "settings", a_module(0))

    def imports(x):
        from settings import k

        return x * k

    jitted = [
        tg.jit(lambda x: x * float(path.read_text())),
        tg.jit(lambda x: x * float(np.loadtxt(path.as_posix()))),
        tg.jit(lambda x: x * float(os.environ["K"])),
        tg.jit(lambda x: x * float(os.getenv("K"))),
        tg.jit(lambda x: x * large[-1]),
        tg.jit(imports),
    ]
    for k in (2, 3):
        path.write_text(str(k))
        monkeypatch.setenv("K", str(k))
        large[-1] = sys.modules["settings"].k = k
        assert [fast(1.0) for fast in jitted] == [k] * len(jitted)


def test_parts_of_a_model_may_be_replaced():
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    fast, neuron = tg.jit(model), model.layers[0].neurons[1]
    for change in (
        lambda: None,
        lambda: setattr(neuron, "activation", "sigmoid"),
        lambda: setattr(neuron, "b", Value(3)),
        lambda: neuron.w.reverse(),
        lambda: model.layers.append(nn.Layer(1, 1, "sigmoid", seed=0)),
    ):
        change()
        assert fast([1, 2]) == pytest.approx(model([1, 2]).data, rel=1e-14)


def test_gradients_reach_the_values_that_a_function_closes_over():
    assert tg.grad(lambda w: w * w + tg.jit(lambda v: v[0] * w)([4.0]))(5.0) == 14
    assert tg.grad(lambda w: tg.jit(lambda v: v * w).value_and_grad(4.0)[1] ** 2)(5.0) == 10
    assert tg.grad(lambda w: tg.jit(lambda v: v[0] * w)([[4.0], [1.0]]).sum())(5.0) == 5
    w = Value(5.0)
    fast = tg.jit(lambda v: v[0] * w)
    assert tg.jit(lambda x: x * fast([4.0]))(2.0) == 40
    assert isinstance(fast([4.0]), float) and (w + float(fast([4.0]))).data == 25
    for use in (
        lambda r: w * w + r,
        lambda r: (2 * r - 1) * w,
        lambda r: tg.tanh(r) + w,
        lambda r: tg.maximum(r, w),
        lambda r: nn.Neuron(1)([r]),
    ):
        with pytest.raises(tg.TraceError, match="no gradient"):
            use(fast([4.0]))


class Dropout(nn.MLP):
    def forward(self, x):
        return super().forward([item * (self.draw() > 0.001) for item in x])


def endless(seed):
    generator = random.Random(seed)
    while True:
        yield generator.random()


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: np.random.default_rng(seed).random,
        lambda seed: np.random.RandomState(seed).rand,
        lambda seed: random.Random(seed).random,
        lambda seed: random.SystemRandom().random,
        lambda seed: lambda: np.random.rand(),
        lambda seed: lambda: random.uniform(0, 1),
        lambda seed: lambda: sum(os.urandom(2)),
        lambda seed: endless(seed).__next__,
        lambda seed: iter([1.0] * 999).__next__,
        lambda seed: ([1.0] * 999).pop,
    ],
)
def test_a_draw_is_refused_even_if_it_nearly_always_falls_the_same_way(make):
    for seed in range(3):
        model = Dropout(2, [1], seed=0)
        model.draw = make(seed)
        with pytest.raises(tg.TraceError, match="random"):
            tg.fit(model, X, D, jit=True)


class Counting(nn.MLP):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * (1 if self.calls < 100 else 2)


class Remembering(nn.MLP):
    state = 0.0

    def forward(self, x):
        self.state = super().forward(x) + self.state
        return self.state


class Peeking(nn.MLP):
    def forward(self, x):
        return super().forward(x) * (1 + self.layers[0].neurons[0].b.grad)


@pytest.mark.parametrize("kind", [Counting, Remembering, Peeking])
def test_a_model_whose_state_moves_from_row_to_row_is_refused(kind):
    with pytest.raises(tg.TraceError):
        tg.fit(kind(2, [1]), X, D, jit=True)


class Ordinary(nn.MLP):
    """It counts its calls, keeps its activations, fills a cache and owns an idle generator."""

    def __init__(self):
        super().__init__(2, [3, 1], "tanh", seed=0)
        self.calls, self.log, self.cache, self.rng = 0, [], {}, np.random.default_rng(0)
        self.is_training = False

    def forward(self, x):
        self.calls += 1
        self.calls = self.calls + 1
        self.calls += len(x)
        self.log.append(x)
        self.hidden = self.layers[0](x)
        scale = self.rng.random() if self.is_training else self.cache.setdefault(1, math.sqrt(2))
        return self.layers[1](self.hidden) * scale


def test_an_ordinary_model_runs_natively(traces, no_replay, monkeypatch):
    models, options = [Ordinary(), Ordinary()], {"schedule": lambda epoch: 0.1 / (1 + epoch)}
    tg.fit(models[0], X, D, jit=True, **options)
    assert len(traces) <= 4 and models[0].calls < 40
    monkeypatch.undo()
    tg.fit(models[1], X, D, **options)
    np.testing.assert_allclose(*map(weights, models), rtol=1e-9)


@pytest.mark.parametrize(
    "weight",
    [
        lambda d: {1: 10}.get(d, 1),
        lambda d: {2: 10}.get(2 * d, 1),
        lambda d: 1 + (d == 1 - d),
        lambda d: 1 + (d in {1}),
        lambda d: 1 + d % 2,
        lambda d: 1 + d // 2,
        lambda d: 1 + round(d),
        lambda d: 1 + math.floor(d),
        lambda d: 1 + d.is_integer(),
        lambda d: {"1.0": 10}.get(str(d), 1),
        lambda d: {"1": 10}.get(f"{d:.0f}", 1),
        lambda d: 1 + (type(d) is float),
        functools.cache(lambda d: 1 + d),
    ],
)
def test_a_stand_in_refuses_what_it_cannot_record(weight):
    with pytest.raises(tg.TraceError):
        tg.fit(nn.MLP(2, [1]), X, D, loss=lambda out, d: weight(d) * (out - d - 1) ** 2, jit=True)


def test_equal_inputs_slopes_and_dicts():
    for f in (lambda x: x[0] * (x[0] == x[1]), lambda x: x[0] * (x[0] * x[1]).slopes[0]):
        with pytest.raises(tg.TraceError):
            tg.jit(f)([2, 2])
    with pytest.raises(TypeError, match="needs a sequence"):
        tg.jit(sum)({2: 5.0, 3: 7.0})
    assert tg.jit(lambda x: Value.from_op(tg.ops.mul, x).exp())([[0, 1], [1, 1]])[
        1
    ] == pytest.approx(math.e)


class WarmUp(optim.SGD):
    def settings(self):
        return self.lr * min(1, self.steps / 10), *super().settings()[1:]


class Halving(optim.Adam):
    def set_state(self, weights, averages, steps):
        super().set_state(weights / 2, averages, steps)


@pytest.mark.parametrize("kind", [WarmUp, Halving, optim.SGD])
def test_an_optimizers_own_code_and_frozen_gradients(kind):
    found = []
    for jit in (False, True):
        model, penalty, seen = nn.MLP(2, [3, 1], "tanh", seed=0), Value(0.1), []
        everything = [penalty, *model.parameters()]
        history = tg.fit(
            model,
            X,
            D,
            loss=lambda out, d, penalty=penalty: losses.mse(out, d) + penalty * out * out,
            optimizer=kind(model.parameters()[4:], 0.1),
            callback=lambda *_, seen=seen, held=everything: seen.extend(p.grad for p in held),
            epochs=6,
            batch_size=2,
            seed=0,
            jit=jit,
        )
        found.append([*history.loss, *seen, penalty.grad])
    np.testing.assert_allclose(*found, rtol=1e-9)


def test_native_functions_keep_their_bounds_and_their_small_values(no_replay):
    peaks = np.add.outer(np.arange(-40, 40) * np.pi / 2, np.linspace(-3e-7, 3e-7, 61)).reshape(
        -1, 1
    )
    for f in (tg.sin, tg.cos):
        assert np.abs(tg.jit(lambda x, f=f: f(x[0]))(peaks)).max() == 1
    assert tg.jit(tg.cos)(0.0) == tg.jit(tg.sin)(math.pi / 2) == 1
    small = tg.jit(lambda x: losses.cross_entropy(x, 0))([50, 0, 0])
    assert small == pytest.approx(2 * math.exp(-50), rel=1e-14, abs=0)


def test_a_value_alone_still_runs_a_users_rule():
    fast = tg.jit(tg.Op("root", lambda x: x**0.5, lambda out, x: (0.5 / out,)))
    assert fast(4.0) == 2
    with pytest.raises(ZeroDivisionError):
        fast(0.0)
