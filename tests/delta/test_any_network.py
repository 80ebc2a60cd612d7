"""The closed form on any wiring, loss and batch, against PyTorch."""

import copy
import math
import random

import networks
import numpy as np
import pytest
from helpers import ACTIVATIONS, everything, weights

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, losses, nn, ops

torch = pytest.importorskip("torch")
F = torch.nn.functional
TORCH_F = {
    **{name: getattr(F, name) for name in ("sigmoid", "tanh", "relu", "leaky_relu")},
    "linear": lambda x: x,
    "softplus": lambda x: F.softplus(x, threshold=700),
    "softmax": lambda x: x.softmax(-1),
}
SQUASHED = ["sigmoid", "softmax"]
PLAIN = ["linear", "tanh"]
# For each loss: the outputs that it suits, a maker of targets, and PyTorch's version.
LOSSES = {
    "squared_error": (PLAIN + SQUASHED, "any", lambda o, d: 0.5 * ((o - d) ** 2).sum()),
    "mse": (PLAIN + SQUASHED, "any", F.mse_loss),
    "cross_entropy": (PLAIN, "index", lambda o, d: F.cross_entropy(o, d.long())),
    "binary_cross_entropy": (PLAIN, "any", F.binary_cross_entropy_with_logits),
    "hinge": (PLAIN, "sign", lambda o, d: (1 - d * o).relu().mean()),
    "log_loss": (SQUASHED, "any", lambda o, d: F.binary_cross_entropy(o, d, reduction="sum")),
    "negative_log_likelihood": (SQUASHED, "any", lambda o, d: -(d * o.log()).sum()),
}


class Tangle(networks.Tangle):
    def in_torch(self, state, x):
        def layer(i, a):
            net = state[f"layers.{i}.weight"] @ torch.stack(a) + state.get(f"layers.{i}.bias", 0)
            return list(TORCH_F[self.names[i]](net))

        return torch.stack(
            self.run(x, layer, state["start"], state["gain"], torch.maximum, torch.tanh)
        )


def test_an_input_may_be_an_output_too():
    class Passing(nn.Module):
        def __init__(self):
            self.unit = nn.Neuron(2, "linear", init=0)

        def forward(self, x):
            return [x[0], self.unit(x)]

    model = Passing()
    model.unit.w[0].data = model.unit.w[1].data = 1.0
    assert delta.check(model, [[1, 2], [3, 0.5]], [[0, 1], [1, 0]]).ok
    changes = delta.backprop(model, [1, 2], [0, 1]).changes
    assert sorted(np.concatenate([np.ravel(each) for each in changes.values()])) == [-4, -2, -2]


def targets(kind, rows, shape, numbers):
    if kind == "index":
        return numbers.integers(0, shape[-1], rows)
    return (
        numbers.choice([-1, 1], (rows, *shape))
        if kind == "sign"
        else numbers.random((rows, *shape))
    )


def assert_as_torch(model, in_torch, X, D, name, l2=0.0, reduction="sum", biases=("bias",)):
    state = {k: torch.tensor(w, requires_grad=True) for k, w in model.state_dict().items()}
    errors = [
        LOSSES[name][2](in_torch(state, torch.tensor(x)), torch.tensor(d, dtype=torch.float64))
        for x, d in zip(X, D)
    ]
    error = getattr(torch.stack(errors), reduction)()
    error = error + sum(l2 / 2 * (w**2).sum() for k, w in state.items() if not k.endswith(biases))
    error.backward()
    options, before = (
        {"loss": getattr(losses, name), "l2": l2, "reduction": reduction},
        everything(model),
    )
    result = delta.batch(model, X, D, **options)
    assert result.error == pytest.approx(error.item(), rel=1e-12)
    for key, tensor in state.items():
        expected = np.zeros(tensor.shape) if tensor.grad is None else -tensor.grad.numpy()
        np.testing.assert_allclose(result.changes[key], expected, rtol=1e-12, atol=1e-12)
    assert delta.check(model, X, D, **options) and everything(model) == before


@pytest.mark.parametrize("seed", range(70))
def test_random_wirings_losses_and_batches(seed):
    choose, numbers, name = random.Random(seed), np.random.default_rng(seed), [*LOSSES][seed % 7]
    outputs, kind, _ = LOSSES[name]
    model, rows = Tangle(seed, choose.choice(outputs)), choose.choice([1, 2, 5])
    X, D = numbers.normal(size=(rows, 3)), targets(kind, rows, (3,), numbers)
    assert_as_torch(model, model.in_torch, X, D, name, reduction=choose.choice(["sum", "mean"]))
    for form in ("units", "matrix"):
        notation = choose.choice(["article", "nielsen", "ng", "bishop", "cs231n"])
        options = {"loss": getattr(losses, name), "notation": notation}
        assert delta.worksheet(model, X, D, form=form, **options).to_latex()
        assert tg.explain_network(model, X[0], D[0], form=form, **options).steps
    assert tg.draw_network(model, X[0], D[0], **options).dot


