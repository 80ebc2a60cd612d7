"""fit: the loop over epochs, and the reasons to stop it."""

from __future__ import annotations

import contextlib
import math
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import losses, optim
from ..engine import Value
from ..nn import Module
from ..support.arguments import as_count, as_float
from ..support.columns import column_names, inputs_for
from ..support.tables import as_patterns
from .history import History
from .job import Job, Orders, as_validation
from .trainer import DIVERGENCE_ADVICE, Trainer

_ROWS_PER_RUN = 1 << 16  # short epochs are handed over many at a time, for native code's sake
_SECONDS_BEFORE_BAR = 2.0
_MOST_GROWTH = 1e6  # of the loss, from the first epoch to the last


def fit(
    model: Any,
    X: Any,
    D: Any,
    *,
    loss: Callable[[Any, Any], Any] = losses.squared_error,
    optimizer: optim.Optimizer | None = None,
    epochs: int = 100,
    batch_size: int | None = None,
    reduction: str = "mean",
    shuffle: bool = True,
    seed: int | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    stop_at: float | None = None,
    schedule: Callable[[int], float] | None = None,
    callback: Callable[[int, History], Any] | None = None,
    progress: bool | None = None,
    jit: bool = False,
) -> History:
    """Train `model` on the patterns `X` and the targets `D`. The first axis of each counts them.

    - `loss(out, d)` is for one pattern. `optimizer` is Adam at rate 0.01 unless given.
    - `batch_size=1` is on-line learning, and `None` one batch of all rows. A batch's gradients
      are averaged, or added with `reduction="sum"`, as in the article.
    - `seed` fixes the shuffling; with none, `random.seed` governs.
    - `validation=(X, D)` is scored after each epoch. With `patience`, training stops after that
      many epochs without a new best score, and the model ends with its best weights.
    - `stop_at` ends training at the first epoch whose loss is that low.
    - `schedule(epoch)` gives each epoch's learning rate. `callback(epoch, history)` runs after
      each epoch, and stops training by returning True. Epochs count from 0.
    - `progress` shows a bar; by default, only on long work at a terminal or in a notebook.
    - A model that is fitted on a DataFrame keeps its `column_names`, and takes columns by name.
    - If the loss ends a million times above its first epoch's, a `RuntimeWarning` says so.
    - `jit=True` runs the same training in native code.

    >>> from tinygrad_edu import nn
    >>> model = nn.MLP(1, [1], seed=0)
    >>> history = fit(model, [0, 1, 2], [1, 3, 5], optimizer=optim.SGD(model.parameters(), 0.5))
    >>> model.predict([10]).round(3).tolist()
    [[21.0]]
    """
    for name, function in (("loss", loss), ("schedule", schedule), ("callback", callback)):
        if not callable(function) and (function is not None or name == "loss"):
            raise TypeError(f"{name} must be a function, not {function!r}")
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
        parameters,
        loss,
        _checked_optimizer(optimizer, parameters),
        training,
        None if validation is None else as_validation(validation, names, D, training),
        rows if batch_size is None else min(as_count(batch_size, "batch_size"), rows),
        reduction,
        callback is not None or schedule is not None,
    )
    epochs = as_count(epochs, "epochs", 0)
    patience = None if patience is None else as_count(patience, "patience")
    target = -math.inf if stop_at is None else as_float(stop_at, "stop_at")
    one_by_one = not jit or any(option is not None for option in (validation, schedule, callback))
    orders = _orders(job, epochs, 1 if one_by_one else max(1, _ROWS_PER_RUN // rows), shuffle, seed)
    job.check_targets()

    history = History()
    with _progress_bar(progress, epochs * rows) as bar:
        trainer = Trainer(job, jit, bar.update if bar is not None else lambda patterns: None)
        best = None
        with _tidied_up(trainer, {"column_names": names, "gives_logits": _takes_logits(loss)}):
            for block in orders:
                if schedule is not None:
                    if not trainer.stepper.can_ignore(schedule):
                        trainer.stepper.store()
                    job.optimizer.lr = schedule(len(history.loss))
                history.loss += trainer.run(block, target)
                epoch = len(history.loss) - 1
                if bar is not None:
                    bar.set_postfix_str(f"epoch {epoch + 1}, loss {history.loss[-1]:.4g}", False)
                if job.validation is not None:
                    _record_score(history, trainer.score(job.validation))
                    if patience is not None and history.best_epoch == epoch:
                        best = trainer.stepper.snapshot()
                if callback is not None and _asks_to_stop(callback, trainer, history):
                    history.stopped_by = "callback"
                elif history.loss[-1] <= target:
                    history.stopped_by = "stop_at"
                elif patience is not None and epoch - (history.best_epoch or 0) >= patience:
                    history.stopped_by = "patience"
                else:
                    continue
                break
            if best is not None:
                trainer.rewind_to(best)
    if history.loss:
        _warn_if_diverged(
            history.loss[0], history.loss[-1 if best is None else history.best_epoch or 0]
        )
    return history


def _checked_optimizer(optimizer: Any, parameters: list[Value]) -> optim.Optimizer:
    if optimizer is None:
        return optim.Adam(parameters, lr=0.01)
    if not isinstance(optimizer, optim.Optimizer):
        raise TypeError(
            f"optimizer must be like optim.SGD(model.parameters(), lr=0.1), not {optimizer!r}"
        )
    if parameters[:1] != optimizer.params[:1] and set(parameters).isdisjoint(optimizer.params):
        raise ValueError("the optimizer holds none of this model's parameters: make it a new one")
    return optimizer


def _takes_logits(loss: Any) -> bool | None:
    """Whether the outputs will be logits, or imitate the targets. A user's loss does not say."""
    facts = losses.facts_of(loss)
    return None if facts is None else facts.takes_logits


def _warn_if_diverged(first: float, last: float) -> None:
    """A loss can run away for a long time before it overflows."""
    if last > _MOST_GROWTH * abs(first) > 0:
        warnings.warn(
            f"training diverged: the loss grew from {first:.3g} in the first epoch to {last:.3g}. "
            f"{DIVERGENCE_ADVICE}",
            RuntimeWarning,
            stacklevel=3,
        )


def _orders(job: Job, epochs: int, at_once: int, shuffle: bool, seed: Any) -> Iterator[Orders]:
    """The order of the rows for each epoch, `at_once` epochs to an array."""
    rows = np.arange(len(job.training.X), dtype=np.int64)
    blocks = (np.tile(rows, (min(at_once, epochs - i), 1)) for i in range(0, epochs, at_once))
    seed = None if seed is None else as_count(seed, "seed", 0)
    if not shuffle or job.batch_size == len(rows):  # within one batch, order makes no difference
        return blocks
    generator = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    return (generator.permuted(block, axis=1, out=block) for block in blocks)


def _record_score(history: History, score: float) -> None:
    if history.best_epoch is None or score < history.validation_loss[history.best_epoch]:
        history.best_epoch = len(history.validation_loss)
    history.validation_loss.append(score)


def _asks_to_stop(callback: Callable[..., Any], trainer: Trainer, history: History) -> bool:
    trainer.stepper.store()
    answer = callback(len(history.loss) - 1, history)
    return answer is True or answer is np.True_


@contextlib.contextmanager
def _tidied_up(trainer: Trainer, learned: dict[str, Any]) -> Iterator[None]:
    """However training ends, leave whole weights in the model, and the gradients as they were."""
    start, model = trainer.stepper.snapshot(), trainer.job.model
    known = {name: getattr(model, name) for name in learned if isinstance(model, Module)}
    for name in known:
        setattr(model, name, learned[name])
    try:
        yield
    except (ValueError, IndexError, TypeError):
        # A row that only the model or the loss can refuse shows in the first epoch: undo that.
        if trainer.steps_done <= trainer.job.steps_per_epoch:
            trainer.rewind_to(start)
            for name, before in known.items():
                setattr(model, name, before)
        raise
    finally:
        trainer.stepper.store()
        for leaf, gradient in trainer.job.leaves.items():
            leaf.grad = gradient


def _progress_bar(wanted: bool | None, patterns: int) -> Any:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        return contextlib.nullcontext()
    from tqdm import tqdm

    delay = 0.0 if wanted else _SECONDS_BEFORE_BAR
    return tqdm(total=patterns, unit=" patterns", unit_scale=True, delay=delay)
