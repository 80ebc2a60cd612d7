import sys

import numpy as np
import pytest
from matplotlib import pyplot

import tinygrad_edu as tg
from tinygrad_edu import datasets, losses, nn, plots


def test_the_logical_problems():
    assert datasets.xor()[0].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert datasets.parity(3)[1].tolist() == [0, 1, 1, 0, 1, 0, 0, 1]
    X, D = datasets.symmetry()
    assert X.shape == (64, 6) and D.sum() == 8 and D[0b101101] == 1
    np.testing.assert_array_equal(*datasets.encoder())
    assert [datasets.monks(problem)[1].sum() for problem in (1, 2, 3)] == [216, 142, 228]
    assert datasets.monks()[0].shape == (432, 17)
    with pytest.raises(ValueError, match="limit"):
        datasets.parity(60)


def test_moons_and_spirals():
    X, D = datasets.moons(101, noise=0, seed=0)
    np.testing.assert_allclose(np.hypot(*(X - np.outer(D, [1, 0.5])).T), 1)
    assert np.bincount(datasets.spirals(90, arms=3)[1].astype(int)).tolist() == [30] * 3
    np.testing.assert_array_equal(datasets.spirals(seed=1)[0], datasets.spirals(seed=1)[0])


def test_monk_files_as_editors_save_them(tmp_path):
    (path := tmp_path / "monks").write_bytes(
        b"\xef\xbb\xbf 1 1 1 1 1 3 1 data_5\r\n\r\n0\t3 3 2 3 4 2\r\n"
    )
    X, D = datasets.read_monks(path, one_hot=False)
    assert X.tolist() == [[1, 1, 1, 1, 3, 1], [3, 3, 2, 3, 4, 2]] and D.tolist() == [1, 0]
    path.write_text("1 1 1 1 1 3 1 a\n1 1 1 1 1 5 1 b\n")
    with pytest.raises(ValueError, match="line 2"):
        datasets.read_monks(path)


def test_learning_curves():
    history = tg.fit(nn.MLP(2, [1]), *datasets.xor(), epochs=5, validation=datasets.xor())
    lines = history.plot().lines
    assert [list(line.get_ydata()) for line in lines] == [history.loss, history.validation_loss]
    pyplot.close()


@pytest.mark.parametrize(
    ("loss", "output", "targets"),
    [
        (losses.squared_error, "linear", [0, 1]),
        (losses.squared_error, "sigmoid", [0, 1]),
        (losses.binary_cross_entropy, "linear", [0, 1]),
        (losses.hinge, "linear", [-1, 1]),
        (losses.cross_entropy, "linear", [0, 1]),
    ],
)
def test_the_boundary_is_drawn_where_the_class_changes(loss, output, targets):
    X, model = (
        [[1, 0], [1, 1], [3, 0], [3, 1]],
        nn.MLP(2, [1 + (loss is losses.cross_entropy)], output=output, init=0),
    )
    D = np.repeat(targets, 2)
    tg.fit(model, np.subtract(X, [2, 0.5]), D, loss=loss, epochs=400, jit=True)
    ax = plots.decision_boundary(model, np.subtract(X, [2, 0.5]), D, steps=40)
    line = next(part for part in ax.collections if getattr(part, "filled", True) is False)
    np.testing.assert_allclose(line.get_paths()[0].vertices[:, 0], 0, atol=0.05)
    pyplot.close()


def test_without_matplotlib_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        tg.training.History([1.0]).plot()


@pytest.mark.parametrize(
    ("output", "loss", "cut"),
    [
        ("sigmoid", losses.log_loss, 0.5),
        ("linear", losses.binary_cross_entropy, 0.0),
        ("linear", losses.squared_error, 0.5),
    ],
)
def test_the_decision_boundary_of_a_barely_trained_model(output, loss, cut):
    X, D = np.random.default_rng(0).normal(size=(20, 2)), [0, 1] * 10
    model = nn.MLP(2, [1], output=output, init=0.05, seed=0)
    tg.fit(model, X, D, loss=loss, epochs=1)
    assert plots._default_threshold(model, X, np.array([0.0, 1.0])) == cut
