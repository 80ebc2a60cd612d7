"""Set and mark a class's homework: a variant for each student, with errors carried forward."""

import pandas as pd

from tinygrad_edu import Value, nn, tutor

ids = ["s1001", "s1002", "s1003"]
exercises = {student: tutor.Exercise.random([2, 2, 1], seed=student) for student in ids}
for student, exercise in exercises.items():
    print("Wrote", exercise.sheet().save(f"out/09_{student}.html"), end=" and ")
    print(exercise.key().save(f"out/09_{student}_key.tex"))
print("Wrote", exercises["s1001"].practice().save("out/09_practice.html"))
print("Wrote", tutor.to_moodle(exercises, "out/09_moodle.xml"))

# On your own numbers, an exercise may take several steps. This is exercise 4.7 in Mitchell's book.
model = nn.MLP(2, [1, 1], "sigmoid", "sigmoid")
for weight in model.parameters():
    weight.data = 0.1
on_line = tutor.Exercise(
    model, [[1, 0], [0, 1]], [1, 0], lr=0.3, notation="mitchell", momentum=0.9, batch_size=1
)
print("Wrote", on_line.key().save("out/09_mitchell_key.html"))

# Any graph of Values is an exercise too. This one is from the notes of CS231n.
x, y, z = Value(-2, "x"), Value(5, "y"), Value(-4, "z")
on_a_graph = tutor.Exercise.of_graph((x + y) * z)
print("Wrote", on_a_graph.vary("s1001").sheet().save("out/09_graph_s1001.html"))
# This student gives x and y the local slope of the sum, 1, and forgets the gradient from above.
marks = on_a_graph.mark({"v1": 3, "L": -12, "dL_dv1": -4, "dL_dx": 1, "dL_dy": 1, "dL_dz": 3})
print(f"\n{marks.summary}")

# What came back. In a real class this is pd.read_csv("answers.csv", index_col=0).
answers = pd.DataFrame(
    [{blank.name: round(blank.value, 4) for blank in exercises[s].blanks} for s in ids],
    ids,
    dtype=object,
)
# The first student writes a decimal comma.
answers.loc["s1001"] = [f"{x}".replace(".", ",") for x in answers.loc["s1001"]]
# The second gets one weight change wrong, and goes on from it correctly.
answers.loc["s1002", ["dw_h1_i1", "new_w_h1_i1"]] += [0.02, 0.01]
# The third moves every weight the wrong way.
for blank in exercises["s1003"].blanks:
    if blank.kind == "weight":
        answers.loc["s1003", blank.name] -= answers.loc["s1003", blank.name.replace("new_", "d")]

print(f"\n{tutor.mark_class(exercises, answers).round(2)}\n")
print(exercises["s1002"].mark(answers.loc["s1002"]).summary)
print("\nNotice that one slip costs one mark, and that a known mistake is named.")
