import copy
import functools
import itertools
import math
import pickle
import random

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from helpers import points, programs, random_net, run_program, weights
from hypothesis import HealthCheck, given, settings
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn, optim
from tinygrad_edu.native import limits
from tinygrad_edu.native.compiler.llvm import tape


def assert_same(f, rows):
    fast, eager = tg.jit(f), [tg.value_and_grad(f)(row) for row in rows]
    expected = np.array(
        [[getattr(x, "data", x) if isinstance(x, Value) else x for x in (v, *g)] for v, g in eager]
    )
    np.testing.assert_allclose(np.column_stack(fast.value_and_grad(rows)), expected, 1e-10, 1e-12)
    np.testing.assert_allclose(np.hstack(fast.value_and_grad(rows[-1])), expected[-1], 1e-10, 1e-12)
    np.testing.assert_allclose(fast(rows), expected[:, 0], 1e-10, 1e-12)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(programs, points)
def test_random_programs(no_replay, program, point):
    rows = np.outer(np.linspace(-1, 1, 11), point).tolist()
    assert_same(lambda x: run_program(program, x), rows)
    # Side by side, the copies become vector instructions even for a single point.
    assert_same(
        lambda x: tg.total([run_program(program, x[i : i + 3]) for i in range(9)]),
        [np.resize(rows, 11).tolist()],
    )


@pytest.mark.parametrize(
    ("f", "exact", "low", "high"),
    [
        (tg.exp, mp.exp, -708, 709),
        (tg.tanh, mp.tanh, -21, 21),
        (tg.sin, mp.sin, -1e11, 1e11),
        (tg.cos, mp.cos, -1e11, 1e11),
        (tg.log, mp.log, 0, 1e308),
        (tg.log1p, mp.log1p, -1, 1e20),
    ],
)
def test_the_vectorised_functions_are_right_to_a_few_bits(no_replay, f, exact, low, high):
    generator = np.random.default_rng(0)
    sizes = np.concatenate(
        [
            10 ** generator.uniform(-320, 308, 600),
            10 ** generator.uniform(-3, 3, 600),
            np.arange(1, 50) * np.pi / 2,
        ]
    )
    xs = [x for x in np.concatenate([sizes, -sizes, 1 + sizes]).tolist() if low < x < high]
    with mp.workdps(40):
        expected = [float(exact(x)) for x in xs]
    np.testing.assert_allclose(
        tg.jit(lambda x: f(x[0]))(np.array(xs)[:, None]), expected, 1e-15, 1e-323
    )


def assert_same_path(model, X, D, make_optimizer, trained=nn.Module.parameters, **options):
    twin = copy.deepcopy(model)
    results = []
    for each, jit in ((model, False), (twin, True)):
        with pytest.MonkeyPatch.context() as patch:
            if jit:
                patch.delattr(tg.training.eager.EagerStepper, "_forward_and_backward")
            optimizer = make_optimizer(trained(each))
            history = tg.fit(each, X, D, optimizer=optimizer, epochs=2, seed=1, jit=jit, **options)
        results.append(
            [*weights(each), *history.loss, *history.validation_loss, *optimizer.averages.ravel()]
        )
    np.testing.assert_allclose(*results, rtol=1e-8, atol=1e-10)


OPTIMIZERS = [
    lambda params: optim.SGD(params, 0.01),
    lambda params: optim.SGD(params, 0.01, 0.9, nesterov=True, weight_decay=0.01),
    lambda params: optim.AdamW(params, 0.01, eps=1e-4),
]


