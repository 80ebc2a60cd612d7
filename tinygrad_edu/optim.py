"""Optimizers, with the updates and the defaults of `torch.optim`. But that skips a parameter which
got no gradient, and these take its gradient as 0.

Each update rule is one function of a weight w, its gradient g and two running averages m and v.
It runs on whole arrays here, and on one weight at a time in native code.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from .core.conveniences import numbers_of, set_numbers
from .engine import Value
from .support.arguments import as_float
from .support.sequences import as_list
from .support.tables import Array

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]


def sgd_rule(w: Any, g: Any, m: Any, v: Any, step: float, settings: Any) -> tuple[Any, Any, Any]:
    """Gradient descent, with momentum m."""
    lr, momentum, nesterov, decay = settings[:4]
    g = g + decay * _decaying(w, settings)
    if momentum:
        m = momentum * m + g
        g = g + momentum * m if nesterov else m
    return w - lr * g, m, v


def adam_rule(w: Any, g: Any, m: Any, v: Any, step: float, settings: Any) -> tuple[Any, Any, Any]:
    """Steps along the mean gradient m, scaled by the root of the mean square v."""
    lr, beta1, beta2, eps, decay, decoupled_decay = settings[:6]
    g = g + decay * _decaying(w, settings)
    m = beta1 * m + (1.0 - beta1) * g
    v = beta2 * v + (1.0 - beta2) * g * g
    # Both averages start at 0, and these factors make up for that.
    m_factor, v_factor = 1.0 / (1.0 - beta1**step), 1.0 / (1.0 - beta2**step)
    move = lr * m_factor * m / (np.sqrt(v * v_factor) + eps)
    return w - lr * decoupled_decay * _decaying(w, settings) - move, m, v


def _decaying(w: Any, settings: Any) -> Any:
    """A seventh setting is 1 for a weight that decays, and 0 for one that is spared."""
    return w * settings[6] if len(settings) > 6 else w


class State(NamedTuple):
    """All that a step changes."""

    weights: Array
    averages: Array
    steps: int


class Optimizer:
    """The base of the optimizers: it holds the parameters, `lr`, and the running averages."""

    rule: Any
    decays: tuple[Array, ...] = ()  # the seventh setting, if some parameters are spared

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        if hasattr(params, "parameters"):
            raise TypeError("an optimizer takes model.parameters(), not the model")
        given = as_list(params, "an optimizer")
        for position, param in enumerate(given):
            if not isinstance(param, Value) or param.op is not None:
                raise TypeError(f"parameter {position} must be a leaf Value, not {param!r}")
        if not given:
            raise ValueError("an optimizer needs at least one parameter")
        self.params: list[Value] = list(dict.fromkeys(given))
        self.lr = lr
        self.steps = 0
        self.averages = np.zeros((2, len(self.params)))

    @property
    def lr(self) -> float:
        """The learning rate, which may be changed between steps."""
        return self._lr

    @lr.setter
    def lr(self, rate: float) -> None:
        self._lr = _setting(rate, "lr")

    def settings(self) -> tuple[float, ...]:
        """The six numbers that `rule` takes."""
        raise NotImplementedError

    def spare(self, params: Iterable[Value]) -> Self:
        """Keep weight decay off these parameters, such as the biases. It gives the optimizer."""
        spared = set(as_list(params, "spare"))
        if not spared.issubset(self.params):
            raise ValueError("spare takes some of the optimizer's own parameters")
        decays = np.array([float(param not in spared) for param in self.params])
        self.decays = (decays * self.decays[0] if self.decays else decays,)
        return self

    def zero_grad(self) -> None:
        """Reset every parameter's gradient, since `backward` adds to it."""
        for param in self.params:
            param.grad = 0.0

    def step(self) -> None:
        """Move every parameter, or raise and move none if one would stop being finite."""
        w = numbers_of(self.params)
        g = np.array([param.grad for param in self.params], dtype=np.float64)
        settings = (*self.settings(), *self.decays) if self.decays else self.settings()
        with np.errstate(all="ignore"):
            new = np.array(self.rule(w, g, *self.averages, self.steps + 1.0, settings))
        if not np.isfinite(new).all():
            at = int(np.argmin(np.isfinite(new).all(axis=0)))
            raise FloatingPointError(
                f"the {type(self).__name__} update of {self.params[at].label or f'parameter {at}'} "
                f"is not finite, from a value of {w[at]:g} and a gradient of {g[at]:g}"
            )
        self.set_state(new[0], new[1:], self.steps + 1)

    def set_state(self, weights: Array, averages: Array, steps: int) -> None:
        """Put in place a whole step's result. Ctrl-C cannot leave half of it."""
        numbers = weights.tolist()

        def write() -> None:
            set_numbers(self.params, numbers)
            self.averages, self.steps = averages, steps

        try:
            write()
        except KeyboardInterrupt:
            write()
            raise


class SGD(Optimizer):
    """w ← w − lr·m, where m ← momentum·m + g and g = ∂E/∂w + weight_decay·w.

    >>> w = Value(1.0)
    >>> (w * w).backward()
    >>> SGD([w], lr=0.25).step()
    >>> w.data
    0.5
    """

    rule = staticmethod(sgd_rule)

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        momentum: float = 0,
        *,  # PyTorch's next argument is dampening
        nesterov: bool = False,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self.momentum, self.nesterov = _setting(momentum, "momentum"), bool(nesterov)
        self.weight_decay = _setting(weight_decay, "weight_decay")
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0")

    def settings(self) -> tuple[float, ...]:
        """The six numbers that `sgd_rule` takes."""
        return self.lr, self.momentum, float(self.nesterov), self.weight_decay, 0.0, 0.0


class Adam(Optimizer):
    """w ← w − lr·m̂ / (√v̂ + eps), from running means of g and g² (Kingma and Ba, 2015)."""

    rule = staticmethod(adam_rule)

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self.betas = tuple(_setting(beta, "each beta", 1) for beta in as_list(betas, "betas"))
        if len(self.betas) != 2:
            raise ValueError(f"betas must be a pair, such as (0.9, 0.999), not {betas}")
        self.eps, self.weight_decay = _setting(eps, "eps"), _setting(weight_decay, "weight_decay")

    def settings(self) -> tuple[float, ...]:
        """The six numbers that `adam_rule` takes."""
        return self.lr, *self.betas, self.eps, self.weight_decay, 0.0


class AdamW(Adam):
    """Adam whose decay shrinks w directly, and not through g (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def settings(self) -> tuple[float, ...]:
        """The six numbers that `adam_rule` takes."""
        return self.lr, *self.betas, self.eps, 0.0, self.weight_decay


def state_of(optimizer: Optimizer) -> State:
    """The present weights, averages and count of steps, as `set_state` takes them."""
    return State(numbers_of(optimizer.params), optimizer.averages, optimizer.steps)


def _setting(given: Any, name: str, below: float = math.inf) -> float:
    number = as_float(given, name)
    if not 0 <= number < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be 0 or more, and {limit}, not {given}")
    return number
