"""`fit`, eager and native alike: each test runs both ways."""

import copy
import functools
import math
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import everything, random_net, weights

import tinygrad_edu as tg
from tinygrad_edu import Value, datasets, delta, losses, nn, optim


@pytest.fixture(params=[False, True], ids=["eager", "native"])
def fit(request):
    return functools.partial(tg.fit, jit=request.param)


@pytest.mark.parametrize("is_online", [True, False])
def test_fit_follows_the_articles_online_and_batch_forms(fit, is_online):
    model, X, D = random_net(0, "sigmoid", [3, 4, 2])
    by_hand, errors = copy.deepcopy(model), []
    for _ in range(3):
        errors.append(0.0)
        for rows in np.split(np.arange(5), 5 if is_online else 1):
            result = delta.batch(by_hand, X[rows], D[rows])
            delta.update(by_hand, result, 0.5)
            errors[-1] += result.error / 5
    optimizer, size = optim.SGD(model.parameters(), 0.5), 1 if is_online else None
    history = fit(
        model, X, D, optimizer=optimizer, epochs=3, batch_size=size, reduction="sum", shuffle=False
    )
    assert weights(model) == pytest.approx(weights(by_hand), abs=1e-14)
    assert history.loss == pytest.approx(errors)
    assert not any(p.grad for p in model.parameters())


def trained(fit, X, D, seed=0):
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    fit(model, X, D, epochs=3, batch_size=3, seed=seed)
    return weights(model)


def test_data_as_people_hold_it_gives_one_result(fit):
    X, D = datasets.xor()
    frame = pd.DataFrame({"a": X[:, 0] > 0, "b": pd.array(X[:, 1], "Int64")}).set_axis([7, 3, 3, 0])
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    for rows, targets in [
        (X.tolist(), tuple(D)),
        (X.astype(np.uint8), D.astype(bool)[:, None]),
        (X.astype(np.float32), pd.Series(D, index=list("dcba"), dtype="category")),
        (frame, pd.DataFrame({"d": D})),
        (frozen, D.astype(object)),
        (zip(*X.T), iter(D)),
        (pd.Series(list(X)), D),
    ]:
        assert trained(fit, rows, targets) == trained(fit, X, D)
    assert trained(fit, X, D, seed=1) != trained(fit, X, D)


