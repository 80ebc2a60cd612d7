"""`playground`: check what is asked for, and put the page together."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from .... import losses, optim
from ....native.compiler.symbols import SettingKind, UpdateRule, update_graph
from ....nn import Module
from ....sheet.notation import Notation, notation_named
from ....sheet.writing.markup import printable, to_simple_html
from ....support.arguments import as_count, as_float
from ....support.collector import collector_paused
from ....support.columns import column_names, inputs_for
from ....support.tables import Array, Patterns, as_patterns
from ....training.objective import Objective, located
from ..page import Page, assembled
from .javascript import program
from .models import Exported

MOST_NUMBERS, MOST_MODELS = 500_000, 20
# The page trains by SGD with a learning rate, and with its three other settings at 0.
_PLAIN_SGD = UpdateRule(
    optim.SGD.rule, optim.SGDSettings, (SettingKind.SHARED, *[SettingKind.ZERO] * 3)
)


@collector_paused
def playground(
    model: Module | Mapping[str, Module],
    X: object,
    D: object,
    loss: losses.Loss = losses.squared_error,
    lr: float = 0.1,
    batch_size: int | None = None,
    notation: str | Notation = "article",
) -> Page:
    """An offline page that trains `model` live, and shows any weight's step in a course's notation.

    `model` may be a dict of named models to choose from. None of them is changed. The page takes
    the steps of `tg.fit` with `optim.SGD(model.parameters(), lr)` and `shuffle=False`. It holds
    up to 20 models of 20,000 connections each, and data of 500,000 numbers.

    >>> from tinygrad_edu import datasets, nn
    >>> playground(nn.MLP(2, [4, 1], "tanh", seed=0), *datasets.xor())
    <Page: Playground. Write it to a file with .save("page.html")>
    """
    models = dict(model) if isinstance(model, Mapping) else {"model": model}
    course, lr = notation_named(notation), as_float(lr, "lr")
    if not 0 <= lr < math.inf:
        raise ValueError(f"lr must be 0 or more, not {lr}")
    if not callable(loss):
        raise TypeError(f"loss must be a function, not {loss!r}")
    if not 0 < len(models) <= MOST_MODELS:
        raise ValueError(f"a page takes from 1 to {MOST_MODELS} models, not {len(models)}")
    X, D = (list(each) if isinstance(each, Iterator) else each for each in (X, D))
    # Models that were fitted on other columns have their own table.
    tables: dict[tuple[str, ...] | None, Patterns] = {}
    entries, programs = [], []
    for name, each in models.items():
        if not isinstance(each, Module):
            raise TypeError(f"playground needs a model, such as nn.MLP(2, [4, 1]), not {each!r}")
        columns = each.column_names or column_names(X)
        key = columns if column_names(X) else None
        if key not in tables:
            tables[key] = _small(as_patterns(inputs_for(each, X), D))
        job = Objective(each, loss, tables[key])
        try:
            exported = Exported(job, course, columns)
        except ValueError as error:
            raise located(error, f"model {name!r}") if len(models) > 1 else error from None
        table = list(tables).index(key)
        entries.append({"name": printable(name), "table": table, **exported.data})
        programs.append(",\n".join(f"{k}:{code}" for k, code in exported.programs.items()))
    first = next(iter(tables.values()))
    rows = len(first.X)
    data = {
        "models": entries,
        "tables": [table.X.tolist() for table in tables.values()],
        "D": first.D.tolist(),
        "task": _task(loss, first.D),
        "targetNames": [printable(name) for name in column_names(D) or ()] or None,
        "loss": printable(getattr(loss, "__name__", "your own")),
        "lr": lr,
        "batch": rows if batch_size is None else min(as_count(batch_size, "batch_size"), rows),
        "sign": course.sign,
        "rateInChange": course.rate_in_change,
        "rate": to_simple_html(course.rate),
        "signal": to_simple_html(course.signal),
    }
    parts = {
        "MODELS": ",\n".join(f"{{{code}}}" for code in programs),
        "UPDATE": program(update_graph(_PLAIN_SGD)),
    }
    text = assembled(__package__, "playground", "Playground", data, **parts)
    return Page("Playground", lambda: text)


def _small(patterns: Patterns) -> Patterns:
    if (size := patterns.X.size + patterns.D.size) > MOST_NUMBERS:
        raise ValueError(
            f"data of {size:,} numbers is too large for a page: the limit is {MOST_NUMBERS:,}. "
            "Give it a sample of the rows"
        )
    return patterns


def _task(loss: object, D: Array) -> Literal["classes", "labels", "numbers"]:
    """A pattern's target is one class, a yes or a no for each of several labels, or numbers."""
    if loss in (losses.cross_entropy, losses.negative_log_likelihood):
        return "classes"
    if len(np.unique(D)) != 2:
        return "numbers"
    is_one_hot = ((D.max() == D).sum(axis=1) == 1).all()
    return "classes" if D.shape[1] == 1 or is_one_hot else "labels"
