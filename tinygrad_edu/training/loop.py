"""This is `fit`: the loop over epochs, and the reasons to stop it."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import losses, optim
from ..engine import Value
from ..nn import Model, Module
from ..support.arguments import as_count, as_float
from ..support.collector import collector_paused
from ..support.columns import by_name, column_names, inputs_for
from ..support.tables import Array, Patterns, as_patterns
from .divergence import warn_if_loss_ran_away
from .history import History
from .job import Job, Orders
from .progress import ProgressBar
from .trainer import Trainer

_ROWS_PER_RUN = 1 << 16  # native code is given short epochs many at a time, up to so many rows


def fit(
    model: Model,
    X: ArrayLike,
    D: ArrayLike,
    *,
    loss: losses.Loss = losses.squared_error,
    optimizer: optim.Optimizer | None = None,
    epochs: int = 100,
    batch_size: int | None = None,
    reduction: str = "mean",
    shuffle: bool = True,
    seed: int | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    patience: int | None = None,
    stop_at: float | None = None,
    schedule: Callable[[int], float] | None = None,
    callback: Callable[[int, History], object] | None = None,
    progress: bool | None = None,
    jit: bool = False,
) -> History:
    """Train `model` on the patterns `X` and the targets `D`, and return the `History` of the loss.

    - The first axis of `X` and of `D` counts the patterns. An epoch is one pass over all of them.
    - `loss(out, d)` is for one pattern. `optimizer` is Adam at rate 0.01 unless given.
    - `batch_size=1` is on-line learning, and `None` one batch of all rows. A batch's gradients
      are averaged, or added with `reduction="sum"`, as in the article.
    - Each epoch takes the rows in a new order, unless `shuffle` is False. `seed` fixes those
      orders; with none, `random.seed` governs.
    - `validation=(X, D)` is scored after each epoch. With `patience`, training stops after that
      many epochs without a new best score, and the model ends with its best weights.
    - `stop_at` ends training at the first epoch whose loss is that low.
    - `schedule(epoch)` gives each epoch's learning rate. `callback(epoch, history)` runs after
      each epoch, and stops training by returning True. Epochs count from 0.
    - `progress` shows a bar; by default, only on long work at a terminal or in a notebook.
    - A model that is fitted on a DataFrame keeps its `column_names`, and takes columns by name.
    - If the loss ends a million times above where it began, a `RuntimeWarning` says so.
    - `jit=True` runs the same training in native code.

    >>> from tinygrad_edu import nn
    >>> model = nn.MLP(1, [1], seed=0)
    >>> history = fit(model, [0, 1, 2], [1, 3, 5], optimizer=optim.SGD(model.parameters(), 0.5))
    >>> model.predict([10]).round(3).tolist()
    [[21.0]]
    """
    # Check everything before any weight moves.
    _require_function(loss, "loss")
    if schedule is not None:
        _require_function(schedule, "schedule")
    if callback is not None:
        _require_function(callback, "callback")
    if reduction not in ("mean", "sum"):
        raise ValueError(f'reduction must be "mean" or "sum", not {reduction!r}')
    if patience is not None and validation is None:
        raise ValueError("patience watches the validation loss: give validation=(X, D) too")
    names = getattr(model, "column_names", None) or column_names(X)
    training = as_patterns(inputs_for(model, X), D)
    rows = len(training.X)
    if isinstance(model, type) or not (callable(model) and hasattr(model, "parameters")):
        raise TypeError(f"fit needs a model, such as nn.MLP(2, [4, 1]), not {model!r}")
    parameters = list(model.parameters())
    job = Job(
        model,
        loss,
        training,
        None if validation is None else _validation_set(validation, training, names, D),
        optimizer=_checked_optimizer(optimizer, parameters),
        batch_size=rows if batch_size is None else min(as_count(batch_size, "batch_size"), rows),
        reduction=reduction,
        is_watched=callback is not None or schedule is not None,
    )
    epochs = as_count(epochs, "epochs", 0)
    seed = None if seed is None else as_count(seed, "seed", 0)
    options = _EpochOptions(
        patience=None if patience is None else as_count(patience, "patience"),
        stop_at=-math.inf if stop_at is None else as_float(stop_at, "stop_at"),
        schedule=schedule,
        callback=callback,
    )
    shuffler = None
    if shuffle and job.steps_per_epoch > 1:  # within one batch, the order makes no difference
        shuffler = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    _check_targets(job, jit)

    epochs_at_once = 1
    if jit and validation is None and not job.is_watched:  # nothing has to run between epochs
        epochs_at_once = max(1, _ROWS_PER_RUN // rows)
    all_orders = _orders(rows, epochs, epochs_at_once, shuffler)

    with contextlib.closing(ProgressBar(progress, epochs * rows)) as bar:
        trainer = _start_trainer(job, parameters, jit, bar)
        start = trainer.stepper.snapshot()
        with _tidying_up(trainer, start, names):
            history = _run_epochs(trainer, all_orders, options, bar)
            if not history.loss:
                return history
            last_loss = history.loss[-1]
            if patience is not None and history.best_epoch is not None:
                last_loss = history.loss[history.best_epoch]  # the model is back at that epoch
            first_loss = _starting_loss(trainer, start.weights, history.loss[0], last_loss)
    warn_if_loss_ran_away(first_loss, last_loss)
    return history


def _check_targets(job: Job, jit: bool) -> None:
    """Check the targets. That runs the model, which must not outgrow the limits of `jit`."""
    if not jit:
        job.check_targets()
        return
    from ..native.limits import check_size, counting_nodes  # `native` loads only when needed

    check_size(nodes=job.training.X.shape[1])
    with counting_nodes():
        job.check_targets()


class _EpochOptions(NamedTuple):
    """These are the arguments of `fit` that act between one epoch and the next."""

    patience: int | None
    stop_at: float  # −inf, if there is no such goal
    schedule: Callable[[int], float] | None
    callback: Callable[[int, History], object] | None


def _run_epochs(
    trainer: Trainer, all_orders: Iterator[Orders], options: _EpochOptions, bar: ProgressBar
) -> History:
    """Train until the orders run out, or there is a reason to stop."""
    job, stepper = trainer.job, trainer.stepper
    history = History()
    best: optim.State | None = None
    for orders in all_orders:
        if options.schedule is not None:
            if not stepper.can_ignore(options.schedule):
                stepper.store()
            job.optimizer.lr = options.schedule(len(history.loss))
        history.loss += trainer.run(orders, options.stop_at)
        epoch = len(history.loss) - 1
        bar.show_epoch(history)

        if job.validation is not None:
            score = trainer.mean_loss(job.validation)
            if history.best_epoch is None or score < history.validation_loss[history.best_epoch]:
                history.best_epoch = epoch
                if options.patience is not None:
                    best = stepper.snapshot()
            history.validation_loss.append(score)

        reason = _reason_to_stop(trainer, history, epoch, options)
        if reason is not None:
            history.stopped_by = reason
            break
    if best is not None:
        trainer.rewind_to(best)
    return history


def _reason_to_stop(
    trainer: Trainer, history: History, epoch: int, options: _EpochOptions
) -> str | None:
    """Run the callback. Return the name of the option that ends training here, if one does."""
    if options.callback is not None:
        trainer.stepper.store()
        answer = options.callback(epoch, history)
        if answer is True or answer is np.True_:  # not just anything true, such as a new plot
            return "callback"
    if history.loss[-1] <= options.stop_at:
        return "stop_at"
    if options.patience is not None and epoch - (history.best_epoch or 0) >= options.patience:
        return "patience"
    return None


def _orders(
    rows: int, epochs: int, epochs_at_once: int, shuffler: np.random.Generator | None
) -> Iterator[Orders]:
    """Yield the order of the rows for each epoch, with `epochs_at_once` epochs to an array."""
    in_order = np.arange(rows, dtype=np.int64)
    for epochs_done in range(0, epochs, epochs_at_once):
        count = min(epochs_at_once, epochs - epochs_done)
        orders = np.tile(in_order, (count, 1))  # (count, rows)
        if shuffler is not None:
            shuffler.permuted(orders, axis=1, out=orders)
        yield orders


# These helpers check the arguments.


def _require_function(function: object, name: str) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function, not {function!r}")


def _checked_optimizer(optimizer: object, parameters: list[Value]) -> optim.Optimizer:
    if optimizer is None:
        return optim.Adam(parameters, lr=0.01)
    if not isinstance(optimizer, optim.Optimizer):
        raise TypeError(
            f"optimizer must be like optim.SGD(model.parameters(), lr=0.1), not {optimizer!r}"
        )
    starts_alike = parameters[:1] == optimizer.params[:1]  # then there is no need for a set
    if not starts_alike and set(parameters).isdisjoint(optimizer.params):
        raise ValueError("the optimizer holds none of this model's parameters: make it a new one")
    return optimizer


def _validation_set(
    validation: object, training: Patterns, input_names: tuple[str, ...] | None, training_D: object
) -> Patterns:
    """Return the pair `(X, D)` to validate on, with its columns in the training set's order."""
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X, D), of rows kept out of training")
    X, D = validation
    if column_names(X):
        X = by_name(X, input_names, "validation X")
    if column_names(D):
        D = by_name(D, column_names(training_D), "validation D")
    patterns = as_patterns(X, D, "validation ")
    for name, found, wanted in (("X", patterns.X, training.X), ("D", patterns.D, training.D)):
        if found.shape[1] != wanted.shape[1]:
            raise ValueError(
                f"validation {name} has {found.shape[1]} columns, but {name} has {wanted.shape[1]}"
            )
    if (patterns.x_shape, patterns.d_shape) != (training.x_shape, training.d_shape):
        raise ValueError(
            f"a validation pattern and its target have the shapes {patterns.x_shape} and "
            f"{patterns.d_shape}, but in training {training.x_shape} and {training.d_shape}"
        )
    return patterns