def a_convolution(seed):
    choose = random.Random(seed)
    stride, padding, f = choose.choice([1, 2]), choose.choice([0, 1]), choose.choice(ACTIVATIONS)
    first = nn.Conv2d(2, 3, (3, 2), stride, padding, f, seed=seed)
    size = len(nn.Sequential(first, nn.MaxPool2d(2), nn.Flatten())(np.ones((2, 6, 7))))
    model = nn.Sequential(
        first, nn.MaxPool2d(2), nn.Flatten(), nn.Layer(size, 3, "softmax", seed=0)
    )

    def in_torch(state, x):
        maps = TORCH_F[f](F.conv2d(x, state["0.weight"], state["0.bias"], stride, padding))
        return (state["3.weight"] @ F.max_pool2d(maps, 2).flatten() + state["3.bias"]).softmax(0)

    return model, in_torch, (2, 6, 7), (3,)


def a_recurrence(seed):
    model = nn.Sequential(nn.RNN(2, 3, seed=seed), nn.RNN(3, 2, "sigmoid", seed=seed))

    def in_torch(state, x):
        for i, f in enumerate((torch.tanh, torch.sigmoid)):
            ih, hh, bias = (state[f"{i}.{key}"] for key in ("weight_ih", "weight_hh", "bias"))
            states = [0 * bias]
            for step in x:
                states.append(f(ih @ step + hh @ states[-1] + bias))
            x = torch.stack(states[1:])
        return x

    return model, in_torch, (1 + seed, 2), (1 + seed, 2)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("build", [a_convolution, a_recurrence])
def test_convolutions_and_recurrences(build, seed):
    (model, in_torch, shape, out_shape), numbers = build(seed), np.random.default_rng(seed)
    X, D = numbers.normal(size=(3, *shape)), numbers.random((3, *out_shape))
    X[0] = X[0].round()  # for ties in the pools
    for name in ("squared_error", "negative_log_likelihood", "log_loss"):
        assert_as_torch(model, in_torch, X, D, name, l2=0.3, reduction="mean")
    twins = [copy.deepcopy(model) for _ in range(3)]
    for twin, jit in zip(twins, (False, True)):
        sgd = tg.optim.SGD(twin.parameters(), 0.1)
        tg.fit(twin, X.tolist(), D, optimizer=sgd, epochs=2, jit=jit)
    for _ in range(2):
        delta.update(twins[2], delta.batch(twins[2], X, D, reduction="mean"), 0.1)
    for twin in twins[1:]:
        np.testing.assert_allclose(weights(twin), weights(twins[0]), atol=1e-12)
    assert model.predict(X).shape == D.shape


def test_weights_load_into_pytorch():
    image, steps = torch.rand(2, 5, 5).double(), torch.rand(4, 2).double()
    ours = nn.Sequential(nn.Conv2d(2, 3, 2, activation="linear"), nn.MaxPool2d(2), nn.Flatten())
    theirs = torch.nn.Sequential(
        torch.nn.Conv2d(2, 3, 2), torch.nn.MaxPool2d(2), torch.nn.Flatten(0)
    )
    theirs.double().load_state_dict({k: torch.tensor(w) for k, w in ours.state_dict().items()})
    np.testing.assert_allclose(ours.predict([image])[0], theirs(image).detach(), atol=1e-14)
    rnn, cell, state = nn.RNN(2, 3), torch.nn.RNNCell(2, 3).double(), None
    ih, hh, bias = (cell.weight_ih, cell.weight_hh, cell.bias_ih + cell.bias_hh)
    rnn.load_state_dict({"weight_ih": ih, "weight_hh": hh, "bias": bias})
    for step in steps:
        state = cell(step, state)
    np.testing.assert_allclose(rnn.predict(steps[None])[0, -1], state.detach(), atol=1e-14)


