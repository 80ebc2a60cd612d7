"""These draw learning curves and decision boundaries with matplotlib (the `plot` extra)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import ops
from .core.numpy_functions import for_numpy
from .support.arguments import as_count
from .support.columns import column_names, inputs_for
from .support.errors import missing_extra
from .support.sequences import one_or_many
from .support.tables import Array, as_patterns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .training import History

__all__ = ["decision_boundary", "learning_curves"]

# This is Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
_MARKERS = "o^sDvPX"


class Predictor(Protocol):
    """This is anything with a `predict` method, such as a Module."""

    def predict(self, X: Array, /) -> Array:
        """Return the outputs for each row."""


def learning_curves(history: History, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the loss per epoch, and the validation loss if there is one. Return the axes.

    To compare several runs, give them all the same axes `ax`, and each a `label` for the legend.
    """
    ax = _new_axes() if ax is None else ax
    if history.validation_loss:
        prefix = f"{label}, " if label else ""
        _plot_curve(ax, history.loss, f"{prefix}training", "-")
        _plot_curve(ax, history.validation_loss, f"{prefix}validation", "--")
    else:
        _plot_curve(ax, history.loss, label or "training", "-")

    # A log scale suits losses that are positive and span more than a factor of 10.
    shown = [loss for line in ax.lines for loss in np.ravel(line.get_ydata())]
    is_wide = len(shown) > 0 and 0 < 10 * min(shown) < max(shown)
    ax.set(xlabel="epoch", ylabel="mean loss", yscale="log" if is_wide else "linear")
    ax.locator_params(axis="x", integer=True)
    if ax.lines:
        ax.legend()
    return ax


def _plot_curve(ax: Axes, losses: list[float], label: str, line_style: str) -> None:
    if losses:
        marker = "." if len(losses) < 30 else None
        ax.plot(range(1, len(losses) + 1), losses, line_style, marker=marker, label=label)


def decision_boundary(
    model: Predictor,
    X: ArrayLike,
    D: ArrayLike,
    ax: Axes | None = None,
    threshold: float | None = None,
    steps: int = 200,
) -> Axes:
    """Colour the plane by the class that a two-input model gives each point. Return the axes.

    The data `X`, with its classes `D`, is plotted on top. The model is run on a grid of `steps` by
    `steps` points. It draws on `ax`, or on a new figure.

    With several outputs the largest wins. One output is cut at `threshold`. By default that is 0.5
    for a sigmoid, 0 for a logit, and else halfway between the two targets. `fit` tells a model
    whether it gives logits. Without that, they are recognised by straying far from the targets.
    """
    X = inputs_for(model, X)
    patterns = as_patterns(X, D)
    points = patterns.X  # (rows, 2)
    if points.shape[1] != 2:
        raise ValueError(f"a decision boundary needs two columns in X, not {points.shape[1]}")
    is_one_hot = patterns.D.shape[1] > 1
    point_classes = patterns.D.argmax(axis=1) if is_one_hot else patterns.D[:, 0]

    xs, ys = _grid_around(points, as_count(steps, "steps", 2))  # (steps, steps) each
    grid = for_numpy(np.column_stack([xs.ravel(), ys.ravel()]), column_names(X))
    scores = model.predict(grid).T.reshape(-1, *xs.shape)  # (outputs, steps, steps)
    if len(scores) > 1:
        classes = np.arange(len(scores), dtype=np.float64)
    else:
        classes = np.unique(point_classes).astype(np.float64)
        if len(classes) > 2:
            raise ValueError(
                f"one output can tell two classes apart, but D has {len(classes)} values"
            )
        if threshold is None:
            threshold = _default_threshold(model, for_numpy(points, column_names(X)), classes)
        # The first class gets the threshold as its score, so it wins where the output is lower.
        scores = np.stack([np.full_like(xs, threshold), scores[0]])

    ax = _new_axes() if ax is None else ax
    _shade_regions(ax, xs, ys, scores)
    for k, each_class in enumerate(classes):
        x, y = points[point_classes == each_class].T
        marker = _MARKERS[k % len(_MARKERS)]
        ax.scatter(
            x, y, color=_colour(k), marker=marker, edgecolors="white", label=f"{each_class:g}"
        )
    x_name, y_name = column_names(X) or ("x₁", "x₂")
    ax.set(xlabel=_plain_text(x_name), ylabel=_plain_text(y_name))
    ax.legend(title="class")
    return ax


def _grid_around(points: Array, steps: int) -> tuple[Array, Array]:
    """Return the x and the y of each point of a grid that covers these points, with a margin."""
    spans = np.ptp(points, axis=0)
    margins = 0.15 * np.where(spans > 0, spans, 1.0)
    low = points.min(axis=0) - margins
    high = points.max(axis=0) + margins
    xs, ys = np.meshgrid(np.linspace(low[0], high[0], steps), np.linspace(low[1], high[1], steps))
    return xs, ys


def _default_threshold(model: Predictor, points: Array, classes: Array) -> float:
    """Return where to cut a lone output, judging by the op that makes it and by the two classes."""
    last_op = None
    if callable(model):
        out = one_or_many(model(points[0].tolist()), "the model")[0]
        last_op = getattr(out, "op", None)
    if last_op is ops.sigmoid:
        return 0.5
    gap = classes[-1] - classes[0]
    middle = float(classes[0] + gap / 2)
    gives_logits = getattr(model, "gives_logits", None)
    if gives_logits is None and last_op is not ops.tanh:
        gives_logits = np.abs(model.predict(points) - middle).max() >= gap
    return 0.0 if gives_logits else middle


def _shade_regions(ax: Axes, xs: Array, ys: Array, scores: Array) -> None:
    """Shade and outline the region where each class has the highest score."""
    for k, score in enumerate(scores):
        best_rival = np.delete(scores, k, axis=0).max(axis=0)
        lead = score - best_rival
        if lead.max() > 0:
            ax.contourf(xs, ys, lead, [0, np.inf], colors=[_colour(k)], alpha=0.2)
            if lead.min() < 0:
                ax.contour(xs, ys, lead, [0], colors="#333333", linewidths=1)


def _colour(k: int) -> str:
    return _COLOURS[k % len(_COLOURS)]


def _plain_text(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads text between dollar signs as a formula


def _new_axes() -> Axes:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise missing_extra("Plotting", "matplotlib", "plot") from error
    _, ax = pyplot.subplots(layout="constrained")
    return ax
