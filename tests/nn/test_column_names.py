"""A model that knows its columns takes them by name, on every route."""

import pickle

import numpy as np
import pandas as pd
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, nn


@pytest.fixture
def fitted():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["a", "b", 7])
    model = nn.MLP(3, [4, 1], "tanh", seed=0)
    tg.fit(model, frame, frame["a"], epochs=2)
    return model, frame


def test_columns_are_taken_by_name(fitted, tmp_path):
    model, frame = fitted
    model.save(tmp_path / "model.json")
    mixed, expected = frame[[7, "a", "b"]].assign(note="text"), model.predict(frame.to_numpy())
    for each in (model, nn.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(mixed), expected)
        np.testing.assert_allclose(tg.jit(each)(mixed), expected[:, 0])
        assert each(mixed.iloc[2]).data == pytest.approx(expected[2, 0])
        assert delta.batch(each, mixed, [0] * 6).error == pytest.approx((expected**2).sum() / 2)
        assert delta.backprop(each, mixed.iloc[2], 0).error == pytest.approx(
            expected[2, 0] ** 2 / 2
        )
        with pytest.raises(ValueError, match="no column 'b'"):
            each.predict(frame.rename(columns={"b": "B"}))
    twin = pickle.loads(pickle.dumps(model))
    histories = [
        tg.fit(each, X, frame["a"], validation=(other, frame["b"]), epochs=2)
        for each, X, other in ((model, frame, mixed), (twin, mixed, frame))
    ]
    assert histories[0] == histories[1]


def test_columns_with_one_name_are_ambiguous(fitted):
    model, frame = fitted
    with pytest.raises(ValueError, match="several columns are named 'a'"):
        model.predict(pd.concat([frame, frame["a"]], axis=1))


class Wrapper(nn.Module):
    def __init__(self, inner):
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


CENTRE = pd.Series({"b": 0.5, 7: -1.0, "a": 2.0})
ROUTES = {
    "the model": lambda m: m,
    "a lambda": lambda m: lambda x: m(x),
    "a Sequential": nn.Sequential,
    "a Sequential of a lambda": lambda m: nn.Sequential(nn.Flatten(), lambda x: m(x)),
    "a module": Wrapper,
    "arithmetic": lambda m: lambda x: m(np.tanh(2 * x.copy())),
    "a slice": lambda m: lambda x: m(x[::-1]),
    "another Series on the right": lambda m: lambda x: m(x - CENTRE),
    "another Series on the left": lambda m: lambda x: m(CENTRE - x),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_goes_by_name_and_a_gradient_is_in_the_arguments_order(fitted, route):
    model, frame = fitted
    f, fast = ROUTES[route](model), tg.jit(ROUTES[route](model))
    for mixed in (frame[[7, "a", "b"]], frame[["b", "a", 7]], frame):
        row = mixed.iloc[1]
        leaves = pd.Series([Value(x) for x in row], row.index)
        out = f(leaves[["a", "b", 7]].astype(object))
        out.backward()
        expected = pytest.approx([out.data, *(leaf.grad for leaf in leaves)])
        value, slopes = tg.value_and_grad(f)(row)
        assert [value.data, *(slope.data for slope in slopes)] == expected
        assert np.hstack(fast.value_and_grad(row)).tolist() == expected
        assert np.column_stack(fast.value_and_grad(mixed))[1].tolist() == expected
        by_rows = tg.grad(lambda X: tg.total([f(x) for x in X]))(mixed)
        assert [out.data, *(slope.data for slope in by_rows[1])] == expected
        direction = pd.Series({"b": 1.0, "a": 0.0, 7: 0.0})
        assert tg.jvp(f, row, direction)[1].data == pytest.approx(leaves["b"].grad)
        assert tg.gradcheck(f, row)


@pytest.mark.parametrize("route", ["a Sequential", "a Sequential of a lambda", "a module"])
@pytest.mark.parametrize("jit", [False, True])
def test_a_model_inside_another_gets_its_columns_in_predict_fit_and_delta(fitted, route, jit):
    model, frame = fitted
    outer, mixed = ROUTES[route](model), frame[[7, "a", "b"]]
    outer.held = model  # so that its weights are found behind a lambda too
    np.testing.assert_allclose(outer.predict(mixed), expected := model.predict(frame))
    assert delta.batch(outer, mixed, [0] * 6).error == pytest.approx((expected**2).sum() / 2)
    history = tg.fit(outer, mixed, [0] * 6, epochs=2, jit=jit)
    assert history.loss[0] == pytest.approx((expected**2).mean() / 2)
    in_its_order = frame.rename(columns=str)[list(outer.column_names)].to_numpy()
    for rows in (frame, in_its_order):
        np.testing.assert_allclose(outer.predict(rows), model.predict(frame))


def test_a_column_that_the_model_does_not_read_has_a_slope_of_0(fitted):
    model, frame = fitted
    row = frame.assign(note="text")[["note", "b", "a", 7]].iloc[0]
    slopes = tg.jit(model).value_and_grad(row)[1]
    assert slopes.tolist() == pytest.approx([slope.data for slope in tg.grad(model)(row)])
    assert slopes[0] == 0 and slopes[1:].all()


def test_a_missing_column_is_refused_on_any_route(fitted):
    model, frame = fitted
    for transform in (tg.grad, tg.jit):
        with pytest.raises(ValueError, match="no column 'b'"):
            transform(lambda x: model(x))(frame.rename(columns={"b": "B"}).iloc[0])
