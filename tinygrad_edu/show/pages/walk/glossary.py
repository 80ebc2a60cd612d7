"""This says in a sentence or two what each op does, and what it passes back."""

from __future__ import annotations

from .... import ops
from ....ops.kinks import LEAK
from ....sheet.formulas import op_name

_STEP = "$step(x)$ is 1 if $x > 0$, else 0."
_WINS = "$wins(a, b)$ is 1 if $a > b$, $½$ at a tie, else 0."
_EQUALS = "$equals(a, b)$ is 1 if $a = b$, else 0."
_FLAT = "It is flat, so it passes no gradient back."
LINES = {
    "add": "A sum passes its gradient on to both terms unchanged.",
    "sub": "A difference passes its gradient to the first term, and minus that to the second.",
    "mul": "In a product, each factor's slope is the other factor.",
    "div": "$a / b$ has the slope $1 / b$ in $a$, and $−(a / b) / b$ in $b$.",
    "neg": "A minus flips the sign of the value, and that of the gradient.",
    "identity": "identity copies its input, and passes its gradient back unchanged.",
    "pow": "$a^{b}$ has the slope $b · a^{b − 1}$ in $a$, and $a^{b} · log(a)$ in $b$.",
    "power": "$x^{n}$, with $n$ fixed, has the slope $n · x^{n − 1}$.",
    "ratio": "ratio is $a / b$, but gives infinity where $b$ is 0.",
    "xlogy": "xlogy is $c · log(y)$, taken as 0 where both are 0.",
    "monomial": "monomial is $c · x^{n}$, taken as 0 wherever $c$ is.",
    "exp": "$exp(x)$ is $e^{x}$, and is its own slope.",
    "expm1": "$expm1(x)$ is $exp(x) − 1$, computed so that a tiny $x$ is not lost.",
    "log2": "$log2(x)$ is $log(x) / log(2)$, with the slope $1 / (x · log(2))$.",
    "log10": "$log10(x)$ is $log(x) / log(10)$, with the slope $1 / (x · log(10))$.",
    "sinh": "$sinh(x)$ is $(exp(x) − exp(−x)) / 2$, with the slope $cosh(x)$.",
    "cosh": "$cosh(x)$ is $(exp(x) + exp(−x)) / 2$, with the slope $sinh(x)$.",
    "log": "$log(x)$ is the natural logarithm, with the slope $1 / x$.",
    "log1p": "$log1p(x)$ is $log(1 + x)$, computed so that a tiny $x$ is not lost.",
    "known_log": "This is $log(p)$, with the slope $1 / p$. Its second input is the same log, "
    f"computed exactly, which takes the gradient if $p$ is too near 0. {_STEP}",
    "sqrt": "$sqrt(x)$ is the square root, with the slope $0.5 / sqrt(x)$.",
    "sin": "$sin(x)$ takes radians, and has the slope $cos(x)$.",
    "cos": "$cos(x)$ takes radians, and has the slope $−sin(x)$.",
    "tan": "$tan(x)$ takes radians, and has the slope $1 + tan^{2}(x)$.",
    "arctan": "$arctan(x)$ is the angle in radians whose tangent is $x$.",
    "erf": "$erf(x)$ is the area under the bell $(2 / √π) · exp(−t^{2})$ from 0 to $x$, so the "
    "bell is its slope.",
    "sigmoid": "The sigmoid $σ(x) = 1 / (1 + exp(−x))$ squashes $x$ to between 0 and 1. Its slope "
    "is $σ(x) · (1 − σ(x))$.",
    "tanh": "$tanh(x)$ squashes $x$ to between −1 and 1. Its slope is $1 − tanh^{2}(x)$.",
    "sech2": "sech2 is $1 − tanh^{2}(x)$, the slope of tanh.",
    "softplus": "$softplus(x) = log(1 + exp(x))$ is a smooth relu. Its slope is the sigmoid $σ$.",
    "relu": f"$relu(x) = max(x, 0)$ passes its gradient back only where $x > 0$. {_STEP}",
    "leaky_relu": f"This is $x$ above 0, and ${LEAK} · x$ elsewhere. {_STEP}",
    "abs": "$|x|$ drops the sign. Its slope $sign(x)$ is 1 above 0, −1 below, and 0 at 0.",
    "maximum": f"maximum picks the larger input, which gets the gradient. {_WINS}",
    "minimum": f"minimum picks the smaller input, which gets the gradient. {_WINS}",
    "where": "$where(c, a, b)$ picks $a$ if $c > 0$, else $b$. Only the one that it picks gets "
    f"the gradient. {_STEP}",
    "step": f"{_STEP} {_FLAT}",
    "sign": f"$sign(x)$ is 1 above 0, −1 below, and 0 at 0. {_FLAT}",
    "wins": f"{_WINS} {_FLAT}",
    "equals": f"{_EQUALS} {_FLAT}",
    "dot": "dot multiplies two lists pair by pair, then adds. Each factor's slope is its partner.",
    "total": "total adds up its inputs, and passes its gradient on to each unchanged.",
    "mean": "mean averages its inputs, so each gets an equal share of the gradient.",
    "logsumexp": "logsumexp is $log(Σ exp(x))$, a smooth maximum. Its slopes are the softmax of "
    "its inputs: shares that add up to 1, and most for the largest.",
    "take": "take picks one of its inputs. The last is the index, which counts from 0. Only the "
    f"one that it picks gets the gradient. {_EQUALS}",
    "largest": f"largest picks its greatest input, the first at a tie. Only that one gets the "
    f"gradient. {_EQUALS}",
}


def about(op: ops.Op | None) -> str:
    """Return the sentences on a node's op, in markup. A leaf has none."""
    if op is None:
        return ""
    if op.is_built_in:
        return LINES.get(op.name, "")  # an op that was just added may have no line yet
    return f"${op_name(op)}$ is a custom op: its value and its slopes come from its own rules."


def definitions_for(used: set[ops.Op | None]) -> list[str]:
    """Return a definition of each unusual function that stands in the slopes of these ops."""
    definitions = []
    if used & {ops.sigmoid, ops.softplus}:
        definitions.append("$σ$ is the sigmoid.")
    if used & {ops.relu, ops.leaky_relu, ops.where}:
        definitions.append(_STEP)
    if used & {ops.maximum, ops.minimum}:
        definitions.append(_WINS)
    return definitions
