"""`playground` checks what is asked for, and puts the page together."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from .... import losses, optim
from ....native.compiler.updates import SettingKind, UpdateRule, update_graph
from ....nn import Module
from ....sheet.notation import Notation, notation_named
from ....sheet.writing.markup import printable, to_simple_html
from ....support.arguments import as_count, as_float
from ....support.collector import collector_paused
from ....support.columns import column_names, inputs_for
from ....support.tables import Array, Patterns, as_patterns
from ....training.objective import Objective, located
from ..page import Page, assembled
from .exported_model import ExportedModel
from .javascript import program

MOST_NUMBERS = 500_000
MOST_MODELS = 20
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
    """Return an offline page that trains `model` live, and shows any weight's step.

    `model` may be a dict of named models to choose from. None of them is changed. `X`, `D`, `loss`
    and `batch_size` are as for `tg.fit`, and the page takes the steps that `tg.fit` would with
    `optim.SGD(model.parameters(), lr)` and `shuffle=False`. The formulas are in the course's
    `notation`. A page holds up to 20 models of 20,000 connections each, and 500,000 numbers.

    >>> from tinygrad_edu import datasets, nn
    >>> playground(nn.MLP(2, [4, 1], "tanh", seed=0), *datasets.xor())
    <Page: Playground. Write it to a file with .save("page.html")>
    """
    course = notation_named(notation)
    lr = as_float(lr, "lr")
    if not 0 <= lr < math.inf:
        raise ValueError(f"lr must be 0 or more, not {lr}")
    if not callable(loss):
        raise TypeError(f"loss must be a function, not {loss!r}")
    models = _named_models(model)
    # Each model may read the data again, which an iterator would not allow.
    X = list(X) if isinstance(X, Iterator) else X
    D = list(D) if isinstance(D, Iterator) else D

    tables = _Tables(X, D)
    entries = []
    programs = []
    for name, module in models.items():
        index = tables.index_for(module)
        objective = Objective(module, loss, tables.patterns[index])
        try:
            exported = ExportedModel(objective, course, module.column_names or column_names(X))
        except ValueError as error:
            raise located(error, f"model {name!r}") if len(models) > 1 else error from None
        entries.append({"name": printable(name), "table": index, **exported.data})
        programs.append(exported.javascript())

    targets = tables.patterns[0].D
    batch_size = len(targets) if batch_size is None else as_count(batch_size, "batch_size")
    data = {
        "models": entries,
        "tables": [patterns.X.tolist() for patterns in tables.patterns],
        "D": targets.tolist(),
        "task": _task(loss, targets),
        "targetNames": [printable(name) for name in column_names(D) or ()] or None,
        "loss": printable(getattr(loss, "__name__", "your own")),
        "lr": lr,
        "batch": min(batch_size, len(targets)),
        "sign": course.sign,
        "rateInChange": course.rate_in_change,
        "rate": to_simple_html(course.rate),
        "signal": to_simple_html(course.signal),
    }
    parts = {"MODELS": ",\n".join(programs), "UPDATE": program(update_graph(_PLAIN_SGD))}
    text = assembled(__package__, "playground", "Playground", data, **parts)
    return Page("Playground", lambda: text)


def _named_models(model: Module | Mapping[str, Module]) -> dict[str, Module]:
    models = dict(model) if isinstance(model, Mapping) else {"model": model}
    if not 0 < len(models) <= MOST_MODELS:
        raise ValueError(f"a page takes from 1 to {MOST_MODELS} models, not {len(models)}")
    for module in models.values():
        if not isinstance(module, Module):
            raise TypeError(f"playground needs a model, such as nn.MLP(2, [4, 1]), not {module!r}")
    return models


class _Tables:
    """The page's data. Models that were fitted on other columns of X each get their own table."""

    def __init__(self, X: object, D: object) -> None:
        self.X = X
        self.D = D
        self.patterns: list[Patterns] = []
        self._index_of: dict[tuple[str, ...] | None, int] = {}  # by the names of the columns

    def index_for(self, model: Module) -> int:
        """Return the index of this model's table in `patterns`, and add the table if it is new."""
        columns = column_names(self.X)
        if columns and model.column_names:
            columns = model.column_names
        if columns not in self._index_of:
            patterns = as_patterns(inputs_for(model, self.X), self.D)
            _require_small(patterns)
            self._index_of[columns] = len(self.patterns)
            self.patterns.append(patterns)
        return self._index_of[columns]


def _require_small(patterns: Patterns) -> None:
    size = patterns.X.size + patterns.D.size
    if size > MOST_NUMBERS:
        raise ValueError(
            f"data of {size:,} numbers is too large for a page: the limit is {MOST_NUMBERS:,}. "
            "Give it a sample of the rows"
        )


def _task(loss: object, D: Array) -> Literal["classes", "labels", "numbers"]:
    """Say what a target is: one class, a yes or a no for each of several labels, or numbers."""
    if loss in (losses.cross_entropy, losses.negative_log_likelihood):
        return "classes"
    if len(np.unique(D)) != 2:
        return "numbers"
    is_one_hot = ((D.max() == D).sum(axis=1) == 1).all()
    return "classes" if D.shape[1] == 1 or is_one_hot else "labels"
