"""Labels, comparisons and names."""

import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, nn


def test_a_label_is_text():
    x = Value(2)
    for attempt in (lambda: Value(4.0, (x,)), lambda: Value(4.0, (x, x), "*")):
        with pytest.raises(TypeError, match=r"tg\.Op"):
            attempt()
    for attempt in (lambda: Value(4.0, 3), lambda: setattr(x, "label", None)):
        with pytest.raises(TypeError, match="must be text"):
            attempt()


def test_micrograds_names():
    a, b = Value(2), Value(3)
    c = (a * b + a).relu()
    assert (a._prev, a._op, c._op, [x._op for x in c._prev]) == (set(), "", "ReLU", ["+"])
    assert (a * b)._prev == {a, b}
    for nonlin, name in ((True, "relu"), (False, "linear")):
        assert nn.Neuron(2, nonlin=nonlin).activation == nn.Neuron(2, nonlin).activation == name
        assert nn.Layer(2, 2, nonlin=nonlin).neurons[1].activation == name
    with pytest.raises(ValueError, match="contradicts"):
        nn.Neuron(2, "tanh", nonlin=False)


def test_pythons_own_errors_name_the_class_that_users_know():
    with pytest.raises(TypeError, match="'Value' and 'Value'"):
        (Value(1) * 2) % Value(1).tanh()


@pytest.mark.parametrize("bad", ["3", None, [1, 2], 1j, np.complex128(1), np.array([1.0]), b"3"])
def test_what_is_not_a_real_number_is_refused(bad):
    v = Value(1)
    for attempt in (Value, tg.exp, lambda x: setattr(v, "data", x), lambda x: tg.total([v, x])):
        with pytest.raises(TypeError, match="needs a real number"):
            attempt(bad)
    assert v.data == 1


def test_a_gradient_is_never_cut_in_silence():
    x = Value(1)
    with pytest.raises(TypeError, match="a Value already"):
        Value(x)
    for attempt in (float, math.exp, lambda v: np.array([v], dtype=float)):
        with pytest.raises(TypeError, match=r"v\.data.*v\.exp\(\)"):
            attempt(x)
    assert f"{x:.3f}" == "1.000"


def test_comparisons_use_data_but_values_equal_only_themselves():
    a, b = Value(3), Value(3)
    assert a == 3 and a <= b and 2 < a < 4 and not Value(0)
    assert a != b and a not in [b] and len({a, b, a}) == 2
    assert max([Value(1), a]) is a
