import numpy as np
import pandas as pd

import tinygrad_edu as tg


def test_softmax_of_rows():
    table = np.random.default_rng(0).normal(size=(4, 3))
    expected = np.exp(table) / np.exp(table).sum(axis=1, keepdims=True)
    for rows in (table, table.tolist(), pd.DataFrame(table)):
        np.testing.assert_allclose(tg.softmax(rows), expected)
        np.testing.assert_allclose(tg.log_softmax(rows), np.log(expected))
    assert tg.softmax(np.empty((0, 3))).shape == (0, 3)
