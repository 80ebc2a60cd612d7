"""Autograd beside the closed-form delta rules, on a published network.

The 2-2-2 network is from Matt Mazur's "A Step by Step Backpropagation Example" (2015).
"""

import tinygrad_edu as tg
from tinygrad_edu import delta, losses, nn

model = nn.MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
model.load_state_dict(
    {
        "layers.0.weight": [[0.15, 0.20], [0.25, 0.30]],  # indexed [to][from]
        "layers.0.bias": [0.35, 0.35],
        "layers.1.weight": [[0.40, 0.45], [0.50, 0.55]],
        "layers.1.bias": [0.60, 0.60],
    }
)
x, d = [0.05, 0.10], [0.01, 0.99]

outputs = model(x)
error = losses.squared_error(outputs, d)
error.label = "E"
error.backward()
print(f"Outputs {outputs[0]:.9f} and {outputs[1]:.9f}, for an error E of {error:.9f}.\n")

# The engine knows only the chain rule. The closed form knows only the article's formulas:
#   δ_k = (d_k − out_k)·f′(net_k)    δ_j = (Σ_k δ_k·w_kj)·f′(net_j)    Δw_ti = δ_t·out_i
report = delta.check(model, [x], [d])
print(report)

weight = model.layers[1].neurons[0].w[0]
print(f"\nNotice the sign: {weight.label}.grad is {weight.grad:.9f}, and its Δw is the opposite.")
print("Notice too how much smaller the hidden layer's δs are than the output layer's.")
print("Wrote", tg.draw(error).save("out/01_mazur_graph.svg"))
print("Wrote", tg.draw_network(model, x, d).save("out/01_mazur_network.svg"))
raise SystemExit(not report.ok)
