"""Learning curves and decision boundaries, drawn with matplotlib (the `plot` extra)."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import ops
from .core.numpy_functions import for_numpy
from .support.arguments import as_count
from .support.columns import column_names, inputs_for
from .support.errors import missing_extra
from .support.sequences import one_or_many
from .support.tables import as_patterns

__all__ = ["decision_boundary", "learning_curves"]

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
_MARKERS = "o^sDvPX"


def learning_curves(history: Any, ax: Any = None, label: str | None = None) -> Any:
    """Plot the loss per epoch, and the validation loss if there is one. Return the axes."""
    ax = _axes(ax)
    curves = ((history.loss, "training", "-"), (history.validation_loss, "validation", "--"))
    for curve, name, style in curves:
        if curve:
            full_name = f"{label}, {name}" if label and history.validation_loss else label or name
            marker = "." if len(curve) < 30 else None
            ax.plot(range(1, len(curve) + 1), curve, style, marker=marker, label=full_name)
    values = [value for line in ax.lines for value in line.get_ydata()]
    is_wide = bool(values) and 0 < 10 * min(values) < max(values)
    ax.set(xlabel="epoch", ylabel="mean loss", yscale="log" if is_wide else "linear")
    ax.xaxis.get_major_locator().set_params(integer=True)
    if ax.lines:
        ax.legend()
    return ax


def decision_boundary(
    model: Any, X: Any, D: Any, ax: Any = None, threshold: float | None = None, steps: int = 200
) -> Any:
    """Plot the data over the classes that a two-input model gives the plane. Return the axes.

    With several outputs the largest wins. One output is cut at `threshold`. By default that is 0.5
    for a sigmoid, 0 for a logit, and else halfway between the two targets. `fit` tells a model
    whether it gives logits. Without that, they are recognised by straying far from the targets.
    """
    X = inputs_for(model, X)
    points, targets, *_ = as_patterns(X, D)
    if points.shape[1] != 2:
        raise ValueError(f"a decision boundary needs two columns in X, not {points.shape[1]}")
    classes = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0]
    margin = 0.15 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    xs, ys = np.meshgrid(*np.linspace(low, high, as_count(steps, "steps", 2)).T)
    grid = for_numpy(np.column_stack([xs.ravel(), ys.ravel()]), column_names(X))
    outputs = model.predict(grid).T.reshape(-1, *xs.shape)
    names = np.unique(classes)
    if len(outputs) == 1:
        if len(names) > 2:
            raise ValueError(
                f"one output can tell two classes apart, but D has {len(names)} values"
            )
        cut = (
            _threshold(model, for_numpy(points, column_names(X)), names)
            if threshold is None
            else threshold
        )
        outputs = np.stack([np.full_like(xs, cut), outputs[0]])
    else:
        names = np.arange(len(outputs))

    ax = _axes(ax)
    for k, score in enumerate(outputs):
        lead = score - np.delete(outputs, k, axis=0).max(axis=0)
        if lead.max() > 0:
            ax.contourf(xs, ys, lead, [0, np.inf], colors=[_COLOURS[k % len(_COLOURS)]], alpha=0.2)
            if lead.min() < 0:
                ax.contour(xs, ys, lead, [0], colors="#333333", linewidths=1)
    for k, name in enumerate(names):
        style = {"color": _COLOURS[k % len(_COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}
        ax.scatter(*points[classes == name].T, edgecolors="white", label=f"{name:g}", **style)
    x_name, y_name = (str(name).replace("$", r"\$") for name in getattr(X, "columns", ("x₁", "x₂")))
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.legend(title="class")
    return ax


def _threshold(model: Any, points: Any, targets: Any) -> float:
    out = one_or_many(model(points[0].tolist()), "the model")[0] if callable(model) else None
    op, spread = getattr(out, "op", None), targets[-1] - targets[0]
    if op is ops.sigmoid:
        return 0.5
    middle = float(targets[0] + spread / 2)
    gives_logits = getattr(model, "gives_logits", None)
    if gives_logits is None:
        gives_logits = op is not ops.tanh and np.abs(model.predict(points) - middle).max() >= spread
    return 0.0 if gives_logits else middle


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise missing_extra("Plotting", "matplotlib", "plot") from error
    return pyplot.subplots(layout="constrained")[1]
