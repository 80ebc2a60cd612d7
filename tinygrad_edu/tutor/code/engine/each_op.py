"""These experiments try each op by itself. Only one mistake can make each of them fail.

The later ones compare the engine with itself, so a wrong slope does not hide a second mistake.
"""

from __future__ import annotations

from .advice import Finding
from .attempts import Engine
from .programs import Program, SamplePoint, Usage, Usages, close, on_two_nodes, one_op


def mistakes_in_ops(engine: Engine, usages: Usages) -> list[Finding]:
    """Make every experiment of this file on every op, and return what they find."""
    alone = {usage: _try_alone(engine, usage, points) for usage, points in usages.items()}
    findings = [finding for finding in alone.values() if finding]
    broken = {finding.usage for finding in findings if finding.cause in ("crash", "wrong_value")}
    working = [usage for usage in usages if usage not in broken]
    # The other experiments need a second op. If possible, we take one whose slopes are right.
    partners = sorted(on_two_nodes(working), key=lambda usage: alone[usage] is not None)

    upper = _first_of(partners, "add", "mul")
    if upper:
        for usage in working.copy():
            misplaced = _try_unused_twin(engine, usage, usages[usage][0], upper)
            if misplaced:
                findings.append(misplaced)
                working.remove(usage)
    partners = [usage for usage in partners if usage in working]

    lower = _first_of(partners, "add", "mul")
    # Without a driver, nothing needs a node's inputs yet.
    if lower and not alone[lower] and engine.driver:
        for usage in working:
            unlinked = _try_above(engine, usage, usages[usage][0], lower)
            if unlinked:
                findings.append(unlinked)
                partners = [other for other in partners if other != usage]

    scaler = _first_of(partners, "mul", "div")
    joiner = _first_of(partners, "add", "mul", "sub")
    for usage in working:
        if scaler:
            chain = _try_below(engine, usage, usages[usage], scaler)
            # A wrong slope may be all that lies behind an unknown mistake.
            if chain and not (chain.kind == "unknown" and alone[usage]):
                findings.append(chain)
        if joiner:
            overwritten = _try_shared_inputs(engine, usage, usages[usage], joiner)
            if overwritten:
                findings.append(overwritten)
    return findings


def _first_of(usages: list[Usage], *ops: str) -> Usage | None:
    return next((usage for usage in usages if usage.op in ops), None)


def mistakes_in_values(engine: Engine, usages: Usages) -> list[Finding]:
    """Try the forward pass alone, for when no gradient can be had or trusted."""
    findings = (_try_forward(engine, usage, points) for usage, points in usages.items())
    return [finding for finding in findings if finding]


def _try_forward(engine: Engine, usage: Usage, points: list[SamplePoint]) -> Finding | None:
    for point in points:
        attempt = engine.forward(one_op(usage, point))
        if attempt.crash:
            return Finding("crash", attempt, usage)
        if attempt.wrong_values == ["out"]:
            is_swapped = _is_swapped(usage, point, attempt.value("out"))
            return Finding("swapped" if is_swapped else "value", attempt, usage)
        if attempt.wrong_values:
            return Finding("changed_input", attempt, usage)
    return None


def _is_swapped(usage: Usage, point: SamplePoint, got: float) -> bool:
    try:
        return close(got, one_op(usage, point[::-1]).values["out"])
    except (ArithmeticError, ValueError):
        return False


def _try_alone(engine: Engine, usage: Usage, points: list[SamplePoint]) -> Finding | None:
    """Try `out = op(a, b)`, in which the gradient from above is 1."""
    wrong_slope = None
    for point in points:
        program = one_op(usage, point)
        attempt = engine.attempt(program)
        if attempt.wrong_values or (attempt.crash and not attempt.went_backward):
            return _try_forward(engine, usage, [point])
        if attempt.crash:
            return Finding("crash", attempt, usage)
        if wrong_slope:
            continue  # we go on only to look for a wrong value, which matters more
        if usage.operands != "V" and attempt.hashed_nodes:
            reverse = engine.attempt(program, set_order=1)
            if attempt.failed != reverse.failed:
                return Finding("operands_in_set", attempt if attempt.failed else reverse, usage)
        if attempt.wrong_gradients:
            name = attempt.wrong_gradients[0]
            if attempt.gradient(name) == 0.0:
                wrong_slope = Finding("no_slope", attempt, usage)
            elif close(attempt.gradient(name), -program.gradients[name]):
                wrong_slope = Finding("sign", attempt, usage)
            else:
                wrong_slope = Finding("slope", attempt, usage)
    return wrong_slope


