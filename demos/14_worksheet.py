"""An exercise for a class: one training step with blanks, its answer key, and its picture."""

import tinygrad_edu as tg
from tinygrad_edu import delta, nn

model = nn.MLP(2, [2, 1], "sigmoid", "sigmoid")
model.load_state_dict(
    {
        "layers.0.weight": [[0.5, -0.4], [0.3, 0.8]],
        "layers.0.bias": [0.1, -0.2],
        "layers.1.weight": [[0.7, -0.6]],
        "layers.1.bias": [0.2],
    }
)
x, d = [1, 0.5], [1]

key = delta.worksheet(model, x, d, lr=0.5)
sheet = delta.worksheet(model, x, d, lr=0.5, answers=False)
print(key)
print("\nNotice that the hidden δs use the old weights: the new ones come last.")
for suffix in ("tex", "md"):
    print("Wrote", sheet.save(f"out/14_sheet.{suffix}"), "and", key.save(f"out/14_key.{suffix}"))
print("Wrote", tg.draw_network(model).save("out/14_network.pdf"))
