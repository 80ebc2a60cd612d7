"""These are the checks that a loss suits a network's outputs and its targets.

Where a loss has its own words for what is wrong, it is called on the bad number so that it raises.
"""

from __future__ import annotations

import numpy as np

from .. import losses
from ..losses import Loss
from ..support.tables import Array
from .network import Network
from .output_rules import OutputRule, output_rule

ONE_PATTERN_HINT = "; for one pattern, pass [x] and [d]"
LOSS_ON_PROBABILITIES = {"sigmoid": "log_loss", "softmax": "negative_log_likelihood"}
_LOSS_ON_LOGITS = {"sigmoid": "binary_cross_entropy", "softmax": "cross_entropy"}


def checked_targets(D: Array, network: Network, loss: Loss, has_rows: bool) -> Array:
    """Return the rows of `D` with a target for each output, or raise if the loss cannot take them.

    A class index becomes a one-hot row.
    """
    rule = output_rule(loss)
    require_suitable_outputs(rule, network)
    outputs = len(network.outputs)
    is_one_number = D.shape[1] == 1
    if rule.takes_index and is_one_number and outputs > 1:
        return _one_hot(D, outputs)
    if loss is losses.cross_entropy:
        loss([0.0] * outputs, D[0])  # it takes nothing but an index, so it raises
    if D.shape[1] != outputs:
        hint = ""
        if is_one_number:
            hint = losses.index_hint(network.layers[-1].f.name == "softmax")
        if has_rows and not hint:
            hint = ONE_PATTERN_HINT
        raise ValueError(f"the model has {outputs} outputs, but d has {D.shape[1]} numbers{hint}")
    wrong_targets = losses.FACTS[loss].wrong_targets
    if wrong_targets is not None:
        refused = D[wrong_targets(D, outputs)]
        if refused.size:
            loss(0.5, refused[0])
    return D


def _one_hot(indices: Array, outputs: int) -> Array:
    refused = indices[~np.isin(indices, np.arange(outputs))]
    if refused.size:
        raise ValueError(
            f"the model has {outputs} outputs, so a class index must be a whole number from "
            f"0 to {outputs - 1}, not {refused[0]:g}"
        )
    return np.asarray(np.arange(outputs) == indices, dtype=np.float64)


def require_suitable_outputs(rule: OutputRule, network: Network) -> None:
    """Refuse probabilities for a loss that takes logits, and logits for one on probabilities."""
    for at in np.unique(network.layer_of[network.outputs]):
        layer = network.layers[at]
        name = layer.f.name
        gives_probabilities = name in LOSS_ON_PROBABILITIES
        if rule.squash_name and gives_probabilities:
            raise ValueError(
                f"{rule.name} takes logits, but the model's output is a {name}, which would be "
                f"squashed twice: use losses.{LOSS_ON_PROBABILITIES[name]}, or a linear output"
            )
        # A layer with nothing to learn may well give probabilities, as a mean of sigmoids does.
        if rule.partner and not gives_probabilities and network.learns(layer):
            raise ValueError(
                f"{rule.name} takes probabilities, but the model's output is {name}: give it "
                f'output="{rule.partner}", or use losses.{_LOSS_ON_LOGITS[rule.partner]}, '
                "which takes logits"
            )