@pytest.mark.parametrize("part", ["forward", "partials"])
@pytest.mark.parametrize("name", LOSSES)
def test_a_planted_error_in_any_op_fails_the_check(name, part):
    outputs, kind, _ = LOSSES[name]
    model = nn.Sequential(
        nn.Conv2d(1, 2, 2, seed=0),
        nn.MaxPool2d(2),
        nn.Flatten(),
        lambda x: [tg.maximum(x[0], x[1]) - x[2], tg.mean(x), -x[3] / 2 + x[0]],
        *(nn.Layer(3, 3, f, seed=1) for f in ("tanh", "leaky_relu", "softplus", outputs[-1])),
    )
    numbers, loss = np.random.default_rng(0), getattr(losses, name)
    X, D = numbers.normal(size=(3, 1, 3, 5)), targets(kind, 3, (3,), numbers)
    assert delta.check(model, X, D, loss=loss)
    error = loss(model(X[0]), D[0])
    error.backward()
    # An op on a branch that is not taken gives a value, but no slope.
    used = {n.op for n in tg.engine.topological_order(error) if n.grad or part == "forward"}
    assert len(used) > 11
    for op in used - {ops.take} if part == "forward" else used:
        right = getattr(op, part)
        with pytest.MonkeyPatch.context() as patch:
            wrong = lambda *x, right=right: (np.array(right(*x)) + 1e-6).tolist()  # noqa: E731
            patch.setattr(op, part, wrong)
            assert not delta.check(model, X, D, loss=loss), op


class Branching(nn.MLP):
    def forward(self, x):
        out = super().forward([math.sin(x[0]), x[1] ** 2])
        return out if x[0] > 0 else 3 * out


class Scaled(nn.MLP):
    k = 1.0

    def forward(self, x):
        return self.k * super().forward(x)


def test_wiring_that_depends_on_the_pattern_or_changes_between_calls():
    X, D = np.array([[1.0, 2], [-1, 3], [0.5, -1]]), [1, 0, 2]
    scaled = Scaled(2, [3, 1], "tanh", seed=0)
    for model in (Branching(2, [3, 1], "tanh", seed=0), scaled, scaled):
        model.k = model.layers[0].neurons[0].b.data = getattr(model, "k", 1) / 2
        model.zero_grad()
        sum(losses.squared_error(model(x.tolist()), d) for x, d in zip(X, D)).backward()
        found = delta.batch(model, X, D).changes["layers.0.bias"]
        assert found == pytest.approx([-neuron.b.grad for neuron in model.layers[0].neurons])
        assert delta.check(model, X, D)


def test_saturated_outputs_keep_their_exact_error_and_delta():
    for output, loss, d in (
        ("sigmoid", losses.log_loss, [0, 1]),
        ("softmax", losses.negative_log_likelihood, 1),
    ):
        model = nn.MLP(1, [2], output=output, bias=False)
        model.load_state_dict({"layers.0.weight": [[400], [-400]]})
        result = delta.backprop(model, [2], d, loss=loss)
        assert (result.error, result.layers[0].delta.tolist()) == (1600, [-1, 1])
        assert delta.check(model, [[2]], [d], loss=loss)


@pytest.mark.parametrize(
    ("output", "options", "d", "words"),
    [
        ("sigmoid", {"loss": losses.binary_cross_entropy}, [0, 1], "use losses.log_loss"),
        ("softmax", {"loss": losses.cross_entropy}, 0, "use losses.negative_log_likelihood"),
        ("linear", {"loss": losses.log_loss}, [0, 1], 'output="sigmoid"'),
        ("linear", {"loss": losses.cross_entropy}, 2, "from 0 to 1, not 2"),
        ("linear", {"loss": losses.cross_entropy}, [0, 1], "one class index"),
        ("linear", {"loss": losses.hinge}, [0, 1], "-1 or 1"),
        ("linear", {"loss": lambda out, d: out}, [0, 1], "tg.gradcheck"),
        ("linear", {}, [0, 1, 0], "2 outputs, but d has 3"),
        ("linear", {"notation": "mine"}, [0, 1], "nielsen"),
        ("linear", {"form": "table"}, [0, 1], '"units" or "matrix"'),
        ("linear", {"l2": -1}, [0, 1], "l2"),
    ],
)
def test_bad_input_names_the_cause_and_the_way_on(output, options, d, words):
    for call in (delta.worksheet, tg.explain_network):
        with pytest.raises(ValueError, match=words):
            call(nn.MLP(2, [2], output=output), [1, 2], d, **options)


def test_a_pattern_of_the_wrong_shape():
    for model, words in (
        (nn.RNN(2, 2), r"\(steps, nin=2\)"),
        (nn.Conv2d(1, 1, 2), "cin=1, height"),
    ):
        with pytest.raises(ValueError, match=words):
            delta.backprop(model, [1, 2, 3], 0)
    with pytest.raises(ValueError, match="pad the patterns"):
        nn.RNN(1, 2).predict([[[1], [2]], [[1]]])