def _try_unused_twin(
    engine: Engine, usage: Usage, point: SamplePoint, upper: Usage
) -> Finding | None:
    """Use the op twice on the same inputs. The unused second result must change nothing."""
    once = one_op(usage, point, "y")
    twice = once.followed_by(one_op(usage, point, "unused"))
    clean = engine.attempt(once.then("out", upper, "y", "k", k=3.0))
    attempt = engine.attempt(twice.then("out", upper, "y", "k", k=3.0))
    for name in attempt.wrong_gradients:
        if attempt.gradient(name) == 0.0 and clean.gradient(name) != 0.0:
            return Finding("misplaced", attempt, usage)
    return None


def _try_above(engine: Engine, usage: Usage, point: SamplePoint, lower: Usage) -> Finding | None:
    """Try `out = op(lower(p, q), b)`. The gradient must go on through the op, and reach p."""
    program = one_op(usage, point)
    alone = engine.attempt(program)
    for name, x in program.inputs.items():
        parts_of_x = (x - 1, 1) if lower.op == "add" else (x, 1)
        attempt = engine.attempt(one_op(lower, parts_of_x, name, "pq").followed_by(program))
        if attempt.failed and attempt.gradient("p") == 0.0 and alone.gradient(name) != 0.0:
            return Finding("unlinked", attempt, usage)
    return None


def _try_below(
    engine: Engine, usage: Usage, points: list[SamplePoint], scaler: Usage
) -> Finding | None:
    """Try `out = op(a, b) * k`, or `/ k`, in which the gradient from above is not 1."""
    for point in points[:3]:
        below = one_op(usage, point, "y")
        alone = engine.attempt(below)
        attempts, from_above = [], []
        for k in (3.0, -2.0):
            scaler_alone = engine.attempt(one_op(scaler, (alone.value("y"), k)))
            attempt = engine.attempt(below.then("out", scaler, "y", "k", k=k))
            if scaler_alone.crash:
                return None
            if attempt.crash:
                return Finding("crash", attempt, usage)
            attempts.append(attempt)
            from_above.append(scaler_alone.gradient("a"))
        for name in below.inputs:
            slope = alone.gradient(name)
            failures = [
                attempt
                for attempt, above in zip(attempts, from_above)
                if attempt.failed and not close(attempt.gradient(name), slope * above)
            ]
            if failures and from_above[0] != 0.0:
                kind = _chain_mistake(slope, from_above, [a.gradient(name) for a in attempts])
                if kind == "chain" and all(a.gradient("y") == 1.0 for a in attempts):
                    kind = "restarted"
                if kind == "half_chain" and alone.failed:
                    kind = "unknown"
                return Finding(kind, failures[0], usage)
    return None


def _chain_mistake(slope: float, from_above: list[float], got: list[float]) -> str:
    """Name the mistake behind two gradients, which should each be `slope * from_above`."""
    if got == [0.0, 0.0]:
        return "stops"
    if close(got[0], slope) and close(got[1], slope):
        return "chain"
    # They lie on a line that misses the origin if only one term of the slope is multiplied.
    first, second = from_above
    is_on_a_line = close((got[0] - slope) * (second - 1), (got[1] - slope) * (first - 1))
    return "half_chain" if is_on_a_line and first != second else "unknown"


def _try_shared_inputs(
    engine: Engine, usage: Usage, points: list[SamplePoint], joiner: Usage
) -> Finding | None:
    """Try `op(a, b) + op(a, b)`. Here a must get what a and c get in `op(a, b) + op(c, d)`."""
    for point in points[:3]:
        first = one_op(usage, point, "y")
        copy = one_op(usage, point, "z", "cd")
        apart = engine.attempt(first.followed_by(copy).then("out", joiner, "y", "z"))
        twice = first.followed_by(one_op(usage, point, "z"))
        shared = engine.attempt(twice.then("out", joiner, "y", "z"))
        if shared.crash or apart.crash:
            return None  # the search among graphs will meet it
        for name, twin in zip(first.inputs, copy.inputs):
            got = shared.gradient(name)
            shares = (apart.gradient(name), apart.gradient(twin))
            is_one_share = not close(got, sum(shares)) and any(close(got, x) for x in shares)
            if is_one_share and shared.failed:
                if usage.operands == "VV":
                    shorter = engine.attempt(Program({"a": 3.0}).then("out", usage, "a", "a"))
                    if shorter.wrong_gradients:
                        return Finding("overwritten", shorter, usage)
                return Finding("overwritten", shared, usage)
    return None
