"""Optimizers, which move the weights against their gradients.

The updates and the defaults are those of `torch.optim`, with one difference: PyTorch skips a
parameter that got no gradient, and these optimizers take its gradient to be 0.

An optimizer is a `rule`, which is its textbook formula, and the `settings` of that formula.
`Optimizer` does the rest, and its docstring shows how to add one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from .core.conveniences import numbers_of, set_numbers
from .engine import Value
from .support.arguments import as_float
from .support.sequences import as_list
from .support.tables import Array

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

Setting = float | Array  # one number for all the parameters, or a number for each
Settings = tuple[Setting, ...]
Updated = tuple[Array, Array, Array]  # the new w, m and v


class Optimizer:
    """The base of the optimizers. It holds the parameters, `lr`, and the running averages.

    A subclass defines `settings` and `rule`, or else a `step` of its own. Either way it works in
    `fit`, with `jit=True` too. This one is RMSprop:

    >>> class RMSprop(Optimizer):
    ...     alpha, eps = 0.99, 1e-8
    ...     def settings(self):
    ...         return self.lr, self.alpha, self.eps
    ...     @staticmethod
    ...     def rule(w, g, m, v, step, settings):
    ...         lr, alpha, eps = settings
    ...         v = alpha * v + (1 - alpha) * g * g
    ...         return w - lr * g / (v**0.5 + eps), m, v
    >>> w = Value(1.0)
    >>> (w * w).backward()
    >>> RMSprop([w], lr=0.01).step()
    >>> round(w.data, 6)
    0.9
    """

    decay_mask: Array | None = None  # after `spare`: 0 for a spared parameter, and 1 for the others

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        if hasattr(params, "parameters"):
            raise TypeError("an optimizer takes model.parameters(), not the model")
        given = as_list(params, "an optimizer")
        for position, param in enumerate(given):
            if not isinstance(param, Value) or param.op is not None:
                raise TypeError(f"parameter {position} must be a leaf Value, not {param!r}")
        if not given:
            raise ValueError("an optimizer needs at least one parameter")
        self.params: list[Value] = list(dict.fromkeys(given))  # a shared weight moves only once
        self.lr = lr
        self.steps = 0
        self.averages = np.zeros((2, len(self.params)))  # the rows are m and v

    @property
    def lr(self) -> float:
        """The learning rate, which may be changed between steps."""
        return self._lr

    @lr.setter
    def lr(self, rate: float) -> None:
        self._lr = _checked_setting(rate, "lr")

    def settings(self) -> Settings:
        """Return the tuple of settings that `rule` takes. The built-in ones name its fields."""
        raise NotImplementedError(f"{type(self).__name__} needs a settings method and a rule")

    @staticmethod
    def rule(w: Array, g: Array, m: Array, v: Array, step: float, settings: Settings) -> Updated:
        """Return the new `w`, `m` and `v`, each an array with a number for every parameter.

        `w` holds the weights, and `g` their gradients. `m` and `v` start at 0, and are the rule's
        to use, usually for running averages of g and g². `step` counts from 1.
        """
        raise NotImplementedError("an optimizer needs a rule, or a step method of its own")

    def zero_grad(self) -> None:
        """Reset every parameter's gradient, since `backward` adds to it."""
        for param in self.params:
            param.grad = 0.0

    def step(self) -> None:
        """Move every parameter, or raise and move none if one would stop being finite."""
        w = numbers_of(self.params)
        g = np.array([param.grad for param in self.params], dtype=np.float64)
        m, v = self.averages
        with np.errstate(all="ignore"):  # the check below says more than NumPy's warning would
            updated = np.array(self.rule(w, g, m, v, self.steps + 1.0, self.settings()))
        if not np.isfinite(updated).all():
            i = int(np.argmin(np.isfinite(updated).all(axis=0)))  # the first that is not finite
            name = self.params[i].label or f"parameter {i}"
            raise FloatingPointError(
                f"the {type(self).__name__} update of {name} is not finite, "
                f"from a value of {w[i]:g} and a gradient of {g[i]:g}"
            )
        self.set_state(updated[0], updated[1:], self.steps + 1)

    def spare(self, params: Iterable[Value]) -> Self:
        """Keep weight decay off these parameters, such as the biases. Return the optimizer."""
        spared = set(as_list(params, "spare"))
        if not spared.issubset(self.params):
            raise ValueError("spare takes some of the optimizer's own parameters")
        mask = np.array([0.0 if param in spared else 1.0 for param in self.params])
        self.decay_mask = mask if self.decay_mask is None else mask * self.decay_mask
        return self

    def unless_spared(self, weight_decay: float) -> Setting:
        """Return the weight decay for `settings`. After `spare` it is an array, 0 where spared."""
        if self.decay_mask is None or weight_decay == 0:
            return weight_decay
        return weight_decay * self.decay_mask

    def set_state(self, weights: Array, averages: Array, steps: int) -> None:
        """Put a whole step's result in place. Ctrl-C cannot leave half of it."""
        numbers = weights.tolist()

        def write() -> None:
            set_numbers(self.params, numbers)
            self.averages = averages
            self.steps = steps

        try:
            write()
        except KeyboardInterrupt:
            write()
            raise

    def __setstate__(self, attributes: dict[str, object]) -> None:
        """Fill in an optimizer from a pickle. Those of 0.2.0 hold the mask as `decays[0]`."""
        vars(self).update(attributes)
        if "decays" in attributes:
            (self.decay_mask,) = vars(self).pop("decays")