ROWS = [[0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("X", "D", "words"),
    [
        ([[0, 1], [1, math.nan], [1, 1]], [0, 1, 0], "X, row 1, column 1 is NaN"),
        ([[0, 1], [1, 0], ["1", 1]], [0, 1, 0], "X, row 2, column 0.*text"),
        ([[0, 1], [None, 0], [1, 1]], [0, 1, 0], "X, row 1, column 0.*None"),
        ([[0, 1], [1j, 0], [1, 1]], [0, 1, 0], "X, row 1, column 0.*complex"),
        ([[0, 1], [1], [1, 1]], [0, 1, 0], "row 1 has 1 columns, but row 0 has 2"),
        (np.ma.masked_equal(ROWS, 0), [0, 1, 0], "row 0, column 0 is NaN"),
        (
            pd.DataFrame({"a": [1, 2, 3], "b": [1, pd.NA, 2]}, index=list("xyz")),
            [0, 1, 0],
            r"row 1 \(index y\), column 1 \('b'\)",
        ),
        (
            pd.DataFrame({"a": [1, 2, 3], "t": pd.date_range("2020", periods=3)}),
            [0, 1, 0],
            "column 1",
        ),
        (np.ones((3, 2, 2)), [0, 1, 0], "reshape"),
        (np.ones((3, 5)), [0, 1, 0], "2 inputs, but got 5"),
        (ROWS, [0, 1], "3 rows, but D has 2"),
        ([], [], "no rows"),
        (ROWS, [0, 1, 3], "D, row 2, column 0.*0 to 2, not 3"),
        (ROWS, [0, -1, 2], "D, row 1, column 0.*not -1"),
        (ROWS, [0, 1.5, 2], "D, row 1, column 0.*not 1.5"),
        (ROWS, np.eye(3), "argmax"),
    ],
)
def test_bad_data_is_named_before_any_weight_moves(fit, X, D, words):
    model = nn.MLP(2, [3], seed=0)
    model.parameters()[0].grad = 7.0
    before = everything(model)
    with pytest.raises(ValueError, match=words):
        fit(model, X, D, loss=losses.cross_entropy, batch_size=1, shuffle=False)
    assert everything(model) == before


@pytest.mark.parametrize(
    ("loss", "outputs", "words"),
    [
        (losses.cross_entropy, 3, "class index"),
        (losses.hinge, 1, "-1 or 1"),
        (losses.binary_cross_entropy, 1, "0 to 1"),
    ],
)
def test_a_bad_target_inside_a_users_loss_undoes_the_epoch(fit, loss, outputs, words):
    model = nn.MLP(2, [outputs], seed=0)
    before, optimizer = everything(model), optim.Adam(model.parameters())
    with pytest.raises((ValueError, IndexError), match=f"row 2.*{words}"):
        fit(
            model,
            ROWS,
            [1, 1, 7],
            loss=lambda o, d: 2 * loss(o, d),
            optimizer=optimizer,
            batch_size=1,
            shuffle=False,
        )
    assert everything(model) == before and optimizer.steps == 0


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": -1},
        {"batch_size": 0},
        {"reduction": "max"},
        {"patience": 3},
        {"validation": 0.2},
        {"validation": ([[1, 2, 3]], [1])},
        {"loss": "mse"},
        {"optimizer": optim.SGD},
        {"optimizer": optim.SGD([Value(1)])},
        {"schedule": lambda epoch: -1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(
        (TypeError, ValueError), match=next(iter(options)).replace("schedule", "lr")
    ):
        tg.fit(nn.MLP(2, [1]), *datasets.xor(), **options)


def line():
    model = nn.MLP(1, [1], init=0)
    return model, optim.SGD(model.parameters(), 0.1)


def test_early_stopping_goes_back_to_the_best_weights(fit):
    model, optimizer = line()
    history = fit(model, [1], [10], optimizer=optimizer, validation=([1], [5]), patience=2)
    # The output after n epochs is 10·(1 − 0.8ⁿ), which is nearest to 5 at n = 3.
    assert (len(history.loss), history.best_epoch, history.stopped_by) == (5, 2, "patience")
    assert model([1]).data == pytest.approx(4.88)
    assert history.validation_loss[2] == pytest.approx(0.12**2 / 2)


def test_stop_at_ends_with_the_first_epoch_that_low(fit):
    model, optimizer = line()
    history = fit(model, [1], [10], optimizer=optimizer, stop_at=10)
    assert history.loss == pytest.approx([50 * 0.64**n for n in range(5)])
    assert (optimizer.steps, history.stopped_by) == (5, "stop_at")


def test_schedule_and_callback(fit):
    (model, optimizer), seen = line(), []

    def callback(epoch, history):
        bias = model.parameters()[1]
        seen.append((epoch, len(history.loss), optimizer.lr, bias.data, bias.grad))
        bias.data = 0.0
        return epoch == 1

    history = fit(
        model, [0], [10], optimizer=optimizer, schedule=lambda e: 0.5 / (e + 1), callback=callback
    )
    assert seen == [(0, 1, 0.5, 5.0, -10.0), (1, 2, 0.25, 2.5, -10.0)]
    assert history.stopped_by == "callback" and weights(model) == [0, 0]


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (losses.squared_error, r"step 79 .*dot\("),
        (lambda o, d: (o - d).exp() - 50 * o, r"step 2 .*exp\("),
    ],
)
def test_divergence_names_the_step_and_the_op(fit, loss, words):
    model = nn.MLP(1, [1], init=0)
    with pytest.raises(ArithmeticError, match=words):
        fit(model, [1], [1], loss=loss, optimizer=optim.SGD(model.parameters(), 50.5), epochs=1000)
    assert all(map(math.isfinite, weights(model))) and abs(weights(model)[0]) > 100