@pytest.mark.parametrize("seed", range(45))
def test_random_mlps_train_along_the_same_path(seed):
    choose = random.Random(seed)
    sizes = [choose.choice([1, 2, 3, 5, 8, 9, 17, 33, 41]) for _ in range(choose.randint(2, 4))]
    batch = choose.choice([1, 2, 3, 8, 10, 20, 37, 70, 140])
    model, rows = random_net(seed, sizes=sizes)[0], batch + choose.randint(0, 12)
    X, D = (
        np.random.default_rng(seed).normal(size=(rows, sizes[0])),
        np.random.default_rng(seed).random((rows, sizes[-1])),
    )
    loss = choose.choice(
        [losses.mse, losses.binary_cross_entropy, losses.cross_entropy][: 2 + (sizes[-1] > 1)]
    )
    D = D.argmax(axis=1) if loss is losses.cross_entropy else D
    if loss is not losses.mse and model.layers[-1].neurons[0].activation == "sigmoid":
        loss = losses.negative_log_likelihood if loss is losses.cross_entropy else losses.log_loss
    options = {
        "batch_size": batch,
        "reduction": choose.choice(["mean", "sum"]),
        "validation": (X[:5], D[:5]),
    }
    assert_same_path(model, X, D, OPTIMIZERS[seed % 3], loss=loss, **options)


def matrix(rows, columns, seed=0):
    return [
        [Value(x) for x in row]
        for row in np.random.default_rng(seed).normal(0, 0.4, (rows, columns))
    ]


class Tied(nn.Module):
    """An embedding that is also the output layer, and a recurrent layer written op by op."""

    def __init__(self):
        self.table, self.loop, self.gain, self.unused = (
            matrix(7, 5),
            matrix(5, 5, 1),
            Value(1.1),
            Value(3),
        )

    def forward(self, x):
        state = [0.1] * 5
        for token in x:
            seen = [tg.take(column, token) for column in zip(*self.table)]
            state = [
                (sum(h * w for w, h in zip(row, state)) + s).tanh()
                for row, s in zip(self.loop, seen)
            ]
        return [self.gain * tg.dot(row, state) for row in self.table]


class Overlapping(nn.Module):
    """A convolution, parts of one matrix, computed weights, and a penalty on the weights."""

    def __init__(self):
        self.kernels, self.wide, self.biases = matrix(6, 2), matrix(7, 18, 1), matrix(1, 7, 2)[0]

    def forward(self, x):
        maps = [
            (tg.dot(k, x[i : i + 2]) + b).softplus()
            for i in range(2)
            for k, b in zip(self.kernels, self.biases)
        ]
        full = np.array(self.wide) @ np.array([*maps, *x, *x]) + np.array(self.biases)
        part = [
            tg.dot(row[3:9], maps[:6]) + tg.dot([w * w for w in row[:3]], x) for row in self.wide
        ]
        penalty = tg.dot(self.wide[0], self.wide[0]) + tg.dot(self.wide[1][::2], maps[:9])
        return [
            a + 0.1 * b * penalty.detach() + 0.01 * i * penalty
            for i, (a, b) in enumerate(zip(full, part))
        ]


@pytest.mark.parametrize("batch", [1, 2, 9, 150])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("kind", [Tied, Overlapping])
def test_other_modules_train_along_the_same_path(kind, optimizer, batch):
    tokens = np.random.default_rng(0).integers(0, 7, (batch + 4, 4))
    assert_same_path(
        kind(), tokens[:, :3], tokens[:, 3], optimizer, loss=losses.cross_entropy, batch_size=batch
    )


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("part", [slice(0, 35), slice(35, None), slice(3, None, 2)])
def test_frozen_weights_stay_put(part, optimizer):
    model, X, D = random_net(0, "tanh", [4, 7, 3])
    assert_same_path(model, X, D, optimizer, lambda each: each.parameters()[part], batch_size=4)


@pytest.mark.parametrize("batch", [1, 3, 10, 16])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_long_sums_are_taken_in_parts_in_both_directions(batch, optimizer):
    model, numbers = nn.MLP(3, [270, 9, 265, 2], "tanh", seed=0), np.random.default_rng(0)
    X, D = numbers.normal(size=(17, 3)), numbers.random((17, 2))
    assert_same_path(model, X, D, optimizer, batch_size=batch)