class SGDSettings(NamedTuple):
    """The settings of `SGD.rule`."""

    lr: float
    momentum: float
    nesterov: bool
    weight_decay: Setting


class SGD(Optimizer):
    """Gradient descent: w ← w − lr·m, where m ← momentum·m + g and g = ∂E/∂w + weight_decay·w.

    With `nesterov=True` the step looks ahead: w ← w − lr·(g + momentum·m).

    >>> w = Value(1.0)
    >>> (w * w).backward()
    >>> SGD([w], lr=0.25).step()
    >>> w.data
    0.5
    """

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
        self.momentum = _checked_setting(momentum, "momentum")
        self.nesterov = bool(nesterov)
        self.weight_decay = _checked_setting(weight_decay, "weight_decay")
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0")

    def settings(self) -> SGDSettings:
        """Return `lr`, `momentum`, `nesterov` and `weight_decay`, as a named tuple."""
        weight_decay = self.unless_spared(self.weight_decay)
        return SGDSettings(self.lr, self.momentum, self.nesterov, weight_decay)

    @staticmethod
    def rule(w: Array, g: Array, m: Array, v: Array, step: float, settings: Settings) -> Updated:
        """Return the new `w`, `m` and `v`. The velocity is `m`, and `v` is not used."""
        lr, momentum, nesterov, weight_decay = settings
        g = g + weight_decay * w
        if not momentum:
            return w - lr * g, m, v
        m = momentum * m + g
        if nesterov:
            return w - lr * (g + momentum * m), m, v
        return w - lr * m, m, v


class AdamSettings(NamedTuple):
    """The settings of `Adam.rule` and `AdamW.rule`."""

    lr: float
    beta1: float
    beta2: float
    eps: float
    weight_decay: Setting


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015): w ← w − lr·m̂ / (√v̂ + eps).

    m̂ and v̂ are running means of g and g², where g = ∂E/∂w + weight_decay·w. The two `betas` say
    how much of each mean is kept from one step to the next.
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr)
        self.betas = tuple(
            _checked_setting(beta, "each beta", below=1) for beta in as_list(betas, "betas")
        )
        if len(self.betas) != 2:
            raise ValueError(f"betas must be a pair, such as (0.9, 0.999), not {betas}")
        self.eps = _checked_setting(eps, "eps")
        self.weight_decay = _checked_setting(weight_decay, "weight_decay")

    def settings(self) -> AdamSettings:
        """Return `lr`, `beta1`, `beta2`, `eps` and `weight_decay`, as a named tuple."""
        beta1, beta2 = self.betas
        return AdamSettings(self.lr, beta1, beta2, self.eps, self.unless_spared(self.weight_decay))

    @staticmethod
    def rule(w: Array, g: Array, m: Array, v: Array, step: float, settings: Settings) -> Updated:
        """Return the new `w`, and the new running means `m` of g and `v` of g²."""
        lr, beta1, beta2, eps, weight_decay = settings
        g = g + weight_decay * w
        m = beta1 * m + (1.0 - beta1) * g
        v = beta2 * v + (1.0 - beta2) * g * g
        # Both means start at 0, so they are too small at first. These factors correct that bias.
        m_factor = 1.0 / (1.0 - beta1**step)
        v_factor = 1.0 / (1.0 - beta2**step)
        return w - lr * m_factor * m / (np.sqrt(v * v_factor) + eps), m, v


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

    @staticmethod
    def rule(w: Array, g: Array, m: Array, v: Array, step: float, settings: Settings) -> Updated:
        """Shrink `w` by lr·weight_decay·w, and return the result of Adam's rule with no decay."""
        lr, beta1, beta2, eps, weight_decay = settings
        w = w - lr * weight_decay * w
        return Adam.rule(w, g, m, v, step, (lr, beta1, beta2, eps, 0.0))


# `fit(jit=True)` turns the rules of these classes into machine code. Any other optimizer works too:
# it gets its gradients from machine code, and takes its steps in Python. A class may join the list
# if it keeps `Optimizer.step`, its rule is plain arithmetic and `np.sqrt`, and its settings are a
# named tuple that begins with `lr` and does not change with `steps`.
COMPILED_OPTIMIZERS: tuple[type[Optimizer], ...] = (SGD, Adam, AdamW)


class State(NamedTuple):
    """This is all that a step changes."""

    weights: Array
    averages: Array
    steps: int


def state_of(optimizer: Optimizer) -> State:
    """Return the present weights, averages and count of steps, as `set_state` takes them."""
    return State(numbers_of(optimizer.params), optimizer.averages, optimizer.steps)


def _checked_setting(given: object, name: str, below: float = math.inf) -> float:
    number = as_float(given, name)
    if not 0 <= number < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be 0 or more, and {limit}, not {given}")
    return number
