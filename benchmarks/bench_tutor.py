"""A class's homework: how long it takes to set and to mark, and how fair the marking is."""

import collections
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import micrograd.engine
import numpy as np
import pandas as pd
from measure import duration, row, seconds, table

from tinygrad_edu import tutor
from tinygrad_edu.tutor.homework.collecting.answer_file import file_header
from tinygrad_edu.tutor.homework.exercise import questions_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import layers
import students

IDS = [f"s{number}" for number in range(200)]
VARIANTS = 3000


def set_and_mark(sizes, activation, output, loss, notation):
    exercises = {}

    def make():
        for student in IDS:
            options = {"loss": loss, "notation": notation}
            exercises[student] = tutor.Exercise.random(
                sizes, student, activation, output, **options
            )
            exercises[student].key().to_html()

    yield seconds(make, rounds=1)
    rows = [students.work(exercises[s], mistake="sign" * (i % 2)) for i, s in enumerate(IDS)]
    yield seconds(lambda: tutor.mark_class(exercises, pd.DataFrame(rows, index=IDS)), rounds=1)
    yield seconds(lambda: tutor.to_moodle(exercises, Path(tempfile.mkdtemp()) / "q.xml"), rounds=1)


def week(size):
    """Process time for each part of a week in which half the class makes a known mistake."""
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.process_time()
        exercises = {f"s{n}": tutor.Exercise.random([2, 2, 1], f"s{n}") for n in range(size)}
        for student, exercise in exercises.items():
            exercise.form().save(folder / "forms" / f"{student}.html")
        yield time.process_time() - start
        (folder / "answers").mkdir()
        for n, exercise in enumerate(exercises.values()):
            mistake = students.MISTAKES[n // 2 % len(students.MISTAKES)] if n % 2 else None
            typed = {k: str(x) for k, x in students.work(exercise, n // 2 % 8, mistake).items()}
            content = json.dumps(
                file_header(questions_of(exercise), exercise.variant) | {"answers": typed}
            )
            (folder / "answers" / f"{n}.json").write_text(content)
        start = time.process_time()
        marks = tutor.mark_class(exercises, folder / "answers", folder / "feedback")
        yield time.process_time() - start
        assert marks.score.notna().all() and len(list((folder / "feedback").iterdir())) == size


def by_hand(weights, biases, x, d, wrong=0):
    outs = [x]
    for weight, bias in zip(weights, biases):
        outs.append(1 / (1 + np.exp(-(weight @ outs[-1] + bias))))
    blame, deltas = (outs[-1] - d) * (-1 if wrong else 1), []
    for weight, out in zip(weights[::-1], outs[::-1]):
        deltas.insert(0, blame * out * (1 - out))
        blame = weight.T @ (blame if wrong else deltas[0])
    return list(map(np.outer, deltas, outs)), deltas


def layer_checks():
    """At CS231n's sizes, with four nested loops in conv and pool, and one large."""
    rng = np.random.default_rng(0)
    x, w, b, images = (rng.normal(size=s) for s in [(4, 3, 5, 5), (2, 3, 3, 3), 2, (3, 2, 8, 8)])
    conv = x, w, b, {"stride": 1, "pad": 1}
    affine = [rng.normal(size=shape) for shape in [(256, 784), (784, 256), 256]]
    overwrites = layers.slip(layers.conv_backward, "columns] +=", "columns] =")
    checks = {
        "a right convolution": (layers.conv_forward, layers.conv_backward, *conv),
        "a convolution with `=` for `+=`": (layers.conv_forward, overwrites, *conv),
        "max pooling": (layers.pool_forward, layers.pool_backward, images, 2, 2),
        "an affine layer, 256×784×256": (layers.affine_forward, layers.affine_backward, *affine),
    }
    return {
        f"`check_layer` on {name}": partial(tutor.check_layer, *arguments)
        for name, arguments in checks.items()
    }


def main():
    table("A class of 200", "Exercise", "Variants and keys", "Marking, half wrong", "Moodle file")
    for kind, notation in zip(students.KINDS[:1] + students.KINDS[2:], students.NOTATIONS):
        name = f"{'-'.join(map(str, kind[0]))}, {kind[3].__name__}, {notation}"
        row(name, *map(duration, set_and_mark(*kind, notation)))
    table("A week's homework", "Students", "Variants and forms", "Marks and feedback", "In all")
    for size in (500, 1000):
        parts = list(week(size))
        row(f"{size:,}", *map(duration, [*parts, sum(parts)]))
    table("Checking a learner's code", "Call", "Time")
    for name, check in {
        "`check_engine` on micrograd": lambda: tutor.check_engine(micrograd.engine.Value),
        "`check_backprop` on right code": lambda: tutor.check_backprop(by_hand),
        "`check_backprop` on two mistakes": lambda: tutor.check_backprop(partial(by_hand, wrong=1)),
        **layer_checks(),
    }.items():
        row(name, duration(seconds(check, rounds=2)))
    faults = collections.Counter(x for seed in range(VARIANTS) for x in students.trial(seed))
    table("Simulated students", "Variants", "Sheets that were marked unfairly")
    row(
        f"{VARIANTS:,}", "; ".join(f"{count}: {fault}" for fault, count in faults.items()) or "none"
    )