@pytest.mark.parametrize("callback", [None, lambda epoch, history: None])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_large_batch_takes_several_calls_so_that_ctrl_c_is_heard(
    monkeypatch, optimizer, callback
):
    calls, train = [], tape.Tape.train
    monkeypatch.setattr(tape, "_INSTRUCTIONS_PER_CALL", 1)  # a tile at a time

    def counted(self, **given):
        calls.append(1)
        return train(self, **given)

    monkeypatch.setattr(tape.Tape, "train", counted)
    model, (X, D) = nn.MLP(2, [3, 1], "tanh", seed=0), tg.datasets.moons(400, seed=0)
    assert_same_path(model, X, D, optimizer, batch_size=300, callback=callback)
    assert len(calls) >= 2 * 400 / 64

    def interrupted(self, **given):
        train(self, **given)
        raise KeyboardInterrupt

    monkeypatch.setattr(tape.Tape, "train", interrupted)
    before = weights(model)
    with pytest.raises(KeyboardInterrupt):
        tg.fit(model, X, D, callback=callback, jit=True)
    assert weights(model) == before


@pytest.mark.parametrize("eps", [0, 1e-8])
def test_adams_step_is_eager_modes_for_gradients_of_any_size(no_replay, eps):
    gradients = 10.0 ** np.linspace(-140, 140, 301)
    model = nn.Neuron(len(gradients), "linear", init=0, bias=False)
    optimizer = optim.Adam(model.parameters(), 1.0, eps=eps)
    tg.fit(
        model, [gradients], [0], loss=lambda out, d: out, optimizer=optimizer, epochs=1, jit=True
    )
    np.testing.assert_allclose(weights(model), -gradients / (gradients + eps), rtol=1e-15)
    tiny = 1e-300
    assert tiny / 1e10 > 0  # the processor no longer flushes subnormal numbers to 0


def test_dense_layers_are_found_however_they_are_written():
    model, words = Tied(), [1, 2, 3]
    tape = str(tg.jit(lambda x: losses.cross_entropy(model(x), 0)).tape(words))
    assert tape.count("= dots") + tape.count("= matmul") == 3 + 3 + 1


def test_an_optimizers_state_carries_between_eager_and_native():
    results = []
    for modes in ([False] * 3, [True, False, True]):
        model, X, D = random_net(0, "tanh", [4, 7, 3])
        optimizer = optim.Adam(model.parameters(), 0.05)
        for jit in modes:
            tg.fit(model, X, D, optimizer=optimizer, epochs=4, batch_size=2, seed=0, jit=jit)
        results.append([*weights(model), optimizer.steps])
    np.testing.assert_allclose(*results, atol=1e-11)


def test_a_callback_may_change_what_the_model_computes():
    class Scaled(nn.MLP):
        scale = 1.0

        def forward(self, x):
            return [self.scale * out for out in super().forward(x)]

    found, (_, X, D) = [], random_net(0, sizes=[4, 3])
    for jit in (False, True):
        model = Scaled(4, [5, 3], seed=0)
        change = lambda epoch, _, model=model: setattr(model, "scale", epoch / 2)  # noqa: E731
        tg.fit(model, X, D, epochs=5, callback=change, validation=(X, D), patience=9, jit=jit)
        found.append(weights(model))
    np.testing.assert_allclose(*found, atol=1e-11)


USERS_OPS = [
    tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,)),
    tg.Op(
        "wave", lambda x: math.sin(x) * np.exp(x), lambda out, x: (out + math.cos(x) * math.exp(x),)
    ),
    tg.Op(
        "elu", lambda x: x if x > 0 else math.expm1(x), lambda out, x: (1 if x > 0 else out + 1,)
    ),
    tg.Op("bessel", special.j0, lambda out, x: (-special.j1(x),)),
    tg.Op("straight_through", lambda x: 2 * x, lambda out, x: (1,)),
    tg.Op("tanh", round, lambda out, x: (0.5,)),
]


@pytest.mark.parametrize("op", USERS_OPS, ids=repr)
def test_users_ops(op):
    hypot = tg.Op("hypot", math.hypot, lambda out, a, b: (a / out, b / out))
    assert_same(lambda x: hypot(op(x[0]), x[1]) * op(x[1]), np.linspace(-2, 2, 18).reshape(9, 2))
    model, X, D = random_net(0, op, [3, 4, 2])
    assert_same_path(model, X / 3, D, OPTIMIZERS[0], batch_size=3)


def test_fractional_powers_at_zero_stay_native(no_replay):
    assert_same(lambda x: x[0].relu() ** 1.5 + x[1] ** 3, [[-1, 0], [0, 2], [4, -2]])