# These helpers run before the epochs and after them.


@collector_paused
def _start_trainer(job: Job, parameters: list[Value], jit: bool, bar: ProgressBar) -> Trainer:
    job.adopt(job.optimizer.params)
    job.adopt(parameters)  # the optimizer may hold only some of the model's
    return Trainer(job, jit, bar.advance)


@contextlib.contextmanager
def _tidying_up(
    trainer: Trainer, start: optim.State, names: tuple[str, ...] | None
) -> Iterator[None]:
    """Tell the model what it is fitted on. However training ends, leave the model in good order.

    It then has the weights of a whole step, and each `.grad` is as it was before.
    """
    job, model = trainer.job, trainer.job.model
    if isinstance(model, Module):
        names_before, gave_logits = model.column_names, model.gives_logits
        facts = losses.facts_of(job.loss)
        model.column_names = names
        model.gives_logits = None if facts is None else facts.takes_logits
    try:
        yield
    except (ValueError, IndexError, TypeError):
        # If the model or the loss refuses a row, it does so in the first epoch. Undo that epoch.
        if trainer.steps_done <= job.steps_per_epoch:
            trainer.rewind_to(start)
            if isinstance(model, Module):
                model.column_names, model.gives_logits = names_before, gave_logits
        raise
    finally:
        trainer.stepper.store()
        for leaf, gradient in job.leaves.items():
            leaf.grad = gradient


def _starting_loss(trainer: Trainer, start_weights: Array, first: float, last: float) -> float:
    """Return the loss at which training began. `first` and `last` are those of two epochs.

    Usually `first` will do. But an epoch of many steps can run away all by itself, and then the
    loss must be measured at the starting weights. That takes a pass over the data, so it is done
    only if the loss has not fallen and the weights have grown tenfold.
    """
    if trainer.job.steps_per_epoch == 1 or last < first:
        return first
    largest_before = max(1.0, np.abs(start_weights).max())
    if np.abs(trainer.stepper.snapshot().weights).max() < 10 * largest_before:
        return first
    try:
        return min(first, trainer.training_loss_at(start_weights))
    except (ArithmeticError, ValueError):  # most rows have never met those weights
        return first
