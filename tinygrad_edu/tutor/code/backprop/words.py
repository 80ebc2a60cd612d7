"""This file says what `check_backprop` has found, in the symbols of the learner's course."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from ....judge import mistakes
from ....judge.causes import CAUSES
from ....judge.computed import ComputedGradients
from ....judge.mix_ups import rate_of_new_weights
from ....judge.search import Explanation
from ....judge.several_nets import factor_of_all, most_telling
from ....sheet.evaluation import evaluate
from ....sheet.names import NetworkNames
from ....sheet.network import NetworkSheet
from ....sheet.rules import rules
from ....sheet.writing.markup import number, to_text
from .calling import NetResult
from .conclusions import Conclusion
from .example import gradient_rows
from .nets import SmallNet, key_of, kind_and_layer
from .other_tasks import as_arguments
from .reading import NOTHING_DONE, array_name
from .surveys import Survey

_TRAITS: dict[str, Callable[[SmallNet], bool]] = {
    "there is more than one pattern": lambda net: net.rows > 1,
    "there is more than one output": lambda net: net.sizes[-1] > 1,
    "there is a hidden layer": lambda net: net.depth > 1,
    "there are two hidden layers or more": lambda net: net.depth > 2,
    "an array has an axis of length 1": lambda net: (
        1 in net.sizes or (net.task.batch and net.rows == 1)
    ),
    "the layers differ in width": lambda net: not net.is_square,
}


def praise(survey: Survey) -> str:
    """Return the summary for code that is right, with all that we took to be its design."""
    task = survey.task
    first = survey.results[0]
    last = survey.results[-1]
    subject = "updates" if last.is_update else "gradients"
    nets = f"{len(survey.results)} nets, from {first.net} to {last.net}"
    text = f"Your {subject} are right on {nets}"
    text += ", with d as class indices." if survey.data_format.as_index else "."
    if last.net.own_biases.absent:
        text += " Where your net has no biases, it was tried with biases of 0."
    if last.net.own_biases.shared:
        text += " The units of a layer were taken to share one bias."
    if task.has_own_leak:
        text += f" Your leaky relu has the slope {task.leak:g} below 0."
    if task.one_output:
        text += " Your code refuses nets with more than one output."
    return text


def summary(conclusion: Conclusion) -> Iterator[str]:
    """Yield the lines for wrong code. The gist is first, since pytest shortens a message."""
    survey, account = conclusion.survey, conclusion.account
    if all(each.gradients and not each.gradients.nonzero for each in survey.results):
        yield NOTHING_DONE if survey.results[0].is_update else "All your gradients are 0."
        return
    yield from _mix_up(conclusion)
    if account.causes and not conclusion.right_for:
        tied = (" and ".join(explanation.causes) for explanation in account.explanations)
        yield f"Likely cause: {', or '.join(tied)}."
    if conclusion.has_own_penalty:
        yield _own_penalty(conclusion)
    yield from _faults(conclusion)
    if not conclusion.gives_new_weights and not conclusion.penalties:
        yield from _wrong_numbers(conclusion)
        yield from _scope(conclusion)


def _wrong_numbers(conclusion: Conclusion) -> Iterator[str]:
    """Yield the first wrong number, and then the causes, or else where to look."""
    survey, account = conclusion.survey, conclusion.account
    wrong = [each for each in survey.gradients if not each.are_right(account.is_exact).all()]
    if not wrong:
        return
    if conclusion.right_for:
        yield f"The rest holds only if your loss is losses.{survey.task.loss.__name__}."
    # Where some result could not be read, the numbers of the others mean little.
    if account.causes or all(each.gradients for each in survey.complaints):
        yield _first_difference(survey.result_with(wrong[0]), wrong[0], account.is_exact)
    if account.causes and account.telling:
        for count, explanation in enumerate(account.explanations):
            yield "Or, just as well:" if count else "This reproduces your numbers:"
            yield from _advice(explanation, survey.result_with(account.telling), account.telling)
    elif survey.has_numbers_everywhere and not conclusion.is_explained:
        yield from _unknown(survey, wrong)
    if any(each.has_single_bias for each in survey.results):
        yield (
            "You give one number for all the biases of a layer, but each unit has its own. If they "
            "are meant to share one, use only the first of each layer's biases."
        )


def _mix_up(conclusion: Conclusion) -> Iterator[str]:
    """Say which other question the numbers answer, if there is one."""
    survey = conclusion.survey
    telling = conclusion.account.telling  # the gradients on the net that shows the most
    if conclusion.right_for:
        name = f"losses.{conclusion.right_for.__name__}"
        yield f"Your gradients are right for {name}. If that is your loss, pass loss={name}."
    if conclusion.other_task:
        other = as_arguments(conclusion.other_task, conclusion.given)
        yield f"Your code is right for {other}. If that is what you meant, pass it."
    if conclusion.gives_new_weights:
        rate = rate_of_new_weights(most_telling(survey.gradients))
        if rate is None:
            yield "Your function seems to return the new weights, and not the gradients."
        else:
            yield f"Your function returns the new weights, for a learning rate of {rate:.3g}."
        yield "Return the gradients. Or else update the arrays in place, and pass lr."
    if conclusion.penalties and telling:
        result = survey.result_with(telling)
        l2 = conclusion.given.l2
        yield f"Your gradients are right but for a weight penalty. On {result.net}:"
        for key, own in conclusion.penalties.items():
            kind, at = kind_and_layer(key)
            if own or kind == "weight":
                penalty = f"a penalty of {own:g}" if own else "no penalty"
                yield f"  {array_name(kind, at, result.is_update)} has {penalty}."
        yield f"Give all the weights the penalty that you pass as l2 (now {l2:g}), and biases none."


def _own_penalty(conclusion: Conclusion) -> str:
    """Say how the code's weight penalty differs from the one that was given."""
    task = conclusion.survey.task
    given = conclusion.given.l2
    is_only_fault = conclusion.survey.is_right() and not conclusion.account.causes
    rest = "The rest is right." if is_only_fault else "The rest of this report allows for that."
    if task.l2 == 0:
        return (
            f"Your gradients lack the weight penalty: with l2={given:g}, add {given:g}·w to "
            f"each weight's gradient. {rest}"
        )
    size = f"{abs(task.l2):g}/m, for m patterns" if task.divides_l2 else f"{abs(task.l2):g}"
    question = f"Does your code have a weight penalty of {size}?"
    if task.l2 < 0:
        return (
            f"{question} Its sign is reversed: a penalty adds l2·w to each weight's gradient, so "
            f"that the weight shrinks. {rest}"
        )
    if task.divides_l2:
        return (
            f"{question} {rest} l2 is not divided by m: to pass the check, give your code "
            "λ = l2·m, or turn its penalty off."
        )
    advice = f"If you mean it, pass l2={task.l2:g}."
    if given:
        advice += f" With l2={given:g}, the error has ½·l2·Σw², whose gradient is {given:g}·w."
    return f"{question} {rest} {advice}"