def test_an_infinite_gradient_is_traced_to_its_op(fit):
    model, optimizer = line()
    with pytest.raises(ArithmeticError, match=r"step 1 .*sqrt.*slope of inf"):
        fit(model, [1], [1], loss=lambda out, d: out.sqrt(), optimizer=optimizer)
    assert weights(model) == [0, 0]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_leaves_a_whole_step(fit):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    model = nn.MLP(3000, [1], init=0)
    optimizer = optim.SGD(model.parameters(), 1.0)
    train = functools.partial(
        fit, model, np.ones((2, 3000)), [0, 0], loss=lambda out, d: -out, optimizer=optimizer
    )
    train(epochs=1)
    for delay in (0.1, 0.13, 0.17):
        # It repeats, since Python drops an interrupt that lands in a collector's callback.
        signal.setitimer(signal.ITIMER_REAL, delay, 1.0)
        with pytest.raises(KeyboardInterrupt):
            train(epochs=10**7)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert set(weights(model)) == {optimizer.steps}


def test_memory_grows_with_neither_epochs_nor_batch(fit):
    def peak(rows, epochs):
        model, (X, D) = nn.MLP(2, [8, 8, 1], seed=0), datasets.moons(rows, seed=0)
        tracemalloc.start()
        fit(model, X, D, epochs=epochs)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(10, 1)
    assert max(peak(1300, 1), peak(130, 10)) < peak(130, 1) + 100_000  # a graph per row is 10 MB


def test_the_bar_shows_only_when_asked_or_watched(fit, capsys):
    fit(nn.MLP(2, [1]), *datasets.xor())
    assert "%" not in capsys.readouterr().err
    fit(nn.MLP(2, [1]), *datasets.xor(), progress=True)
    assert "100%" in capsys.readouterr().err


def test_an_optimizer_of_a_users_own(fit):
    class SignDescent(optim.Optimizer):
        def step(self):
            for param in self.params:
                param.data -= self.lr * np.sign(param.grad)

    model = nn.MLP(1, [1], init=0)
    optimizer = SignDescent(model.parameters(), 0.25)
    history = fit(model, [-1, -2], [9, 9], optimizer=optimizer, epochs=3, validation=([0], [0]))
    assert weights(model) == [-0.75, 0.75] and history.validation_loss[-1] == 0.75**2 / 2


def test_a_step_that_would_not_be_finite_moves_nothing():
    params = [Value(1.0), Value(2.0, "w")]
    params[0].grad, params[1].grad = 1.0, math.nan
    with pytest.raises(ArithmeticError, match="update of w"):
        optim.Adam(params).step()
    assert [p.data for p in params] == [1, 2]


def test_weights_never_drop_out_of_training_in_silence(fit):
    model = nn.MLP(1, [1], seed=0)
    neuron = model.layers[0].neurons[0]
    with pytest.raises(TypeError, match=r"\.data"):
        fit(model, [1], [1], loss=lambda out, d: (out.data - d) ** 2)
    neuron.b -= 0.1
    with pytest.raises(ValueError, match="sub computed before training"):
        fit(model, [1], [1])
    neuron.b = 0.35
    with pytest.raises(TypeError, match="plain number"):
        fit(model, [1], [1])


def test_validation_columns_must_be_the_same_ones():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    with pytest.raises(ValueError, match="validation X has no column 'b'"):
        tg.fit(nn.MLP(2, [1]), frame, [1], validation=(frame.rename(columns={"b": "c"}), [1]))


def test_divergence_that_shows_first_in_validation_is_named_too(fit):
    model, optimizer = line()
    with pytest.raises(ArithmeticError, match=r"step 1 .*validation row 1.*dot\("):
        fit(
            model,
            [1],
            [100],
            loss=lambda o, d: losses.mse(o - o + o, d),  # NaN where the output is inf
            optimizer=optimizer,
            validation=([1, 1e308], [0, 0]),
        )


def test_sgd_takes_no_fourth_positional_argument():
    with pytest.raises(TypeError):
        optim.SGD([Value(1)], 0.1, 0.9, 0.5)


def test_checking_targets_calls_the_loss_a_few_times_only(monkeypatch):
    calls, softplus = [], tg.ops.softplus.forward
    monkeypatch.setattr(tg.ops.softplus, "forward", lambda x: calls.append(x) or softplus(x))
    D = np.random.default_rng(0).random((500, 20))
    tg.fit(nn.MLP(1, [20]), D[:, 0], D, loss=losses.binary_cross_entropy, epochs=0)
    assert 0 < len(calls) < 100


