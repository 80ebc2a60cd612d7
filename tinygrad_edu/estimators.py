"""`nn.MLP` as a scikit-learn classifier and regressor. They need the `sklearn` extra.

Pipelines, cross-validation, searches and metrics are scikit-learn's own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from . import losses, nn, optim
from .nn.arrays import predict_arrays
from .nn.layers import layer_arrays
from .support.arguments import as_count, as_float
from .support.errors import missing_extra
from .support.sequences import as_numpy, one_or_many
from .support.tables import Array, as_rows, require_aligned
from .training import fit

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise missing_extra("estimators", "scikit-learn", "sklearn") from error

__all__ = ["Classifier", "Regressor"]

_OUR_NAMES = {"identity": "linear", "logistic": "sigmoid"}
_SOLVERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": optim.Adam,
    "sgd": lambda params, **options: optim.SGD(params, momentum=0.9, nesterov=True, **options),
}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.alpha, self.batch_size = solver, alpha, batch_size
        self.learning_rate_init, self.max_iter = learning_rate_init, max_iter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _checked(self, X: Any, y: Any, **options: Any) -> tuple[Any, Any]:
        self.__dict__.pop("model_", None)  # or a failed fit would leave it with new classes
        require_aligned(X, y)
        X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, **options)
        y = as_numpy(y)
        return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y

    def _train(self, X: Any, D: Any, outputs: int, output: str, loss: Any) -> Self:
        if self.solver not in _SOLVERS:
            raise ValueError(f'solver must be "adam" or "sgd", not {self.solver!r}')
        if not (alpha := as_float(self.alpha, "alpha")) >= 0:
            raise ValueError(f"alpha must be 0 or more, not {alpha}")
        if not (rate := as_float(self.learning_rate_init, "learning_rate_init")) > 0:
            raise ValueError(f"learning_rate_init must be above 0, not {rate}")
        batch = 200 if self.batch_size == "auto" else as_count(self.batch_size, "batch_size")
        batch, epochs = min(batch, X.shape[0]), as_count(self.max_iter, "max_iter")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        hidden = one_or_many(self.hidden_layer_sizes, "hidden_layer_sizes")
        sizes = [*(as_count(size, "each of hidden_layer_sizes") for size in hidden), outputs]
        activation = _OUR_NAMES.get(self.activation, self.activation)

        # Softmax is put on afterwards: on logits, the same loss takes a quarter less time.
        last = "linear" if loss is losses.cross_entropy else output
        model = nn.MLP(X.shape[1], sizes, activation, last, seed=seed)
        optimizer = _SOLVERS[self.solver](model.parameters(), lr=rate, weight_decay=alpha / batch)
        optimizer.spare(neuron.b for layer in model.layers for neuron in layer.neurons)
        options: Any = {"epochs": epochs, "batch_size": batch, "seed": seed, "progress": False}
        history = fit(model, X, D, loss=loss, optimizer=optimizer, jit=True, **options)
        for neuron in model.layers[-1].neurons:
            neuron.activation = output
        model.gives_logits = False
        model.column_names = tuple(getattr(self, "feature_names_in_", ())) or None
        self.model_, self.loss_curve_, self.n_iter_ = model, history.loss, epochs
        self.loss_ = history.loss[-1]
        return self

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return as_rows(validate_data(self, X, accept_sparse="csr", reset=False), "X")

    def _nets(self, X: Any) -> Array:
        rows, (*hidden, last) = self._rows(X), layer_arrays(self.model_)
        nets = predict_arrays([*hidden, last._replace(activation="linear")], rows)
        return nets[:, 0] if nets.shape[1] == 1 else nets


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Like scikit-learn's `MLPClassifier`, but trained natively.

    After `fit`, `model_` is the `nn.MLP`, which gives probabilities, and `loss_curve_` has each
    epoch's loss. `activation` may also be any that `nn.MLP` takes. Where scikit-learn differs:

    - It may stop early. Here all `max_iter` epochs run.
    - It divides `alpha` by each batch's actual size. Here a short last batch counts as a full one.
    - Its loss includes the penalty, and this one does not.
    - It draws other weights from the same `random_state`.

    These of its arguments are absent: `solver="lbfgs"`, `learning_rate`, `power_t`, `shuffle`,
    `tol`, `verbose`, `warm_start`, `momentum`, `nesterovs_momentum`, `early_stopping`,
    `validation_fraction`, `beta_1`, `beta_2`, `epsilon`, `n_iter_no_change` and `max_fun`. The
    constant rate, shuffling, momentum and Adam's constants are as its defaults have them. There is
    no `partial_fit` and no `sample_weight`.

    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> Classifier((4,), learning_rate_init=0.1, random_state=0).fit(X, y).predict([[3]]).tolist()
    ['high']
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train from new weights, on a label for each row, or on a 0 or 1 for each of several."""
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self.is_multilabel_ = y.ndim > 1
        if self.is_multilabel_:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("y has several columns, so each must hold only 0 and 1")
            self.classes_ = np.arange(y.shape[1])
            return self._train(X, y, y.shape[1], "sigmoid", losses.log_loss)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if (count := len(self.classes_)) == 1:
            raise ValueError(f"y has only 1 class, {y[0]}, so there is nothing to tell apart")
        if count == 2:
            return self._train(X, indices, 1, "sigmoid", losses.log_loss)
        return self._train(X, indices, count, "softmax", losses.cross_entropy)

    def decision_function(self, X: Any) -> Array:
        """For each row, the net inputs of the output layer: the logits."""
        return self._nets(X)

    def predict_proba(self, X: Any) -> Array:
        """For each row, the probability of each of `classes_`."""
        rows = self._rows(X)
        chances = self.model_.predict(rows)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        """For each row, the likeliest label."""
        chances = self.predict_proba(X)
        if self.is_multilabel_:
            return (chances > 0.5).astype(int)
        return self.classes_[chances.argmax(axis=1)]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Like scikit-learn's `MLPRegressor`, but trained natively.

    It differs from scikit-learn's as `Classifier` does, and the same arguments are absent, as is
    `loss`. Also, `loss_` here is summed over the targets, where scikit-learn takes their mean: on
    two targets, it reports half of ours.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train from new weights, on one target for each row, or on several."""
        X, y = self._checked(X, y, y_numeric=True)
        return self._train(X, y, y.shape[1] if y.ndim > 1 else 1, "linear", losses.squared_error)

    def predict(self, X: Any) -> Array:
        """For each row, its target or targets."""
        return self._nets(X)