def _faults(conclusion: Conclusion) -> Iterator[str]:
    """Report the crashes, and the results of the wrong kind or shape."""
    causes, complaints = conclusion.causes, conclusion.survey.complaints
    crashed = [each for each in conclusion.survey.results if each.crash]
    if "crash" in causes and not conclusion.other_task:
        yield f"crash: {CAUSES['crash']}."
    if crashed:
        yield f"Your code crashes on {crashed[0].net}. {crashed[0].error_text}"
    if "wrong_shape" in causes:
        yield f"wrong_shape: {CAUSES['wrong_shape']}."
    if complaints:  # the largest net shows best which axis is which
        yield f"On {complaints[-1].net}: {complaints[-1].error_text}"
    if "transposed" in causes and "crash" not in causes and (crashed or complaints):
        yield "A transposed matrix fits only where the layers are equally wide."


def _first_difference(result: NetResult, gradients: ComputedGradients, is_exact: bool) -> str:
    row = next(row for row in gradient_rows(result, gradients, is_exact) if row.verdict)
    place = f"from the update of {row.place}" if result.is_update else row.place
    return (
        f"On {result.net}, going backward, the first wrong number is {row.symbol} ({place}): "
        f"you have {number(row.theirs, 6)}, and it should be {number(row.right, 6)}."
    )