def test_gradients_inside_a_jitted_function(no_replay):
    def f(x):
        slopes = tg.grad(lambda y: losses.cross_entropy(y, 1) + tg.maximum(y[0], y[1]) ** 3)(x)
        return tg.dot(slopes, slopes)

    assert_same(f, np.random.default_rng(0).normal(size=(5, 3)))
    assert tg.grad(tg.jit(lambda x: x[0] * x[1]))([2, 3]).tolist() == [3, 2]


def test_closed_over_values_are_read_afresh_and_rebound_names_are_noticed():
    w, shift, op = Value(2.0), 1.0, tg.Op("mine", lambda x: x, lambda out, x: (1,))
    fast = tg.jit(lambda x: op(x[0] * w) + shift)
    assert fast([3]) == 7
    w.data = 5
    assert fast([3]) == 16
    w, shift = Value(1.0), 10.0
    assert fast([3]) == 13
    op.forward = lambda x: -x
    assert fast([3]) == 7 and w.grad == 0


def test_forms_of_the_argument():
    fast = tg.jit(lambda x: tg.total(x) * x[0])
    assert (
        fast((1, 2))
        == fast(pd.Series([1, 2], index=[1, 0]))
        == fast(np.array([True, 2], object))
        == 3
    )
    assert fast([1, 2, 3]) == 6 and fast(pd.DataFrame([[1, 2], [2, 2]])).tolist() == [3, 8]
    assert fast(np.empty((0, 2))).shape == (0,)
    assert tg.jit(lambda x: x * x).value_and_grad(3) == (9, 6)
    assert tg.jit(lambda x: 5).value_and_grad([1])[0] == 5
    with pytest.raises(TypeError, match="real number"):
        fast([1, "2"])
    with pytest.raises(ValueError, match="one output, not 2"):
        tg.jit(lambda x: x)([1, 2])


OUTSIDE, TABLE = Value(1.0), matrix(1, 19)[0]


def swallows_the_error(x):
    try:
        return x[0] if x[0] > 0 else x[1]
    except TypeError:
        return x[1]


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[0] if x[0] > 0 else x[1],
        lambda x: max(x),
        lambda x: x[0] if x[1] else 0,
        lambda x: x[0] * (x[1] == 2),
        lambda x: x[0] * x[1].data,
        lambda x: x[0] * x[1].detach().data,
        lambda x: x[0] * OUTSIDE.data,
        lambda x: [3, 4, 5][x[0]] * x[1],
        lambda x: np.maximum(np.array(x), 0).sum(),
        lambda x: (x[0] * x[1]).backward() or x[0].grad,
        lambda x: tg.grad(lambda y: y * x[0].detach())(1.0),
        lambda x: setattr(OUTSIDE, "data", 2.0) or x[0],
        swallows_the_error,
    ],
)
def test_a_branch_is_never_frozen_in_silence(f):
    with pytest.raises(tg.TraceError, match=r"test_jit\.py, line \d+"):
        tg.jit(f)([1, 2])
    assert OUTSIDE.data == 1 and not tg.core.listening.listeners


def test_branching_on_constants_is_fine():
    assert tg.jit(lambda x: x[0] if (Value(2) * 3).data > 5 else x[1])([1, 2]) == 1


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        lambda: random.randint(0, 1),
        np.random.default_rng(0).random,
        itertools.count().__next__,
    ],
)
def test_a_function_that_traces_differently_is_refused(draw):
    for seed in range(5):
        random.seed(seed)
        with pytest.raises(tg.TraceError, match="random"):
            tg.jit(lambda x: x[0] * draw())([1])


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (lambda x: tg.where(1, 2, x[0].log()), -1),
        (lambda x: (x[0].log(), x[0])[1], 0),
        (lambda x: (1 / x[0]).tanh(), 0),
        (lambda x: x[0].exp().sigmoid(), 1000),
        (lambda x: (x[0] ** 2).arctan(), 1e200),
        (lambda x: (x[0] ** 0.5) ** 0, -4),
        (lambda x: x[0].detach().sqrt() * 0, -4),
        (lambda x: x[0].sin() ** 0, math.inf),
        *((lambda x: tg.take([x[0], 5, 6], x[0]), bad) for bad in (3, -1, 0.5, math.nan)),
        (lambda x: tg.take([OUTSIDE, *TABLE], x[0]), 20),
        (lambda x: tg.Op("acosh", math.acosh, lambda out, x: (1,))(x[0]) ** 0, 0),
    ],
)
def test_errors_are_eager_modes_even_when_a_later_op_would_hide_them(f, bad):
    with pytest.raises((ValueError, ArithmeticError, IndexError)) as eager:
        f([Value(bad)])
    fast = tg.jit(f)
    fast([1])
    for call, x in itertools.product((fast, fast.value_and_grad), ([bad], [[1]] * 40 + [[bad]])):
        with pytest.raises(eager.type) as native:
            call(x)
        assert str(native.value) == str(eager.value)


