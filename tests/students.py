"""Simulated students, who work an exercise with a pocket calculator and none of the library."""

import math
import random

from tinygrad_edu import delta, losses, tutor

F = {
    "sigmoid": lambda net: 1 / (1 + math.exp(-net)),
    "tanh": math.tanh,
    "relu": lambda net: max(net, 0),
    "linear": lambda net: net,
}
SHORTCUT = {
    "sigmoid": lambda out: out * (1 - out),
    "tanh": lambda out: 1 - out * out,
    "relu": lambda out: float(out > 0),
    "linear": lambda out: 1,
}
NOTATIONS = ["article", "nielsen", "ng", "bishop", "cs231n"]
OWN_NOTATIONS = [
    delta.Notation(net="ξ", out="φ", delta="ε", weight="θ", rate_in_change=True),
    delta.Notation("nielsen", net="сумма", out="输出", rate_in_change=True),
]
MIXED_UP = {"sigmoid": "tanh", "tanh": "sigmoid", "relu": "sigmoid"}
KINDS = [
    ([2, 2, 1], "sigmoid", "sigmoid", losses.squared_error),
    ([2, 2, 2], "sigmoid", "sigmoid", losses.squared_error),
    ([3, 3, 2], "tanh", "linear", losses.mse),
    ([2, 2, 2, 1], "tanh", "sigmoid", losses.log_loss),
    ([2, 3, 3], "relu", "softmax", losses.negative_log_likelihood),
    ([2, 2, 3], "sigmoid", "linear", losses.cross_entropy),
]
MISTAKES = ["sign", "factor_two", "missing_derivative", "derivative_at_output", "shortcut_at_net"]
MISTAKES += ["updated_weights", "transposed", "missing_sum", "raw_error", "missing_input"]
MISTAKES += ["missing_bias", "bias_from_weights", "bias_summed", "mean_over_outputs"]
MISTAKES += ["softmax_diagonal", "extra_derivative"]
FURTHER_MISTAKES = ["missing_rate", "forgotten_bias", "log_base", "other_slope"]


def variant(seed):
    sizes, activation, output, loss = KINDS[seed % len(KINDS)]
    notation = NOTATIONS[seed % len(NOTATIONS)]
    return tutor.Exercise.random(
        sizes, f"s{seed}", activation, output, loss=loss, notation=notation, inactive=0
    )


def longer(seed):
    """An exercise of several patterns or steps, on the numbers of a variant."""
    first, choose = variant(seed), random.Random(seed)
    other = variant(seed + len(KINDS))
    notation = choose.choice([*NOTATIONS, "mitchell", "han", *OWN_NOTATIONS])
    options = choose.choice(
        [
            {},
            {"batch_size": 1},
            {"batch_size": 1, "momentum": 0.9},
            {"epochs": 2, "momentum": 0.5},
            {"epochs": 2, "l2": 0.1},
        ]
    )
    x, d = [first.x, other.x], [first.d, other.d]
    return tutor.Exercise(first.model, x, d, 0.3, first.loss, notation, **options)


def work(exercise, habits=0, mistake=None, slip=None):
    """Answers by name. `habits` are bits: keep all digits, round products too, f′ from net, cut
    digits off, round softmax's exponentials, and keep all digits of its probabilities."""
    student = Student(exercise, habits, mistake, slip)
    has_rows = isinstance(exercise.x[0], list)
    patterns = list(zip(exercise.x, exercise.d)) if has_rows else [(exercise.x, exercise.d)]
    rows, size = range(len(patterns)), exercise.batch_size or len(patterns)
    batches = [rows[start : start + size] for start in rows[::size]] * exercise.epochs
    for student.step, batch in enumerate(batches):
        student.train({row: patterns[row] for row in batch})
    return student.answers


