import copy
import pickle

import pytest

from tinygrad_edu import Value, nn


class Measured(Value):
    __slots__ = ("unit",)


def test_a_subclass_keeps_its_slots_in_a_copy():
    length = Measured(2)
    length.unit = "m"
    for twin in (copy.deepcopy(length), pickle.loads(pickle.dumps(length * 3)).inputs[0]):
        assert (twin.data, twin.unit) == (2, "m")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_deep_graphs_and_models_are_copied_whole_and_apart(clone):
    path = [Value(1.0, "x")]
    for _ in range(100_000):
        path.append(path[-1] * 1.00001)
    end, again = clone((path[-1], path[::100]))
    end.backward()
    assert again[-1] is end and again[0].label == "x" and end.inputs[1].is_constant
    assert (again[0].grad, path[0].grad) == (pytest.approx(1.00001**100_000), 0)
    model = nn.MLP(2, [3, 1], "tanh", seed=0)
    twin = clone(model)
    twin([1, 2]).backward()
    assert any(p.grad for p in twin.parameters()) and not any(p.grad for p in model.parameters())


def test_a_pickler_that_is_still_alive_does_not_disturb_another(tmp_path):
    y = Value(1.0)
    for _ in range(5000):
        y = y + 1
    with (tmp_path / "first").open("wb") as file:
        first = pickle.Pickler(file)
        first.dump(y)
        assert pickle.loads(pickle.dumps(y)).data == 5001