def test_infinities_and_nans_come_out_as_in_eager_mode():
    assert tg.jit(lambda x: x[0].sqrt()).value_and_grad([0])[1] == math.inf
    found = tg.jit(lambda x: x[0].relu() + x[0].sin())([[math.nan], [0], [1e15]])
    np.testing.assert_equal(found, [math.nan, 0, 1e15 + math.sin(1e15)])


def test_a_step_that_only_eager_mode_can_do_is_handed_over_and_training_goes_on():
    X, found = [[0.5]] * 20 + [[1e15]] + [[0.7]] * 20, []
    for jit in (False, True):
        model = nn.MLP(1, [1], seed=0)
        wrapped = nn.Module()
        wrapped.inner, wrapped.forward = model, lambda x, model=model: model([tg.sin(x[0])])
        history = tg.fit(wrapped, X, [1] * 41, epochs=3, batch_size=2, seed=0, jit=jit)
        found.append([*weights(model), *history.loss])
    np.testing.assert_allclose(*found, rtol=1e-12)


def test_too_large_a_graph_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 1000)
    with pytest.raises(ValueError, match="too large to trace"):
        tg.jit(lambda x: sum(x[0] * i for i in itertools.count()))([1])


class Endless(nn.Module):
    def __init__(self):
        self.w = Value(1.0)

    def forward(self, x):
        return sum(self.w * i for i in itertools.count())


@pytest.mark.parametrize("loss", [tg.losses.mse, tg.losses.cross_entropy])
def test_fit_refuses_too_large_a_graph_before_any_pass_ends(loss, monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 1000)
    with pytest.raises(ValueError, match="too large to trace"):
        tg.fit(Endless(), [1], [0], loss=loss, jit=True)