class Student:
    """Thinks in the article's signs, and writes in those of the course."""

    def __init__(self, exercise, habits, mistake, slip):
        self.exercise, self.mistake, self.slip = exercise, mistake, slip
        self.keeps, self.rounds_terms, self.from_net = (habits >> bit & 1 for bit in range(3))
        self.cuts, self.rounds_exp, self.keeps_p = (habits >> bit & 1 for bit in range(3, 6))
        self.names = {(b.kind, b.place, b.step, b.pattern): b.name for b in exercise.blanks}
        self.answers, self.moves, self.step = {}, {}, 0
        self.loss, notation = exercise.loss.__name__, exercise.notation
        if isinstance(notation, str):
            self.sign = 1 if notation in ("article", "mitchell", "han") else -1
            self.rate_in_change = notation in ("mitchell", "han")
        else:
            self.sign, self.rate_in_change = notation.sign, notation.rate_in_change
        state = [array.tolist() for array in exercise.model.state_dict().values()]
        self.layers = list(zip(state[::2], state[1::2]))
        self.fs = [layer.neurons[0].activation for layer in exercise.model.layers]

    def rounded(self, number):
        scale = 10**self.exercise.decimals
        if self.cuts:
            return math.trunc(round(number * scale, 6)) / scale
        return round(number, self.exercise.decimals)

    def exp(self, net):
        return self.rounded(math.exp(net)) if self.rounds_exp else math.exp(net)

    def write(self, kind, place, row, number, sign=1):
        if (name := self.names.get((kind, place, self.step, row))) is None:
            return number
        number = self.slip[1](number) if self.slip and self.slip[0] == name else number
        self.answers[name] = self.rounded(sign * number)
        return number if self.keeps else sign * self.answers[name]

    def added(self, terms):
        if self.rounds_terms and not self.keeps:
            return sum(map(self.rounded, terms))
        return sum(terms)

    def train(self, patterns):
        mean = 1 / len(patterns) if self.exercise.reduction == "mean" else 1
        in_delta = mean if self.exercise.notation == "cs231n" else 1
        nets, outs, errors, signals = {}, {}, [], {}
        for row, (x, d) in patterns.items():
            nets[row], outs[row] = self.forward(row, x)
            error, signal = self.error(row, outs[row][-1], d)
            errors.append(error)
            signals[row] = [in_delta * each for each in signal]
        squares = sum(w * w for weight, _ in self.layers for unit in weight for w in unit)
        self.write("error", (), None, mean * sum(errors) + self.exercise.l2 / 2 * squares)
        for at in reversed(range(len(self.fs))):
            deltas = {
                row: self.deltas(at, row, nets[row][at], outs[row][at + 1], signals[row])
                for row in patterns
            }
            weight = self.layers[at][0]
            self.update(at, deltas, {row: outs[row][at] for row in patterns}, mean / in_delta)
            weight = self.layers[at][0] if self.mistake == "updated_weights" else weight
            if self.mistake == "transposed" and len(weight) == len(weight[0]):
                weight = list(zip(*weight))
            for row in patterns:
                is_raw = self.mistake == "raw_error" and self.has_slope(at)
                sent = signals[row] if is_raw else deltas[row]
                sent = sent[:1] if self.mistake == "missing_sum" else sent
                signals[row] = [
                    self.added(s * w for s, w in zip(sent, column)) for column in zip(*weight)
                ]

    def forward(self, row, x):
        nets, outs = [], [x]
        for at, f in enumerate(self.fs):
            nets.append([])
            for j, (weights, bias) in enumerate(zip(*self.layers[at])):
                net = self.added(w * x for w, x in zip(weights, outs[-1]))
                net += 0 if self.mistake == "forgotten_bias" else bias
                nets[-1].append(self.write("net", (at, j), row, net))
            whole = sum(map(self.exp, nets[-1]))
            squash = F.get(f, lambda net, whole=whole: self.exp(net) / whole)
            outs.append(
                [self.write("out", (at, j), row, squash(n)) for j, n in enumerate(nets[-1])]
            )
        return nets, outs

    def error(self, row, p, d):
        """A pattern's error, and what goes back from each output."""
        loss, mistake, count = self.loss, self.mistake, len(p)
        if loss == "cross_entropy":
            d = [k == d[0] for k in range(count)]
            whole = sum(map(self.exp, p))
            p = [self.exp(o) / whole for o in p]
            p = p if self.keeps or self.keeps_p else list(map(self.rounded, p))
        is_entropy, scale = loss not in ("squared_error", "mse"), 2 / count if loss == "mse" else 1
        if is_entropy:
            log = math.log10 if mistake == "log_base" else math.log
            chances = [o if t else 1 - o for o, t in zip(p, d) if t or loss == "log_loss"]
            error = -sum(log(max(chance, 1e-300)) for chance in chances)
        else:
            error = scale / 2 * sum((t - o) ** 2 for t, o in zip(d, p))
        per_output = count if loss == "mse" else 1 / count
        scale *= {"sign": -1, "factor_two": 2, "mean_over_outputs": per_output}.get(mistake, 1)
        signal = [scale * (t - o) for t, o in zip(d, p)]
        if is_entropy and mistake == "extra_derivative":
            signal = [e * o * (1 - o) for e, o in zip(signal, p)]
        if is_entropy and count > 1 and mistake == "softmax_diagonal":
            signal = [t * (1 - o) for t, o in zip(d, p)]
        return self.write("error", (), row, error), signal

    def has_slope(self, at):
        return self.loss in ("squared_error", "mse") or at < len(self.fs) - 1

    def deltas(self, at, row, nets, outs, signals):
        f, mistake, deltas = self.fs[at], self.mistake, []
        for j, (net, out) in enumerate(zip(nets, outs)):
            slope = 1
            if self.has_slope(at):
                out = F[f](net) if self.from_net else out
                wrong = {"derivative_at_output": F[f](out), "shortcut_at_net": net}
                shortcut = SHORTCUT[MIXED_UP.get(f, f) if mistake == "other_slope" else f]
                slope = self.write("slope", (at, j), row, shortcut(wrong.get(mistake, out)))
            slope = 1 if mistake == "missing_derivative" else slope
            deltas.append(self.write("delta", (at, j), row, signals[j] * slope, self.sign))
        return deltas

    def update(self, at, deltas, inputs, mean):
        moved, biases = [], []
        for j, (weights, bias) in enumerate(zip(*self.layers[at])):
            changes, row = [], []
            for i, w in enumerate(weights):
                terms = [
                    deltas[p][j] * (1 if self.mistake == "missing_input" else inputs[p][i])
                    for p in deltas
                ]
                summed = self.added(terms) if len(terms) > 1 else terms[0]
                change, new = self.move((at, j, i), w, mean * summed - self.exercise.l2 * w)
                changes.append(change)
                row.append(new)
            wrong = {
                "missing_bias": 0,
                "bias_from_weights": sum(changes),
                "bias_summed": mean * sum(map(sum, deltas.values())),
            }
            change = wrong.get(self.mistake, mean * sum(each[j] for each in deltas.values()))
            biases.append(self.move((at, j, None), bias, change)[1])
            moved.append(row)
        self.layers[at] = moved, biases

    def move(self, place, weight, change):
        """A weight's change without the rate, and the new weight."""
        rate = 1 if self.mistake == "missing_rate" else self.exercise.lr
        if not self.rate_in_change:
            change = self.write("change", place, None, change, self.sign)
        move = rate * change + self.exercise.momentum * self.moves.get(place, 0)
        self.moves[place] = self.write(
            "change" if self.rate_in_change else "move", place, None, move
        )
        return change, self.write("weight", place, None, weight + self.moves[place])