def test_softmax_and_no_biases_can_be_saved(tmp_path):
    model = nn.MLP(2, [3, 3], output="softmax", bias=False, seed=0)
    model.save(tmp_path / "m.json")
    loaded = nn.load(tmp_path / "m.json")
    assert list(loaded.state_dict()) == ["layers.0.weight", "layers.1.weight"]
    assert [out.data for out in loaded([1, 2])] == pytest.approx(model.predict([[1, 2]])[0])
    assert model.predict([[1, 2]]).sum() == pytest.approx(1)


@pytest.mark.parametrize("x", [10, 20, 400])
def test_log_loss_on_a_saturated_softmax(x):
    model = nn.MLP(1, [2], output="softmax", bias=False)
    model.load_state_dict({"layers.0.weight": [[1], [-1]]})
    result = delta.backprop(model, [x], [0, 1], loss=losses.log_loss)
    assert result.error == pytest.approx(4 * x + 2 * math.log1p(math.exp(-2 * x)), rel=1e-14)
    assert delta.check(model, [[x]], [[0, 1]], loss=losses.log_loss)


def test_transposed_targets_are_refused():
    rnn, x = nn.RNN(1, 2, "sigmoid", seed=0), [[1], [2], [3]]
    for model in (rnn, nn.Sequential(rnn, np.ndarray.tolist)):
        for loss in (losses.squared_error, losses.negative_log_likelihood):
            error = delta.backprop(model, x, np.ones(6), loss=loss).error
            assert loss(model(x), np.ones((3, 2))).data == pytest.approx(error)
            for d in (np.ones((2, 3)), [[1] * 3] * 2):
                with pytest.raises(ValueError, match=r"\(3, 2\), but targets of \(2, 3\)"):
                    delta.backprop(model, x, d, loss=loss)
                with pytest.raises(ValueError, match=r"\(3, 2\), but targets of \(2, 3\)"):
                    loss(model(x), d)


def test_every_row_of_an_embedding_decays():
    class Embedding(nn.Module):
        def __init__(self):
            self.rows, self.unit = [[Value(2.0)], [Value(3.0)]], nn.Neuron(1, "linear", init=0)

        def forward(self, x):
            return self.unit(self.rows[int(x[0] > 0)])

    assert delta.backprop(Embedding(), [1], 0, l2=0.5).changes["rows"].tolist() == [[-1], [-1.5]]


def test_pytorchs_stride_bias_and_slices():
    image = np.random.default_rng(0).normal(size=(1, 5, 5))
    model = nn.Sequential(nn.MaxPool2d(3, 1), nn.Conv2d(1, 1, 2, seed=0, bias=False))
    assert len(model) == 2 and list(model.state_dict()) == ["1.weight"]
    assert (model[:1](image) == F.max_pool2d(torch.tensor(image), 3, 1).numpy()).all()
    assert delta.check(nn.Sequential(model[1], nn.MaxPool2d(3, 1)), [image], [np.ones(4)])
    assert list(nn.RNN(1, 2, bias=False).state_dict()) == ["weight_ih", "weight_hh"]


def test_a_notation_leaves_the_signs_and_flat_rows_suit_one_input():
    model, X, D = nn.MLP(1, [1], seed=0), [1, 2, 3], [0, 1, 0]
    result = delta.batch(model, X, D, notation="ng")
    assert result.changes["layers.0.bias"] == delta.batch(model, X, D).changes["layers.0.bias"]
    assert "dZ and dw have the opposite" in repr(result)
    assert delta.diagnose(model, X, D, {key: -dw for key, dw in result.changes.items()})


def test_an_error_names_a_way_on_that_works():
    model = nn.MLP(2, [2], output="softmax")
    for attempt, words in (
        (lambda: delta.backprop(model, [1, 2], 1), "use losses.negative_log_likelihood"),
        (lambda: losses.mse(model([1, 2]), 1), "use losses.negative_log_likelihood"),
        (lambda: delta.backprop(model, np.eye(2), np.eye(2)), "use delta.batch"),
        (lambda: delta.backprop(nn.Sequential(model, tg.log_softmax), [1, 2], 1), "logsumexp"),
    ):
        with pytest.raises(ValueError, match=words):
            attempt()


def test_a_weight_on_a_one_hot_code_is_no_bias():
    model = nn.Sequential(lambda x: [0.0, 1.0], nn.Layer(2, 1, "linear", bias=False))
    model.load_state_dict({"1.weight": [[2, 3]]})
    assert delta.backprop(model, [1], 3, l2=0.5).changes["1.weight"].tolist() == [[-1, -1.5]]