@pytest.mark.parametrize("limit", ["MOST_NODES", "MOST_OPERANDS"])
@pytest.mark.parametrize(
    ("model", "shape"), [(nn.RNN(2, 5), (150, 2)), (nn.Conv2d(1, 9, 2), (1, 10, 10))]
)
def test_a_layer_that_knows_its_size_is_refused_unrun(model, shape, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    monkeypatch.setattr(nn.Layer, "forward", lambda *_: pytest.fail("the layer was run"))
    with pytest.raises(ValueError, match="too large to trace"):
        tg.fit(model, np.ones((1, *shape)), [0], jit=True)
    with pytest.raises(ValueError, match="too large to trace"):
        tg.jit(lambda x: model(np.reshape(x, shape)).sum())(np.ones(math.prod(shape)))


def test_a_large_graph_is_counted_first_and_then_checked_in_full(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 1000)
    flag = [True]

    def long(x):
        return sum(x * i for i in range(200))

    def flipping(x):
        flag[0] = not flag[0]
        return long(x) * (1 if flag[0] else 2)

    assert tg.jit(long).value_and_grad(2.0) == (39800, 19900)
    for f in (flipping, lambda x: long(x) * (x % 2), lambda x: long(x) * (long(x) == x)):
        with pytest.raises(tg.TraceError):
            tg.jit(f)(2.0)


def test_too_many_inputs_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_NODES", 1000)
    with pytest.raises(ValueError, match="too large to trace"):
        tg.jit(lambda x: x[0])(np.ones(1001))


def test_math_functions_with_more_arguments_than_our_ops():
    log = tg.Op(
        "log",
        lambda x, b: math.log(x, b),
        lambda out, x, b: (1 / x / math.log(b), -out / b / math.log(b)),
    )
    assert_same(lambda x: log(x[0], x[1] + 1) + log(x[0], 10), [[8, 1], [5, 2], [2, 3]])


def test_a_replay_needs_no_more_of_a_rule_than_backward_does():
    wave = tg.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    fast = tg.jit(lambda x: OUTSIDE * wave(x[0]) + x[1].sqrt())
    assert fast.value_and_grad([0, 0])[1].tolist() == [1, math.inf]


def test_a_mask_that_is_divided_stays_native(no_replay):
    assert_same(
        lambda x: tg.softmax([z / 2 for z in (x[0], x[1], x[1] - math.inf)])[0], [[1, 2]] * 3
    )


def scaling(k):
    return tg.Op("scale", lambda x: k * x, lambda out, x: (k,))


class Scaled(nn.Module):
    def __init__(self, way):
        self.w, self.k, self.way = Value(1), 1.0, way
        self.op = tg.Op("scale", lambda x: self.k * x, lambda out, x: (self.k,))

    def forward(self, x):
        return (lambda v: self.k * v, self.op, scaling(self.k))[self.way](self.w * x[0])


@pytest.mark.parametrize("way", range(3))
def test_a_changed_attribute_is_noticed_however_it_is_reached(way):
    model = Scaled(way)
    routes = [model, model.forward, lambda x: model(x), functools.partial(model), tg.jit(model)]
    jitted = [tg.jit(f) for f in (*routes, lambda x: tg.grad(model)(x)[0])]
    assert [fast([1]) for fast in jitted] == [1] * 6
    model.k = 5.0
    assert [fast([1]) for fast in jitted] == [5] * 6
    for hook in ("callback", "schedule"):
        curves = []
        for jit in (False, True):
            each = Scaled(way)
            change = {hook: lambda epoch, *_, each=each: setattr(each, "k", 1.0 + epoch) or 0.01}
            curves.append(tg.fit(each, [1, 2], [3, 6], epochs=4, jit=jit, **change).loss)
        assert curves[1] == pytest.approx(curves[0])


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
def test_rare_draws_from_a_private_generator_are_found(kind):
    for seed in range(30):
        generator = kind(seed)
        with pytest.raises(tg.TraceError):
            tg.jit(lambda x: tg.total([v * (generator.random() > 0.1) for v in x]))([1, 2, 3, 4])  # noqa: B023
    with pytest.raises(tg.TraceError):
        tg.jit(lambda x: scaling(generator.random())(x[0]))([1])


@tg.jit
def decorated(x):
    return x[0] * x[1]


def test_jitted_functions_pickle():
    for fast in (decorated, tg.jit(math.prod)):
        assert pickle.loads(pickle.dumps(fast))([2, 3]) == fast([2, 3]) == 6


def test_a_schedule_may_turn_momentum_on():
    found = []
    for jit in (False, True):
        model, X, D = random_net(0, "tanh", [4, 7, 3])
        sgd = optim.SGD(model.parameters())
        schedule = lambda epoch, sgd=sgd: setattr(sgd, "momentum", 0.3 * epoch) or 0.1  # noqa: E731
        tg.fit(model, X, D, optimizer=sgd, epochs=4, schedule=schedule, jit=jit)
        found.append(weights(model))
    np.testing.assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize("hold", [lambda block: [block], lambda block: {0: block}])
def test_a_changed_attribute_of_a_block_in_a_container_is_noticed(hold):
    blocks = hold(Scaled(0))
    fast = tg.jit(lambda x: blocks[0](x))
    assert fast([1]) == 1
    blocks[0].k = 5.0
    assert fast([1]) == 5


def test_a_masked_cell_is_a_nan_in_one_point_as_in_rows():
    fast, rows = (
        tg.jit(lambda x: x[0] + x[1]),
        np.ma.array([[1.0, 2], [3, 4]], mask=[[0, 1], [0, 0]]),
    )
    assert fast(np.array([1.0, 2.0])) == 3
    for found in (fast(rows), fast(list(rows)), [fast(row) for row in rows]):
        np.testing.assert_equal(found, [math.nan, 7])
