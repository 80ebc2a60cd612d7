"""These wrap `nn.MLP` as a scikit-learn classifier and regressor. They need the `sklearn` extra.

Pipelines, cross-validation, searches and metrics are scikit-learn's own. It has no type
annotations, so each class that derives from one of its classes needs a `type: ignore`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import losses, nn, optim
from .nn.activations import Activation
from .nn.arrays import predict_arrays
from .nn.layers import layer_arrays
from .support.arguments import as_count, as_float
from .support.errors import missing_extra
from .support.sequences import as_numpy, one_or_many
from .support.tables import Array, as_rows, require_aligned
from .training import fit

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise missing_extra("estimators", "scikit-learn", "sklearn") from error

__all__ = ["Classifier", "Regressor"]

_OUR_ACTIVATION_NAMES = {"identity": "linear", "logistic": "sigmoid"}  # from scikit-learn's
_AUTO_BATCH_SIZE = 200


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """This is what the classifier and the regressor share."""

    def __init__(
        self,
        hidden_layer_sizes: Iterable[int] | int = (100,),
        activation: Activation = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        # scikit-learn requires that these are stored as they are, and are checked only in `fit`.
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _begin_fit(self, X: ArrayLike, y: ArrayLike, y_numeric: bool) -> tuple[Array, Array]:
        """Forget any earlier model, and return the data as scikit-learn's checks leave it."""
        self.__dict__.pop(
            "model_", None
        )  # or a fit that fails would leave it beside new `classes_`
        require_aligned(X, y)
        inputs, targets = validate_data(
            self, X, y, accept_sparse="csr", multi_output=True, y_numeric=y_numeric
        )
        targets = as_numpy(targets)
        if targets.shape[1:] == (1,):
            targets = column_or_1d(targets, warn=True)
        return inputs, targets

    def _train(self, X: Array, D: ArrayLike, nout: int, output: str, loss: losses.Loss) -> Self:
        """Train a new MLP, whose last layer has `nout` units and the activation `output`."""
        rows, nin = X.shape
        if self.batch_size == "auto":
            batch_size = min(_AUTO_BATCH_SIZE, rows)
        else:
            batch_size = min(as_count(self.batch_size, "batch_size"), rows)
        epochs = as_count(self.max_iter, "max_iter")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))

        # Softmax is put on after training, since the same loss takes a quarter less time on logits.
        model = self._new_model(nin, nout, "linear" if output == "softmax" else output, seed)
        history = fit(
            model,
            X,
            D,
            loss=loss,
            optimizer=self._new_optimizer(model, batch_size),
            epochs=epochs,
            batch_size=batch_size,
            seed=seed,
            progress=False,
            jit=True,
        )
        for neuron in model.layers[-1].neurons:
            neuron.activation = output
        model.gives_logits = False
        model.column_names = tuple(getattr(self, "feature_names_in_", ())) or None

        self.model_ = model
        self.loss_curve_ = history.loss
        self.loss_ = history.loss[-1]
        self.n_iter_ = epochs
        return self

    def _new_model(self, nin: int, nout: int, output: str, seed: int) -> nn.MLP:
        hidden = one_or_many(self.hidden_layer_sizes, "hidden_layer_sizes")
        sizes = [as_count(size, "each of hidden_layer_sizes") for size in hidden]
        activation = self.activation
        if isinstance(activation, str):
            activation = _OUR_ACTIVATION_NAMES.get(activation, activation)
        return nn.MLP(nin, [*sizes, nout], activation, output, seed=seed)

    def _new_optimizer(self, model: nn.MLP, batch_size: int) -> optim.Optimizer:
        alpha = as_float(self.alpha, "alpha")
        if not alpha >= 0:  # written with `not`, this refuses NaN too
            raise ValueError(f"alpha must be 0 or more, not {alpha}")
        lr = as_float(self.learning_rate_init, "learning_rate_init")
        if not lr > 0:
            raise ValueError(f"learning_rate_init must be above 0, not {lr}")
        decay = alpha / batch_size  # scikit-learn's penalty is for a whole batch
        optimizer: optim.Optimizer
        if self.solver == "adam":
            optimizer = optim.Adam(model.parameters(), lr, weight_decay=decay)
        elif self.solver == "sgd":
            optimizer = optim.SGD(model.parameters(), lr, 0.9, nesterov=True, weight_decay=decay)
        else:
            raise ValueError(f'solver must be "adam" or "sgd", not {self.solver!r}')
        return optimizer.spare(neuron.b for layer in model.layers for neuron in layer.neurons)

    def _checked_rows(self, X: ArrayLike) -> Array:
        """Return the rows to predict for, if they suit the model that was fitted."""
        check_is_fitted(self)
        return as_rows(validate_data(self, X, accept_sparse="csr", reset=False), "X")

    def _output_nets(self, X: ArrayLike) -> Array:
        """Return the output layer's net inputs for each row. For one output, the array is flat."""
        rows = self._checked_rows(X)
        layers = layer_arrays(self.model_)
        layers[-1] = layers[-1]._replace(activation="linear")
        nets = predict_arrays(layers, rows)
        return nets[:, 0] if nets.shape[1] == 1 else nets


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """This is like scikit-learn's `MLPClassifier`, but trained natively.

    The arguments are scikit-learn's: `alpha` is the strength of the L2 penalty, `max_iter` the
    number of epochs, and `solver` "adam" or "sgd". A `batch_size` of "auto" is 200.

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train from new weights, on a label for each row, or on a 0 or 1 for each of several."""
        X, y = self._begin_fit(X, y, y_numeric=False)
        check_classification_targets(y)
        self.is_multilabel_ = y.ndim > 1
        if self.is_multilabel_:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("y has several columns, so each must hold only 0 and 1")
            self.classes_ = np.arange(y.shape[1])
            return self._train(X, y, y.shape[1], "sigmoid", losses.log_loss)
        self.classes_, indices = np.unique(y, return_inverse=True)
        count = len(self.classes_)
        if count == 1:
            raise ValueError(f"y has only 1 class, {y[0]}, so there is nothing to tell apart")
        if count == 2:
            return self._train(X, indices, 1, "sigmoid", losses.log_loss)
        return self._train(X, indices, count, "softmax", losses.cross_entropy)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return each row's logits, which are the net inputs of the output layer."""
        return self._output_nets(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each row's probabilities, with a column for each of `classes_`."""
        rows = self._checked_rows(X)
        probabilities = self.model_.predict(rows)
        if probabilities.shape[1] == 1:  # with two classes, the one output is for the second
            return np.hstack([1 - probabilities, probabilities])
        return probabilities

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's likeliest label, or for several labels a 0 or 1 for each."""
        probabilities = self.predict_proba(X)
        if self.is_multilabel_:
            return (probabilities > 0.5).astype(int)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """This is like scikit-learn's `MLPRegressor`, but trained natively.

    It differs from scikit-learn's as `Classifier` does, and the same arguments are absent, as is
    `loss`. Also, `loss_` here is summed over the targets, where scikit-learn takes their mean: on
    two targets, it reports half of ours.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train from new weights, on one target for each row, or on several."""
        X, y = self._begin_fit(X, y, y_numeric=True)
        nout = y.shape[1] if y.ndim > 1 else 1
        return self._train(X, y, nout, "linear", losses.squared_error)

    def predict(self, X: ArrayLike) -> Array:
        """Return the predicted target for each row, or its several targets."""
        return self._output_nets(X)