def _advice(
    explanation: Explanation, result: NetResult, gradients: ComputedGradients
) -> Iterator[str]:
    """Yield each cause, where it shows, and the rule that mends it."""
    net = result.net
    general = _rules(net)
    names = NetworkNames(net.problem.network, net.task.course)
    for cause in explanation.causes:
        layers = sorted({slip.layer for slip in explanation.slips if slip.cause == cause})
        where = [names.family_of[at].title for at in layers]
        if cause == "scaled":
            for ref, factor in explanation.scaled:
                bank = gradients.sheet.banks[ref.at]
                name = array_name(bank.role, bank.at, result.is_update)
                subject = f"the step of {name}" if result.is_update else name
                where.append(f"{subject} is {factor:.3g} times the right one")
        yield f"  {cause}: {CAUSES[cause]}."
        yield f"    Where, in {net}: {', '.join(where)}."
        yield f"    The rule: {to_text(mistakes.advice(cause, general))}."
        if cause == "batch_scale":
            yield f"    {mistakes.about_reduction(net.problem.is_mean)}"
        if cause == "sign" and result.is_update:
            yield f"    The update: {to_text(general['update'])}."
        if cause == "missing_bias" and "forgotten_bias" in explanation.causes:
            yield "    If your net is meant to have no biases, give None for their gradients."


def _unknown(survey: Survey, wrong: list[ComputedGradients]) -> Iterator[str]:
    """Say what can still be said when no known mistake gives the numbers."""
    yield "The cause is unknown: no known mistake, or pair of them, gives your numbers on all nets."
    last = survey.results[-1]
    factor = factor_of_all(survey.gradients)
    if factor and last.is_update:
        yield f"Every step is {factor:.3g} times the right one, so check its sign and its rate."
        return
    if factor:
        yield f"Every number is {factor:.3g} times the right one."
        yield "If that is from a learning rate, leave it out: it belongs to the update."
        return
    # The factor may change from net to net, as when it is the length of a wrong axis.
    factor_on_last = factor_of_all(survey.gradients[-1:])
    if factor_on_last:
        yield f"On {last.net}, every number is {factor_on_last:.3g} times the right one."
    else:
        yield from _where_to_look(survey.result_with(wrong[0]).net, wrong[0])


def _where_to_look(net: SmallNet, gradients: ComputedGradients) -> Iterator[str]:
    """Narrow the fault down to one step, by the numbers that are still right."""
    keys = net.problem.network.keys
    is_right = gradients.are_right()
    wrong = [key for key in gradients.arrays if not is_right[keys[key]].all()]
    at = max(kind_and_layer(key).layer for key in wrong)
    kinds = [kind for kind in ("weight", "bias") if key_of(kind, at) in wrong]
    # The gradients of the weights and of the biases both come from δ. If one is right, δ is too.
    if len(kinds) == 1 and at not in net.own_biases.absent:
        step = kinds[0]
        yield f"That layer's δ is right, so look at how its {step} gradients are made from δ."
    elif at == net.depth - 1:
        step = "output"
        yield "Look at the forward pass, and then at the output layer's δ."
    else:
        step = "hidden"
        yield "The layers above are right, so look at how δ is passed back, and at this layer's f′."
    yield f"  The rule: {to_text(_rules(net)[step])}."
    sheet = NetworkSheet(net.problem, net.task.course)
    cells = sheet.passes[0].layers[at]
    right = evaluate(sheet)
    steps = {"weighted sums": cells.net, "outputs": cells.out, "δ": cells.delta}
    numbers = (f"{name} {right[ref][:, 0].round(6).tolist()}" for name, ref in steps.items())
    pattern = ", on the first pattern" if net.rows > 1 else ""
    yield f"  That layer should have{pattern}: {', '.join(numbers)}."
    if step == "hidden" and gradients.lr is None:
        yield "If your code also updates the weights, pass its learning rate as lr."


def _scope(conclusion: Conclusion) -> Iterator[str]:
    """Say what the failing nets have in common, if others are right."""
    results, failures = conclusion.survey.results, conclusion.failures
    depths_tried = {each.net.depth for each in results}
    depths_that_ran = {each.net.depth for each in results if each.gradients}
    if len(depths_that_ran) == 1 and len(depths_tried) > 1:
        yield f"If your code is meant for one depth only, pass layers={depths_that_ran.pop()}."
    if not failures or conclusion.survey.is_endless:
        return
    for trait, holds in _TRAITS.items():
        if all(holds(each.net) for each in failures) and not all(holds(r.net) for r in results):
            yield f"It goes wrong only where {trait}."
            return


def _rules(net: SmallNet) -> Mapping[str, str]:
    return rules(net.task.course, net.problem.rule, net.task.output)