def trial(seed, make=variant, mistakes=MISTAKES):
    """What goes wrong in the marking of some students on one variant. It should be nothing."""
    exercise, choose = make(seed), random.Random(seed)
    count, habits = len(exercise.blanks), choose.randrange(8)
    for each in {0, habits}:
        if set(exercise.mark(work(exercise, each)).marks.values()) != {"right"}:
            yield "an honest student lost a mark"
    slipped = choose.choice(exercise.blanks)
    error = choose.choice([lambda x: -x, lambda x: x + 0.01, lambda x: 0.9 * x - 0.001])
    is_probability = slipped.kind == "out" and slipped.place[0] == len(exercise.model.layers) - 1
    error = (lambda x: 0.9 * x) if is_probability else error
    answers = work(exercise, habits, slip=(slipped.name, error))
    if abs(answers[slipped.name] - slipped.value) > 5e-4:
        report = exercise.mark(answers)
        lost = [name for name, mark in report.marks.items() if mark == "wrong"]
        # A slip that leads to a 0, as by turning a relu off, leaves the next steps without work.
        made_a_0 = any(answers[b.name] == 0 != b.value for b in exercise.blanks)
        if made_a_0 and "nothing to work out" in report.summary:
            lost = lost[:1]
        if lost != [slipped.name]:
            yield "one slip did not cost one mark"
    for mistake in choose.sample(mistakes, 3):
        answers = work(exercise, habits, mistake)
        if answers != work(exercise, habits) and mistake not in exercise.mark(answers).causes:
            yield f"{mistake} was not named"
    guesses = [lambda: 0, lambda: choose.uniform(-1, 1), lambda: 0.5]
    zeros = sum(blank.value == 0 for blank in exercise.blanks)  # where a relu is off, 0 is right
    for guess in guesses:
        score = exercise.mark({blank.name: guess() for blank in exercise.blanks}).score
        if score > 0.1 + (1 + zeros) / count:
            yield "zeros or guesses earned more than a tenth"