def test_rows_that_have_the_same_labels_in_other_orders_are_refused():
    X = pd.DataFrame({"a": [3.0, 1.0, 2.0], "b": [0.0, 1.0, 0.0]})
    y, model, mixed = X["a"] > 1, nn.MLP(2, [1], seed=0), X.sort_values("a")
    for attempt in (
        lambda: tg.fit(model, mixed, y),
        lambda: tg.fit(model, mixed["a"], X[["b"]]),
        lambda: tg.fit(model, X, y, validation=(mixed, y)),
        lambda: tg.delta.batch(model, mixed, y),
        lambda: tg.gradcheck(model, mixed, y),
        lambda: tg.estimators.Classifier().fit(mixed, y),
    ):
        with pytest.raises(ValueError, match=r"D\.loc\[X\.index\].*to_numpy"):
            attempt()
    aligned = y.loc[mixed.index]
    curves = [
        tg.fit(nn.MLP(2, [1], seed=0), mixed, D, epochs=2).loss
        for D in (aligned, aligned.to_numpy(), aligned.set_axis([7, 8, 9]))
    ]
    assert curves[0] == curves[1] == curves[2]


@pytest.mark.filterwarnings("error")
def test_a_loss_that_runs_away_without_overflowing_is_warned_of(fit):
    def train(rate, **options):
        model, x = nn.MLP(1, [1], seed=0), np.arange(60)
        return fit(model, x, 2 * x + 1, optimizer=optim.SGD(model.parameters(), rate), **options)

    with pytest.warns(RuntimeWarning, match="diverged.*lower learning rate") as caught:
        assert train(0.005).loss[-1] > 1e100
    assert caught[0].filename == __file__
    train(0.0005)
    train(0.005, loss=lambda out, d: -out)  # it falls from below 0
    train(0.005, validation=([1], [3]), patience=9)  # it ends with its best weights


@pytest.mark.filterwarnings("error")
def test_a_loss_that_runs_away_within_one_epoch_is_warned_of(fit):
    x = np.arange(60.0)
    model, twin = nn.MLP(1, [1], seed=0), nn.MLP(1, [1], seed=0)
    before = np.mean((model.predict(x)[:, 0] - 2 * x) ** 2) / 2
    options = {"epochs": 1, "batch_size": 1, "shuffle": False}
    with pytest.warns(RuntimeWarning, match="diverged") as caught:
        fit(model, x, 2 * x, optimizer=optim.SGD(model.parameters(), 0.005), **options)
    assert f"grew from {before:.3g} to" in str(caught[0].message)
    for row in x:  # measuring the loss at the start has not disturbed the weights
        delta.update(twin, delta.backprop(twin, [row], [2 * row]), 0.005)
    assert weights(model) == pytest.approx(weights(twin), rel=1e-9)

    model = nn.MLP(1, [1], seed=0)  # here the weight has to grow, and the loss is large but falls
    fit(model, x, 1e6 * x, optimizer=optim.SGD(model.parameters(), 1e-4), **options)
    assert weights(model)[0] > 9e5


def test_a_subclass_that_changes_the_settings_still_spares(fit):
    class HalfRate(optim.AdamW):
        def settings(self):
            return self.lr / 2, *super().settings()[1:]

    found = []
    for kind, rate in ((HalfRate, 0.2), (optim.AdamW, 0.1)):
        model = nn.MLP(2, [1], seed=0)
        optimizer = kind(model.parameters(), rate, weight_decay=0.5).spare(model.parameters()[:1])
        fit(model, *datasets.xor(), optimizer=optimizer, epochs=5)
        found.append(weights(model))
    assert found[0] == pytest.approx(found[1], rel=1e-12)


def test_an_optimizer_with_a_rule_of_its_own(fit):
    class Adagrad(optim.Optimizer):
        def settings(self):
            return (self.lr,)

        @staticmethod
        def rule(w, g, m, v, step, settings):
            (lr,) = settings
            return w - lr * g / np.sqrt(v + g * g), m, v + g * g

    model = nn.MLP(1, [1], init=0, bias=False)
    fit(model, [1], [4], optimizer=Adagrad(model.parameters(), 1), epochs=2)
    assert weights(model) == pytest.approx([1 + 3 / 5])  # the gradients are −4 and −3
